//! The CPU time and memory that control groups, versions 1 and 2, leave this process.

use std::path::{Path, PathBuf};

use procfs::process::LimitValue;
use procfs::{FromRead, ProcessCGroups};

use super::{field, number, text};

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Limits {
    /// In CPUs' worth of time.
    pub cpu_quota: Option<f64>,
    pub memory_limit: Option<u64>,
    /// What can be allocated now, under every limit and without swapping.
    pub memory_free: Option<u64>,
}

impl Limits {
    /// Reads the `proc` and `sys` directories under `root`.
    pub fn read(root: &Path) -> Self {
        let quotas = groups(root, "cpu").into_iter().filter_map(|g| quota(&g));
        let memory: Vec<_> = groups(root, "memory")
            .iter()
            .filter_map(|group| memory(group))
            .collect();
        let available = field(root.join("proc/meminfo"), "MemAvailable:");
        let free = memory
            .iter()
            .map(|&(limit, used)| limit.saturating_sub(used))
            .chain(available.map(|kib| kib.saturating_mul(1024)))
            .chain(address_space(root));
        Self {
            cpu_quota: quotas.min_by(f64::total_cmp),
            memory_limit: memory.iter().map(|&(limit, _)| limit).min(),
            memory_free: free.min(),
        }
    }
}

/// Half of what `ulimit -v` leaves, since each thread reserves a stack and a heap out of it too.
fn address_space(root: &Path) -> Option<u64> {
    let limits = procfs::process::Limits::from_file(root.join("proc/self/limits")).ok()?;
    let LimitValue::Value(limit) = limits.max_address_space.soft_limit else {
        return None;
    };
    let used_kib = field(root.join("proc/self/status"), "VmSize:")?;
    Some(limit.saturating_sub(used_kib.saturating_mul(1024)) / 2)
}

/// The process's groups for `controller` and all above them, since any of them may set a limit.
/// In a container the lower directories do not exist, and the mount point is the group.
fn groups(root: &Path, controller: &str) -> Vec<PathBuf> {
    let mut directories = Vec::new();
    let memberships = ProcessCGroups::from_file(root.join("proc/self/cgroup"));
    for membership in memberships.into_iter().flatten() {
        let mut mount = root.join("sys/fs/cgroup");
        if membership.controllers.iter().any(|name| name == controller) {
            mount.push(controller);
        } else if !membership.controllers.is_empty() {
            continue;
        }
        let group = Path::new(membership.pathname.trim_start_matches('/'));
        directories.extend(group.ancestors().map(|group| mount.join(group)));
    }
    directories
}

fn quota(group: &Path) -> Option<f64> {
    let (quota, period): (u64, u64) = match text(group.join("cpu.max")) {
        Some(both) => {
            let (quota, period) = both.split_once(' ')?;
            (quota.parse().ok()?, period.parse().ok()?)
        }
        None => (
            number(group.join("cpu.cfs_quota_us"))?,
            number(group.join("cpu.cfs_period_us"))?,
        ),
    };
    (quota > 0 && period > 0).then(|| quota as f64 / period as f64)
}

/// The limit, and the use that the kernel cannot simply drop.
fn memory(group: &Path) -> Option<(u64, u64)> {
    // Version 1 writes "no limit" as a number just under 2^63.
    const UNLIMITED: u64 = 1 << 62;
    let numbers = |names: &'static [&str]| names.iter().filter_map(|n| number(group.join(n)));
    let limit: u64 = numbers(&["memory.max", "memory.high", "memory.limit_in_bytes"]).min()?;
    let used = numbers(&["memory.current", "memory.usage_in_bytes"]).next();
    let stat = |name| field(group.join("memory.stat"), name);
    let cache = |v1, v2| stat(v1).or_else(|| stat(v2)).unwrap_or(0);
    let used = used
        .unwrap_or(0)
        .saturating_sub(cache("total_inactive_file", "inactive_file"))
        .saturating_sub(cache("total_active_file", "active_file"));
    (limit < UNLIMITED).then_some((limit, used))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::system::tree;

    #[test]
    fn version_2_takes_the_tightest_group_on_the_way_up() {
        let root = tree(&[
            ("proc/self/cgroup", "0::/job/step\n"),
            ("proc/meminfo", "MemAvailable:  1000000 kB\n"),
            ("sys/fs/cgroup/job/cpu.max", "150000 100000\n"),
            ("sys/fs/cgroup/job/memory.max", "5000\n"),
            ("sys/fs/cgroup/job/memory.current", "3000\n"),
            ("sys/fs/cgroup/job/memory.stat", "inactive_file 1000\n"),
            ("sys/fs/cgroup/job/step/cpu.max", "max 100000\n"),
            ("sys/fs/cgroup/job/step/memory.max", "max\n"),
        ]);
        let expected = Limits {
            cpu_quota: Some(1.5),
            memory_limit: Some(5000),
            memory_free: Some(3000),
        };
        assert_eq!(Limits::read(root.path()), expected);
    }

    #[test]
    fn version_1_in_a_container_has_its_limits_at_the_mount_point() {
        let root = tree(&[
            ("proc/self/cgroup", "4:memory:/c/1\n2:cpu,cpuacct:/c/1\n"),
            ("sys/fs/cgroup/cpu/cpu.cfs_quota_us", "50000\n"),
            ("sys/fs/cgroup/cpu/cpu.cfs_period_us", "100000\n"),
            (
                "sys/fs/cgroup/memory/memory.limit_in_bytes",
                "9223372036854771712\n",
            ),
        ]);
        let expected = Limits {
            cpu_quota: Some(0.5),
            ..Limits::default()
        };
        assert_eq!(Limits::read(root.path()), expected);
    }
}
