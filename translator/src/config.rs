//! What a caller tells the translator before it starts.

use std::ops::Range;
use std::sync::Arc;

use rprof_resident::Clock;

use crate::address::GuestAddr;
use crate::history::History;
use crate::mode::Order;
use crate::trace::{Observer, Sampling};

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
    pub history: Arc<History>,
    /// What a process does for a moment after it first meets a label, whatever it has been told.
    /// So even a short time under that label is timed at full speed, or is traced.
    pub order_for_new_labels: Order,
    /// Whether to unroll loops, record affine ones whole, translate ahead of need, make superblocks
    /// and keep near operands RIP-relative. Counts are the same without, which makes for a check on them.
    pub fast_paths: bool,
}
