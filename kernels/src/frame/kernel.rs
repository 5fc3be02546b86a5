//! What a kernel must say and do.

use serde::{Deserialize, Serialize};

use super::{Error, Parameter, Settings, Setup, Step, host};
use crate::simd::Isa;

pub trait Kernel: Sync {
    /// Also the region that covers all the work of a single variant.
    fn name(&self) -> &'static str;

    /// For the list of kernels, in at most 50 characters.
    fn summary(&self) -> &'static str;

    fn size(&self) -> Size;

    /// Those of its own. [`space`](super::space) adds the ones that all kernels have.
    fn parameters(&self) -> Vec<Parameter>;

    /// The steps after `naive`, which has every parameter's first value. The last gives `tuned`.
    fn ladder(&self) -> Vec<Step>;

    /// What runs unless the user chooses: [`TUNED`] or [`LADDER`](super::LADDER).
    fn default_variant(&self) -> &'static str {
        TUNED
    }

    /// The parts of one repeat, each a region, if there are several.
    fn phases(&self) -> &'static [&'static str] {
        &[]
    }

    /// The most bytes that it holds at once. A float, so that no size overflows it.
    fn memory(&self, size: f64, settings: &Settings) -> f64;

    /// Roughly how many bytes could be streamed in the time of one repeat. It sets their number.
    fn effort(&self, size: f64) -> f64 {
        self.memory(size, &Settings::default())
    }

    /// Allocates and fills the data. A page left untouched would fault inside a region.
    fn prepare<'a>(&self, setup: &'a Setup) -> Result<Box<dyn Instance + 'a>, Error>;
}

/// A kernel with its data. `phase` indexes [`Kernel::phases`], and is 0 where there are none.
pub trait Instance {
    /// Of one call of `run`.
    fn cost(&self, phase: usize) -> Cost;

    fn run(&mut self, phase: usize);

    /// Says what is wrong with the result, after every phase has run `repeats` times.
    fn check(&mut self, repeats: u64) -> Result<(), String>;
}

#[derive(Clone, Copy, Debug)]
pub struct Size {
    /// What the size counts, such as `elements`.
    pub unit: &'static str,
    pub default: usize,
    pub least: usize,
    /// Whether a size has to be a power of two.
    pub power_of_two: bool,
}

impl Size {
    /// Any size from 1 up.
    pub fn new(unit: &'static str, default: usize) -> Self {
        Self {
            unit,
            default,
            least: 1,
            power_of_two: false,
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Cost {
    /// Exactly what the code executes.
    pub flops: u64,
    /// What must cross to and from memory if no data is cached at the start, with write-allocates.
    pub bytes: u64,
    /// The bandwidth probe with the nearest mix of reads and writes, such as `triad-nt`.
    pub pattern: String,
}

/// Input in [0.5, 1.5) that looks random, and is quick to work out again for a check.
#[inline]
pub fn sample(seed: u64, index: usize) -> f64 {
    let mixed = (index as u64 ^ seed << 40).wrapping_mul(0x9e37_79b9_7f4a_7c15);
    f64::from_bits(1.0_f64.to_bits() | mixed >> 12) - 0.5
}

/// Holds a result to within `tolerance` of what was expected. NaN fails.
#[inline]
pub fn compare(
    what: impl FnOnce() -> String,
    found: f64,
    expected: f64,
    tolerance: f64,
) -> Result<(), String> {
    match (found - expected).abs() <= tolerance {
        true => Ok(()),
        false => Err(format!("{} is {found}, not {expected}", what())),
    }
}

/// The variant at the top of the ladder.
pub const TUNED: &str = "tuned";

/// Stands for all variants in turn.
pub const LADDER: &str = "ladder";

const MOST_THREADS: usize = 4096;

/// All the parameters of a kernel on this machine. Any combination of their values is valid.
pub fn space(kernel: &dyn Kernel) -> Vec<Parameter> {
    let cpus = host().cpus.len();
    let doubling = (0..).map(|power| 1 << power).take_while(|&n| n < cpus);
    let threads: Vec<usize> = doubling.chain([cpus]).collect();
    let isas: Vec<_> = Isa::available().map(Isa::name).collect();
    let mut all = vec![
        Parameter::number("threads", "how many threads", &threads, 1..=MOST_THREADS),
        Parameter::switch("pin", "keep each thread on one CPU"),
        Parameter::switch("first-touch", "each thread fills its own data"),
        Parameter::switch("huge-pages", "ask for 2 MiB pages"),
        Parameter::choice("isa", "the instruction set", &isas),
    ];
    all.extend(kernel.parameters());
    all
}
