//! The CPUs and caches that kernels may use.

use std::sync::OnceLock;

use rprof_probes::Local;

pub struct Host {
    /// Those that affinity and quota allow: sockets alternate, and second threads of cores come last.
    pub cpus: Vec<u32>,
    /// All their data caches together.
    pub cache_bytes: usize,
    is_amd: bool,
}

/// Read once, since a pinned thread would see a single CPU.
pub fn host() -> &'static Host {
    static HOST: OnceLock<Host> = OnceLock::new();
    HOST.get_or_init(|| {
        const USUAL_CACHE_BYTES: usize = 32 << 20;
        let local = rprof_probes::local().unwrap_or_else(|_| Local {
            cpus: rprof_probes::allowed_cpus().unwrap_or_else(|_| vec![0]),
            ..Local::default()
        });
        let bytes = local
            .caches
            .iter()
            .map(|c| c.bytes * u64::from(c.instances));
        Host {
            cpus: local.cpus,
            cache_bytes: match bytes.sum::<u64>() {
                0 => USUAL_CACHE_BYTES,
                bytes => bytes as usize,
            },
            is_amd: local.is_amd,
        }
    })
}

impl Host {
    /// A working set that the caches cannot help with: STREAM's rule of four times their size.
    pub fn beyond_cache(&self) -> usize {
        4 * self.cache_bytes
    }

    /// The value that tuning found on the nearer of Ice Lake and Zen 4. A Xeon needs many streams
    /// to keep memory busy, and Zen's prefetcher does best with a few that go straight on.
    pub(crate) fn preset(&self, xeon: usize, zen: usize) -> usize {
        if self.is_amd { zen } else { xeon }
    }
}
