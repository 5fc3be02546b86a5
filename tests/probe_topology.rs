//! The topology reader against captures of real machines, which are not part of this repository.
//! Without `../shared/data/topologies` each test is reported as ignored.

use std::collections::BTreeMap;
use std::path::Path;
use std::process::Command;

use libtest_mimic::{Arguments, Trial};
use rprof_probes::topology::{CoreType, Cpu, Topology};

type Check = fn(&Topology);

const CAPTURES: [(&str, Check); 6] = [
    ("xeon-gold-6230-2s", |topology| {
        assert_eq!(counts(topology), [2, 4, 40, 80]);
        assert_eq!(caches(topology), "40 x L1 32, 40 x L2 1024, 2 x L3 28160");
        for cpu in &topology.cpus {
            let expected = (cpu.id % 2, Some(cpu.id % 4), cpu.id % 40);
            assert_eq!((cpu.socket, cpu.node, cpu.core), expected);
        }
    }),
    ("epyc-7451-2s", |topology| {
        assert_eq!(counts(topology), [2, 8, 48, 96]);
        assert_eq!(caches(topology), "48 x L1 32, 48 x L2 512, 16 x L3 8192");
        let first_node: Vec<u32> = (0..6).chain(48..54).collect();
        assert_eq!(ids(topology, |cpu| cpu.node == Some(0)), first_node);
        assert!(topology.cpus.iter().all(|cpu| cpu.core == cpu.id % 48));
        let two_slices = topology.restricted_to(&[0, 1, 3]).caches(true);
        assert_eq!((two_slices[2].instances, two_slices[2].victim), (2, true));
    }),
    ("core-i7-1370p-hybrid", |topology| {
        assert_eq!(counts(topology), [1, 1, 14, 20]);
        let expected = "8 x L1 32, 6 x L1 48, 6 x L2 1280, 2 x L2 2048, 1 x L3 24576";
        assert_eq!(caches(topology), expected);
        assert_hybrid(topology, 12);
    }),
    ("intel-hybrid-4p8e", |topology| {
        assert_eq!(counts(topology), [1, 1, 12, 16]);
        let expected = "8 x L1 32, 4 x L1 48, 4 x L2 1280, 2 x L2 2048, 1 x L3 18432";
        assert_eq!(caches(topology), expected);
        assert_hybrid(topology, 8);
    }),
    ("xeon-e5-2680v3-offline", |topology| {
        assert_eq!(counts(topology), [2, 1, 17, 17]);
        assert_eq!(caches(topology), "17 x L1 32, 17 x L2 256, 2 x L3 30720");
        assert_eq!(ids(topology, |_| true), Vec::from_iter(4..=20));
        assert!(topology.cpus.iter().all(|cpu| cpu.core_type.is_none()));
    }),
    ("virtualbox-2cpu", |topology| {
        assert_eq!(counts(topology), [1, 1, 2, 2]);
        assert_eq!(caches(topology), "2 x L1 32, 1 x L2 6144");
    }),
];

/// Sockets, NUMA nodes, cores and threads.
fn counts(topology: &Topology) -> [u32; 4] {
    let threads = topology.cpus.len() as u32;
    [
        topology.sockets(),
        topology.numa_nodes(),
        topology.cores(),
        threads,
    ]
}

/// How many instances there are of each level and size in KiB.
fn caches(topology: &Topology) -> String {
    let all = topology.cpus.iter().flat_map(|cpu| &cpu.caches);
    let instances: BTreeMap<_, _> = all.map(|it| ((it.level, it.instance), it.bytes)).collect();
    let mut counts = BTreeMap::new();
    for ((level, _), bytes) in instances {
        *counts.entry((level, bytes >> 10)).or_insert(0) += 1;
    }
    let describe = |((level, kib), count)| format!("{count} x L{level} {kib}");
    Vec::from_iter(counts.into_iter().map(describe)).join(", ")
}

fn ids(topology: &Topology, wanted: impl Fn(&Cpu) -> bool) -> Vec<u32> {
    let cpus = topology.cpus.iter().filter(|cpu| wanted(cpu));
    cpus.map(|cpu| cpu.id).collect()
}

fn assert_hybrid(topology: &Topology, first_small: u32) {
    let of_type = |kind| ids(topology, |cpu| cpu.core_type == Some(kind));
    let (big, small) = (0..first_small, first_small..first_small + 8);
    assert_eq!(of_type(CoreType::Performance), Vec::from_iter(big));
    assert_eq!(of_type(CoreType::Efficiency), Vec::from_iter(small));
}

fn main() {
    let directory = Path::new(env!("CARGO_MANIFEST_DIR")).join("../shared/data/topologies");
    let trials = CAPTURES.map(|(name, check)| {
        let archive = directory.join(format!("{name}.tar.gz"));
        let is_missing = !archive.exists();
        let test = move || {
            let unpacked = tempfile::tempdir()?;
            let mut tar = Command::new("tar");
            tar.arg("-xzf").arg(archive).arg("-C").arg(unpacked.path());
            assert!(tar.status()?.success());
            check(&Topology::read(&unpacked.path().join(name)));
            Ok(())
        };
        Trial::test(name, test).with_ignored_flag(is_missing)
    });
    libtest_mimic::run(&Arguments::from_args(), trials.into()).exit();
}
