//! Runs Linux processes from a code cache, counting what they execute and sampling the cache lines
//! that they touch.
//!
//! The translator lives in the calling process and drives its targets with ptrace. Only generated
//! code, a small runtime and their data are mapped into a target, which carries on natively if the
//! caller dies. Start with [`Tracer`].
#![cfg(target_arch = "x86_64")]
//!
//! This crate is internal to rprof: its API may change in any release.

mod address;
mod catalog;
mod cost;
mod count;
mod effect;
mod layout;
mod space;
mod trace;
mod tracer;
mod uninstall;
mod x86;

use std::ops::Range;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

pub use address::GuestAddr;
pub use catalog::{BlockId, KnownBlock};
pub use cost::{Cost, FlopKind, Operation, Overhead, Precision, Width};
pub use count::{Count, Instruction, Outline};
pub use effect::{Access, Address, Class, Effect, Register, Step};
pub use rprof_process::maps::Module;
use rprof_resident::Clock;
pub use rprof_resident::Labels;
pub use space::{Activity, Space, SpaceId, StackSamples, Uncounted};
pub use trace::behaviour::{Behaviour, Rate};
pub use trace::locality::{Locality, Spacing};
pub use trace::sample::LineSample;
pub use trace::site::AccessKind;
pub use trace::{Batch, Burst, Observer, Sample, Sampling, Touch};
pub use tracer::{Event, Tracer};
pub use uninstall::uninstall;
pub use x86::disassemble;
pub use x86::prices::Prices;

/// Which of a block's two translations runs.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Mode {
    Count,
    /// Counts, and sends accesses to the [`Observer`].
    Trace,
}

/// What threads should do from their next loop iteration, indirect branch or system call.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Order {
    Count,
    /// The number comes back in [`Batch::window`].
    Trace {
        window: u32,
    },
    /// Go back to the program's own code for good.
    Leave,
}

/// A function in the target that runs natively and uncounted, and that decides the [`Labels`].
///
/// It takes three integers, of which a first of 0 asks it to change nothing. It returns the calling
/// thread's own label and the time, and keeps off the vector registers.
#[derive(Clone, Debug)]
pub struct Hook {
    pub entry: GuestAddr,
    pub code: Range<GuestAddr>,
    /// A 32-bit word that is mapped whenever the hook can be called.
    pub shared_label: GuestAddr,
}

#[derive(Clone)]
pub struct Config {
    pub clock: Clock,
    pub hook: Hook,
    pub observer: Arc<dyn Observer>,
    pub sampling: Sampling,
    pub files: rprof_stacks::Files,
    /// What a process does for a moment after it first meets a label, whatever it has been told.
    /// So even a short stay under that label is timed at full speed, or is traced.
    pub order_for_new_labels: Order,
    /// Whether to unroll loops, record affine ones whole, translate ahead of need, make superblocks
    /// and keep near operands RIP-relative. Counts are the same without, which makes for a check on them.
    pub fast_paths: bool,
}

/// A panic elsewhere must not also stop the threads that keep targets running.
fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
