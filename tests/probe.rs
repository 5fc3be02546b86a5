//! `rprof probe`, and how it shows a machine. Nothing here depends on how fast this one is.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use nix::sched::{CpuSet, sched_getaffinity};
use nix::unistd::Pid;
use proptest::prelude::*;
use rprof::profile::{Machine, read_machine};
use rprof::report::{Style, machine};
use serde_json::Value;
use tempfile::tempdir;
use unicode_width::UnicodeWidthStr;

const RPROF: &str = env!("CARGO_BIN_EXE_rprof");

fn fixture(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(format!("fixtures/machine-{name}"))
}

fn shown(machine: &Machine, width: usize) -> String {
    let style = Style {
        width,
        colour: false,
        unicode: true,
    };
    machine::terminal(machine, &style)
}

fn allowed_cpus() -> Vec<usize> {
    let set = sched_getaffinity(Pid::from_raw(0)).unwrap();
    let is_allowed = |&cpu: &usize| set.is_set(cpu).unwrap();
    (0..CpuSet::count()).filter(is_allowed).collect()
}

/// Runs `PREFIX rprof probe OPTIONS` in a shell, and gives the saved machine and the unwrapped text.
fn probe(prefix: &str, options: &str, cache: &Path) -> (Machine, String) {
    let directory = tempdir().unwrap();
    let file = directory.path().join("machine.json");
    let script = format!("{prefix} \"$0\" probe {options} -o \"$1\"");
    let mut shell = Command::new("sh");
    shell.args(["-c", &script, RPROF]).arg(&file);
    let output = shell.env("XDG_CACHE_HOME", cache).output().unwrap();
    assert_eq!(String::from_utf8_lossy(&output.stderr), "");
    assert!(output.status.success());
    let saved: Value = serde_json::from_slice(&fs::read(&file).unwrap()).unwrap();
    let keys: Vec<_> = saved.as_object().unwrap().keys().collect();
    assert_eq!(keys, ["format", "machine"]);
    let text = String::from_utf8(output.stdout).unwrap();
    let text = text.split_whitespace().collect::<Vec<_>>().join(" ");
    (read_machine(file).unwrap(), text)
}

fn cached_files(cache: &Path) -> usize {
    fs::read_dir(cache.join("rprof")).map_or(0, Iterator::count)
}

#[test]
fn a_full_probe_has_every_roof_and_ceiling_and_is_kept() {
    let cache = tempdir().unwrap();
    let (machine, text) = probe("", "", cache.path());
    let levels = machine.caches.iter().map(|it| format!("L{}", it.level));
    let levels: Vec<_> = levels.chain(["DRAM".into()]).collect();

    for threads in [1, machine.conditions.as_ref().unwrap().threads] {
        for precision in ["f64", "f32"] {
            for mix in ["add", "add+multiply", "chain", "divide", "sqrt"] {
                for name in [format!("scalar {mix}"), format!("sse {mix}")] {
                    let mut roofs = machine.compute.iter().filter(|it| it.threads == threads);
                    assert!(roofs.any(|it| it.name == name && it.precision == precision));
                }
            }
        }
        for level in &levels {
            for pattern in ["load", "store", "copy", "update", "triad", "triad-nt"] {
                let mut roofs = machine.bandwidth.iter().filter(|it| it.threads == threads);
                assert!(roofs.any(|it| it.level == *level && it.pattern == pattern));
            }
        }
        let ceilings = machine.bandwidth_ceilings.iter();
        let ceilings = ceilings.filter(|it| it.threads == threads);
        let conditions: BTreeSet<_> = ceilings.map(|it| it.condition.as_str()).collect();
        let expected = ["8-byte accesses", "prefetch", "stride 256", "random"];
        assert!(conditions.is_superset(&expected.into()), "{conditions:?}");
    }
    for roof in machine.bandwidth.iter().filter(|it| it.pattern == "triad") {
        let expected = if roof.level == "L1" { 1.0 } else { 24.0 / 32.0 };
        assert!((roof.stream_gbytes_per_s.unwrap() / roof.gbytes_per_s - expected).abs() < 1e-9);
    }
    assert!(machine.latencies.len() >= levels.len());
    for title in [
        "Instructions:",
        "Size sweep:",
        "Intensity sweep:",
        "balance:",
    ] {
        assert!(text.contains(title), "no {title} in {text}");
    }
    assert_eq!(cached_files(cache.path()), 1);
}

