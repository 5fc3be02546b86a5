//! How much memory rings may lock, on a node where every rank has an rprof of its own.
//!
//! The kernel gives a user `kernel.perf_event_mlock_kb` for each CPU, first come first served. After
//! that, each process has its `ulimit -l`.

use nix::sys::resource::{Resource, getrlimit};
use rprof_process::proc::kernel_setting;

use super::ring::PAGE_BYTES;

/// They hold two seconds of samples, or the mappings of hundreds of libraries.
const MOST_PAGES: usize = 16;
/// A small node may have more ranks than CPUs. No more than this can have the least ring on each.
const LEAST_SHARERS: usize = 64;

/// The pages that this process can count on.
pub fn pages_to_lock(cpus: usize) -> usize {
    let own = getrlimit(Resource::RLIMIT_MEMLOCK).map_or(0, |(soft, _)| soft as usize);
    let for_each_cpu = 1024 * kernel_setting("perf_event_mlock_kb").unwrap_or(0).max(0) as usize;
    own / PAGE_BYTES + for_each_cpu / PAGE_BYTES * cpus / cpus.max(LEAST_SHARERS)
}

/// The data pages of each ring, which has one more page besides.
#[derive(Debug, PartialEq)]
pub struct RingSizes {
    pub pages: usize,
    /// There is no room for rings on the CPUs that the program is not expected on.
    pub only_where_allowed: bool,
}

impl RingSizes {
    pub fn within(budget: usize, cpus: usize, allowed_cpus: usize) -> Self {
        let pages = |rings: usize| {
            let most = (budget / rings.max(1)).saturating_sub(1).min(MOST_PAGES);
            most.checked_ilog2().map(|log| 1 << log)
        };
        Self {
            pages: pages(cpus).or(pages(allowed_cpus)).unwrap_or(1),
            only_where_allowed: pages(cpus).is_none(),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_rank_on_a_large_node_stays_within_its_share() {
        const SHARE: usize = 129;
        let sizes = |own_pages, allowed| {
            let sizes = RingSizes::within(SHARE + own_pages, 256, allowed);
            (sizes.pages, sizes.only_where_allowed)
        };
        assert_eq!(sizes(1 << 40, 256), (16, false));
        assert_eq!(sizes(2048, 256), (4, false));
        assert_eq!(sizes(16, 2), (16, true));
    }
}
