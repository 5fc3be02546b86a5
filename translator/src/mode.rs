//! Whether threads count, trace or run natively.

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