#[test]
fn taskset_limits_the_cpus_and_an_unusable_cache_is_only_a_warning() {
    let cpu = allowed_cpus().pop().unwrap();
    let not_a_directory = tempfile::NamedTempFile::new().unwrap();
    let prefix = format!("taskset -c {cpu}");
    let (machine, text) = probe(&prefix, "--quick", not_a_directory.path());
    assert_eq!(machine.conditions.as_ref().unwrap().cpus, cpu.to_string());
    assert!(machine.compute.iter().all(|roof| roof.threads == 1));
    assert!(machine.caches.iter().all(|cache| cache.instances == 1));
    assert!(text.contains("[roofs-not-cached]"));
}

#[test]
fn roofs_measured_beside_another_process_are_kept() {
    let (cache, cpu) = (tempdir().unwrap(), allowed_cpus()[0]);
    // The loop ends with the shell that started it, which becomes rprof.
    let prefix = format!(
        "taskset -c {cpu} sh -c \"while kill -0 $$; do :; done\" >&- 2>&- & exec taskset -c {cpu}"
    );
    let (machine, text) = probe(&prefix, "--quick", cache.path());
    assert!(machine.conditions.unwrap().other_load > 0.15);
    assert!(!text.contains("rprof probe"), "{text}");
    assert_eq!(cached_files(cache.path()), 1);
}

#[test]
fn little_memory_shrinks_the_working_set_and_marks_the_roof_if_it_is_too_small() {
    let cache = tempdir().unwrap();
    let (machine, _) = probe("ulimit -v 200000;", "--quick --threads 1", cache.path());
    let caches: u64 = machine.caches.iter().map(|cache| cache.bytes).sum();
    let mut dram = machine.bandwidth.iter().filter(|it| it.level == "DRAM");
    let load = dram.find(|it| it.pattern == "load").unwrap();
    let bytes = load.working_set_bytes.unwrap();
    assert!(bytes < 100 << 20);
    assert_eq!(load.doubtful, bytes < 4 * caches);
    assert_eq!(cached_files(cache.path()), 0, "--threads is never cached");
}

#[test]
fn an_impossible_request_fails_before_measuring() {
    for (options, status, message) in [
        (["--threads", "0"], 2, "--threads"),
        (["--threads", "100000"], 2, "may use 1 to"),
        (["-o", "/nonexistent/machine.json"], 125, "does not exist"),
    ] {
        let output = Command::new(RPROF).arg("probe").args(options).output();
        let output = output.unwrap();
        assert_eq!(output.status.code(), Some(status));
        assert!(String::from_utf8_lossy(&output.stderr).contains(message));
        assert!(output.stdout.is_empty());
    }
}

#[test]
fn typed_machines_have_the_balances_of_the_literature() {
    let directory = tempdir().unwrap();
    let file = directory.path().join("machine.toml");
    for (gflops, gbytes, balance) in [(73.6, 21.33, "3.45"), (13.6, 13.6, "1.00")] {
        fs::write(&file, format!("gflops = {gflops}\ngbytes_per_s = {gbytes}")).unwrap();
        let options = format!("--machine {}", file.display());
        let (_, text) = probe("", &options, directory.path());
        let expected = format!("machine balance: {balance} FLOP/B");
        assert!(text.contains(&expected), "{text}");
    }
}

#[test]
fn a_measured_machine_reads_well_at_any_width() {
    let machine = read_machine(fixture("icelake.json")).unwrap();
    insta::assert_snapshot!(shown(&machine, 80));
    for width in [40, 60, 80, 200] {
        let text = shown(&machine, width);
        assert!(text.lines().all(|line| line.width() <= width), "{text}");
    }
}

fn leaves(value: &mut Value) -> Vec<&mut Value> {
    match value {
        Value::Array(items) => items.iter_mut().flat_map(leaves).collect(),
        Value::Object(fields) => fields.values_mut().flat_map(leaves).collect(),
        leaf => vec![leaf],
    }
}

proptest! {
    #![proptest_config(ProptestConfig::with_cases(48))]

    #[test]
    fn no_value_in_a_file_causes_a_panic_or_reaches_the_terminal_raw(
        period in 1..40_usize,
        float in prop::sample::select(vec![0.0, -1.0, 1e-300, 1e300, f64::MAX]),
        integer in prop::sample::select(vec![0, 1, 255]),
    ) {
        let mut json = serde_json::to_value(read_machine(fixture("icelake.json"))?)?;
        for leaf in leaves(&mut json).into_iter().step_by(period) {
            match leaf {
                Value::String(text) => *text = "\x1b[2J 漢\n".into(),
                Value::Number(number) if number.is_f64() => *leaf = float.into(),
                Value::Number(_) => *leaf = integer.into(),
                _ => {}
            }
        }
        let text = shown(&serde_json::from_value(json)?, 80);
        prop_assert!(!text.contains('\x1b'));
    }
}
