//! What joins markers to counts.

/// Counts are kept apart for each pair of labels. Both are 0 until a marker changes them.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Labels {
    pub own: u16,
    /// The same for all threads of a process.
    pub shared: u16,
}

impl Labels {
    pub fn unpack(word: u32) -> Self {
        Self {
            own: word as u16,
            shared: (word >> 16) as u16,
        }
    }
}
