//! What each probe loop does, and the FLOPs and bytes that it declares.

use crate::Hazard;
pub use crate::work::{LINE, PAGE, Work};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Isa {
    Scalar,
    Sse,
    Avx,
    /// With FMA.
    Avx2,
    Avx512,
}

impl Isa {
    pub fn name(self) -> &'static str {
        match self {
            Self::Scalar => "scalar",
            Self::Sse => "sse",
            Self::Avx => "avx",
            Self::Avx2 => "avx2",
            Self::Avx512 => "avx512",
        }
    }

    /// The width of a load or store of doubles.
    pub fn bytes(self) -> u64 {
        match self {
            Self::Scalar => 8,
            Self::Sse => 16,
            Self::Avx | Self::Avx2 => 32,
            Self::Avx512 => 64,
        }
    }

    pub fn lanes(self, precision: Precision) -> u64 {
        match (self, precision) {
            (Self::Scalar, _) => 1,
            (_, Precision::F64) => self.bytes() / 8,
            (_, Precision::F32) => self.bytes() / 4,
            (_, Precision::F16 | Precision::Bf16) => self.bytes() / 2,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Precision {
    F64,
    F32,
    F16,
    Bf16,
}

impl Precision {
    pub fn name(self) -> &'static str {
        match self {
            Self::F64 => "f64",
            Self::F32 => "f32",
            Self::F16 => "f16",
            Self::Bf16 => "bf16",
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Op {
    Add,
    Multiply,
    /// In BF16, the dot product, which also does a multiply and an add for each lane.
    Fma,
    Divide,
    Sqrt,
}

impl Op {
    pub fn name(self) -> &'static str {
        match self {
            Self::Add => "add",
            Self::Multiply => "multiply",
            Self::Fma => "fma",
            Self::Divide => "divide",
            Self::Sqrt => "sqrt",
        }
    }

    pub fn flops(self) -> u64 {
        if self == Self::Fma { 2 } else { 1 }
    }
}

/// Operations on registers alone.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Arithmetic {
    pub isa: Isa,
    pub precision: Precision,
    /// Repeated in this order.
    pub mix: &'static [Op],
    /// Each operation waits for the one before.
    pub chained: bool,
}

impl Arithmetic {
    /// Every register but the constant's, in whole mixes so that each sees one operation.
    pub fn accumulators(&self) -> usize {
        let free = if self.isa == Isa::Avx512 { 30 } else { 15 };
        match self.chained {
            true => 1,
            false => free - free % self.mix.len().clamp(1, free),
        }
    }

    /// The operations of one iteration: enough to hide the loop's own two instructions.
    pub fn operations(&self) -> impl Iterator<Item = Op> + use<> {
        let count = 112_usize.next_multiple_of(self.accumulators());
        self.mix.iter().copied().cycle().take(count)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Pattern {
    Load,
    Store,
    /// `a = b`
    Copy,
    /// `a = a`
    Update,
    /// `a = b + s * c`
    Triad,
}

impl Pattern {
    pub const ALL: [Self; 5] = [
        Self::Load,
        Self::Store,
        Self::Copy,
        Self::Update,
        Self::Triad,
    ];

    pub fn name(self) -> &'static str {
        match self {
            Self::Load => "load",
            Self::Store => "store",
            Self::Copy => "copy",
            Self::Update => "update",
            Self::Triad => "triad",
        }
    }

    pub fn arrays(self) -> u64 {
        match self {
            Self::Load | Self::Store | Self::Update => 1,
            Self::Copy => 2,
            Self::Triad => 3,
        }
    }

    pub fn loads(self) -> u64 {
        match self {
            Self::Store => 0,
            Self::Load | Self::Copy | Self::Update => 1,
            Self::Triad => 2,
        }
    }

    pub fn stores(self) -> u64 {
        u64::from(self != Self::Load)
    }
}

/// A software prefetch for each line.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Prefetch {
    /// A little ahead, into L1.
    Near,
    /// A page ahead, into L2.
    Far,
}

/// A walk through arrays of doubles, which starts again at their end.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Stream {
    pub pattern: Pattern,
    pub isa: Isa,
    /// Stores bypass the caches.
    pub streaming: bool,
    pub prefetch: Option<Prefetch>,
    /// How many sets of arrays are walked side by side; a power of two.
    pub ways: u64,
    /// The most elements that one iteration takes, over all ways; a power of two.
    pub elements: u64,
    /// Bytes from one access to the next; a power of two, at most a page.
    pub stride: u64,
    /// Operations on registers for each access, to raise the intensity.
    pub padding: u64,
    /// The arrays together take at most this much, unless that leaves one less than a page.
    pub bytes: u64,
}

impl Stream {
    pub fn new(pattern: Pattern, isa: Isa, bytes: u64) -> Self {
        Self {
            pattern,
            isa,
            streaming: false,
            prefetch: None,
            ways: 1,
            elements: 16,
            stride: isa.bytes(),
            padding: 0,
            bytes,
        }
    }

    /// Whole pages, which keeps a load as far as possible from a store with the same low twelve
    /// address bits. The CPU would take those for the same address.
    pub fn array_bytes(&self) -> u64 {
        let room = (self.bytes / self.ways).saturating_sub(self.stagger());
        (room / self.pattern.arrays() / PAGE).max(1) * PAGE
    }

    /// From one way's arrays to the next one's.
    pub fn way_bytes(&self) -> u64 {
        self.pattern.arrays() * self.array_bytes() + self.stagger()
    }

    /// Keeps ways in different cache sets, and has them reach a new page at different times.
    fn stagger(&self) -> u64 {
        if self.ways > 1 { 5 * LINE } else { 0 }
    }

    /// Accesses to each array in one iteration.
    pub fn unroll(&self) -> u64 {
        let within_code_cache = 64 / self.padding.max(1);
        let most = (self.elements / self.ways).min(PAGE / self.stride);
        most.min(within_code_cache).max(1)
    }

    /// The operations that `padding` cycles through.
    pub fn padding_mix(&self) -> &'static [Op] {
        match self.isa >= Isa::Avx2 {
            true => &[Op::Fma],
            false => &[Op::Add, Op::Multiply],
        }
    }

    fn work(&self) -> Work {
        let accesses = self.unroll() * self.ways;
        let (loads, stores) = (self.pattern.loads(), self.pattern.stores());
        let allocates = !self.streaming && self.pattern != Pattern::Update;
        let transfers = loads + stores + if allocates { stores } else { 0 };
        let padding = self.padding_mix().iter().cycle();
        let padding = padding.take((accesses * self.padding) as usize);
        let triad = if self.pattern == Pattern::Triad { 2 } else { 0 };
        let lane_flops = accesses * triad + padding.map(|op| op.flops()).sum::<u64>();
        Work {
            flops: lane_flops * self.isa.lanes(Precision::F64),
            load_bytes: accesses * loads * self.isa.bytes(),
            store_bytes: accesses * stores * self.isa.bytes(),
            line_bytes: accesses * transfers * self.stride.min(LINE),
            operations: accesses,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Kernel {
    Arithmetic(Arithmetic),
    /// AMX products of 16 x 32 and 32 x 16 tiles.
    Tiles(Precision),
    /// A chain of integer additions, one a cycle, with an operation beside 11 in 12.
    Clock(Isa, Op),
    /// A chain of integer multiplications of three cycles, with five AVX-512 FMAs beside each.
    /// It shows the clock for heavy vector work, but only on a core with two 512-bit units.
    DenseClock,
    /// Instructions that wait for nothing.
    Issue,
    Hazard(Hazard),
    Stream(Stream),
    /// `rep movsb` from the first half of `bytes` to the second, less half a page of each. So no
    /// load has the low address bits of a recent store.
    StringCopy {
        bytes: u64,
    },
    /// Loads of every line of `bytes`, a power of two, in a scrambled order.
    Scatter {
        bytes: u64,
        /// Each load waits for the one before, and then [`Kernel::CHASE_CYCLES`] more.
        chained: bool,
    },
}

impl Kernel {
    pub const CHASE_CYCLES: f64 = 2.0;

    pub fn work(&self) -> Work {
        let in_core = |operations, flops| Work {
            flops,
            operations,
            ..Work::default()
        };
        match *self {
            Self::Arithmetic(kernel) => in_core(
                kernel.operations().count() as u64,
                kernel.operations().map(Op::flops).sum::<u64>()
                    * kernel.isa.lanes(kernel.precision),
            ),
            Self::Tiles(_) => in_core(4, 4 * 2 * 16 * 16 * 32),
            Self::Clock(isa, op) => in_core(96, 88 * op.flops() * isa.lanes(Precision::F64)),
            Self::DenseClock => in_core(108, 36 * 5 * 16),
            Self::Issue => in_core(240, 0),
            Self::Hazard(hazard) => hazard.work(),
            Self::Stream(stream) => stream.work(),
            Self::StringCopy { bytes } => {
                let copied = bytes.saturating_sub(PAGE) / 2;
                Work {
                    load_bytes: copied,
                    store_bytes: copied,
                    line_bytes: 2 * copied,
                    ..in_core(1, 0)
                }
            }
            Self::Scatter { .. } => Work {
                load_bytes: 8 * 8,
                line_bytes: 8 * LINE,
                ..in_core(8, 0)
            },
        }
    }

    /// The bytes of its buffer that the kernel touches.
    pub fn footprint(&self) -> u64 {
        match *self {
            Self::Stream(s) => s.way_bytes() * s.ways,
            Self::Scatter { bytes, .. } | Self::StringCopy { bytes } => bytes,
            Self::Hazard(hazard) => hazard.footprint(),
            _ => 0,
        }
    }

    /// The iterations after which the kernel has been over its footprint once.
    pub fn iterations_per_pass(&self) -> u64 {
        match *self {
            Self::Stream(s) => s.array_bytes() / (s.unroll() * s.stride),
            Self::Scatter { bytes, .. } => bytes.div_ceil(self.work().line_bytes),
            Self::Hazard(it @ Hazard::PageWalk) => it.footprint() / PAGE / Hazard::REPEATS,
            _ => 1,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn bytes_per_element(pattern: Pattern, streaming: bool) -> u64 {
        let stream = Stream {
            streaming,
            ..Stream::new(pattern, Isa::Avx2, 1 << 20)
        };
        let work = Kernel::Stream(stream).work();
        work.line_bytes / (work.operations * 4)
    }

    #[test]
    fn traffic_includes_write_allocates_unless_stores_stream() {
        let plain = Pattern::ALL.map(|pattern| bytes_per_element(pattern, false));
        let streaming = Pattern::ALL.map(|pattern| bytes_per_element(pattern, true));
        assert_eq!(plain, [8, 16, 24, 16, 32]);
        assert_eq!(streaming, [8, 8, 16, 16, 24]);
    }

    #[test]
    fn a_strided_load_moves_a_whole_line() {
        let work = Kernel::Stream(Stream {
            stride: 256,
            ..Stream::new(Pattern::Load, Isa::Scalar, 1 << 20)
        })
        .work();
        assert_eq!(work.line_bytes, 8 * work.load_bytes);
    }
}
