//! What a processor says about itself.

use crate::kernel::{Isa, Precision};

#[derive(Clone, Debug, Default)]
pub struct Processor {
    pub name: Option<String>,
    /// Tells apart models that share a name, as they do in virtual machines.
    pub signature: String,
    /// AMD's, or a design licensed from it.
    pub is_amd: bool,
    /// Those that both the CPU and the OS support, narrowest first.
    pub isas: Vec<Isa>,
    pub fma: bool,
    /// The 16-bit precisions of AVX-512.
    pub half_vectors: Vec<Precision>,
    /// The precisions of AMX.
    pub tiles: Vec<Precision>,
    pub victim_l3: bool,
    /// For when sysfs lists none.
    pub caches: Vec<CpuCache>,
}

impl Processor {
    pub fn widest(&self) -> Isa {
        self.isas.last().copied().unwrap_or(Isa::Scalar)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct CpuCache {
    pub level: u8,
    pub bytes: u64,
    pub ways: u32,
    pub line_bytes: u32,
    /// The same for all CPUs that share the cache.
    pub instance: u32,
}
