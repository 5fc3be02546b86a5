//! Ties a thread to its slot in an address space.

use std::sync::Arc;

use crate::Space;
use crate::space::Workers;

/// An address space, shared by the threads in it.
pub(super) struct ServedSpace {
    pub(super) space: Arc<Space>,
    pub(super) _workers: Workers,
}

pub(super) struct Binding {
    pub(super) served: Arc<ServedSpace>,
    pub(super) slot: usize,
    pub(super) thread_index: u32,
}
