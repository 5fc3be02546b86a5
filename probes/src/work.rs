//! What a probe loop declares that it does.

pub const LINE: u64 = 64;
pub const PAGE: u64 = 4096;

/// What one iteration of a kernel does.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Work {
    pub flops: u64,
    pub load_bytes: u64,
    pub store_bytes: u64,
    /// Fills, write-allocates and write-backs when the working set lies beyond L1.
    pub line_bytes: u64,
    /// Of the kind that the kernel is there to time.
    pub operations: u64,
}

impl Work {
    /// The traffic at the level that holds the working set.
    pub fn bytes_at(&self, level: &str) -> u64 {
        match level {
            "L1" => self.load_bytes + self.store_bytes,
            _ => self.line_bytes,
        }
    }
}
