//! Everything that must be the same for roofs to be reused.

use std::collections::BTreeSet;
use std::path::Path;

use super::{Limits, cpulist, field, text, thread};
use crate::{Error, Processor};

const MACHINE_SETTINGS: [&str; 7] = [
    // The nodes of a cluster share a home directory and a CPU model, but not always their memory.
    "proc/sys/kernel/hostname",
    "sys/devices/system/cpu/online",
    "sys/devices/system/cpu/cpufreq/boost",
    "sys/devices/system/cpu/intel_pstate/no_turbo",
    "sys/devices/system/cpu/intel_pstate/max_perf_pct",
    "sys/firmware/acpi/platform_profile",
    "sys/kernel/mm/transparent_hugepage/enabled",
];

const CPU_SETTINGS: [&str; 3] = [
    "scaling_governor",
    "scaling_max_freq",
    "energy_performance_preference",
];

/// Raise it when a probe is added or changed, so that roofs which lack it are measured again.
const PROBES_VERSION: u32 = 2;

/// Names the processor, the CPUs and limits of the calling thread, and the power state.
pub fn identity() -> Result<String, Error> {
    let processor = crate::arch::processor()?;
    let allowed = thread::allowed_cpus()?;
    Ok(describe(Path::new("/"), &processor, &allowed))
}

fn describe(root: &Path, processor: &Processor, allowed: &[u32]) -> String {
    let limits = Limits::read(root);
    // In GiB, since the exact total changes from boot to boot.
    let memory = field(root.join("proc/meminfo"), "MemTotal:").map(|kib| kib >> 20);
    let mut lines = vec![
        format!("probes {PROBES_VERSION}"),
        format!("{:?} {}", processor.name, processor.signature),
        format!("{:?} {:?}", processor.isas, processor.tiles),
        format!("cpus {}", cpulist::format(allowed.iter().copied())),
        format!("quota {:?}", limits.cpu_quota),
        format!("memory {memory:?} {:?}", limits.memory_limit),
    ];
    let status = text(root.join("proc/self/status")).unwrap_or_default();
    let nodes = status.lines().find(|l| l.starts_with("Mems_allowed_list"));
    lines.extend(nodes.map(str::to_owned));
    for path in MACHINE_SETTINGS {
        lines.extend(text(root.join(path)).map(|value| format!("{path} {value}")));
    }
    for name in CPU_SETTINGS {
        let path = |cpu| root.join(format!("sys/devices/system/cpu/cpu{cpu}/cpufreq/{name}"));
        let values: BTreeSet<_> = allowed.iter().filter_map(|cpu| text(path(cpu))).collect();
        lines.push(format!("{name} {values:?}"));
    }
    let supplies = std::fs::read_dir(root.join("sys/class/power_supply"));
    let online = supplies.into_iter().flatten().flatten();
    let online = online.filter_map(|supply| text(supply.path().join("online")));
    lines.push(format!("mains {:?}", online.max()));
    lines.join("\n")
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::system::tree;

    fn identity_of(files: &[(&str, &str)], allowed: &[u32]) -> String {
        describe(tree(files).path(), &Processor::default(), allowed)
    }

    #[test]
    fn other_cpus_are_another_machine() {
        assert_eq!(identity_of(&[], &[0]), identity_of(&[], &[0]));
        assert_ne!(identity_of(&[], &[0]), identity_of(&[], &[1]));
    }

    #[test]
    fn another_power_state_is_another_machine() {
        for path in [
            "sys/class/power_supply/AC/online",
            "sys/devices/system/cpu/intel_pstate/no_turbo",
            "sys/devices/system/cpu/cpu0/cpufreq/scaling_governor",
        ] {
            let with = |value| identity_of(&[(path, value)], &[0]);
            assert_ne!(with("0"), with("1"), "{path}");
        }
    }
}
