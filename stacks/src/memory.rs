//! A target's memory. Any address may be wrong.

use std::fs::File;
use std::os::unix::fs::FileExt;

pub struct Memory(pub File);

impl Memory {
    pub fn array<const N: usize>(&self, address: u64) -> Option<[u8; N]> {
        let mut bytes = [0; N];
        self.0.read_exact_at(&mut bytes, address).ok()?;
        Some(bytes)
    }

    pub fn word(&self, structure: u64, offset: u64) -> Option<u64> {
        self.array(structure.wrapping_add(offset))
            .map(u64::from_le_bytes)
    }

    /// `None` if there are over `most`.
    pub fn bytes(&self, address: u64, len: u64, most: u64) -> Option<Vec<u8>> {
        let mut bytes = vec![0; (len <= most).then_some(len as usize)?];
        self.0.read_exact_at(&mut bytes, address).ok()?;
        Some(bytes)
    }
}
