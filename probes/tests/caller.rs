//! The profiled program inherits the prober's state, so a probe must leave that alone. This test
//! has a process to itself, so that it can count threads.

#![cfg(target_arch = "x86_64")]

use std::fs;

use rprof_probes::{Options, probe};

fn inherited_state() -> Vec<String> {
    let keys = ["Cpus_allowed", "Mems_allowed", "SigBlk", "SigIgn", "THP"];
    let status = fs::read_to_string("/proc/thread-self/status").unwrap();
    let is_inherited = |line: &&str| keys.iter().any(|key| line.starts_with(key));
    status
        .lines()
        .filter(is_inherited)
        .map(Into::into)
        .collect()
}

fn probe_threads() -> usize {
    let tasks = fs::read_dir("/proc/self/task").unwrap().flatten();
    let names = tasks.filter_map(|task| fs::read_to_string(task.path().join("comm")).ok());
    names.filter(|name| name.starts_with("probe-")).count()
}

#[test]
fn a_probe_leaves_its_caller_as_it_was() {
    let before = inherited_state();
    let options = Options {
        quick: true,
        threads: Some(1),
    };
    let mut during = None;
    probe(options, &mut |_| {
        during.get_or_insert_with(probe_threads);
    })
    .unwrap();
    assert_eq!(inherited_state(), before);
    assert_eq!(during, Some(1));
    // A joined thread stays listed until the kernel has finished with it.
    let is_gone = |_| {
        std::thread::yield_now();
        probe_threads() == 0
    };
    assert!((0..100_000).any(is_gone));
}
