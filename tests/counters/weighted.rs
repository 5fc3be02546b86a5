//! `weighted.c`, an event set for it, and the figures that it must give.

use std::fs;
use std::path::PathBuf;
use std::process::Command;

use crate::support::{Case, Profiled};

/// Whether this user may count its own threads, which needs no PMU.
pub fn may_count() -> bool {
    let breakpoint = perf_event::events::Breakpoint::execute(4096);
    perf_event::Builder::new().kind(breakpoint).build().is_ok()
}

/// Compiles the program, and writes `events.toml` for it with `more` at its end.
pub fn build(case: &Case, more: &str) -> PathBuf {
    build_with(case, &[], more)
}

pub fn build_with(case: &Case, flags: &[&str], more: &str) -> PathBuf {
    let program = case.compile("tests/counters/weighted.c", &[flags, &["-no-pie"]].concat());
    let addresses = Command::new(&program)
        .arg("addresses")
        .output()
        .unwrap()
        .stdout;
    let addresses = String::from_utf8(addresses).unwrap();
    let events = ["add", "multiply", "add_single"]
        .iter()
        .zip(addresses.split_whitespace());
    let events: String = events
        .map(|(name, at)| format!("{name} = \"mem:{at}:x\"\n"))
        .collect();
    let set = format!(
        r#"name = "weighted.c"
[[core]]
flops_per_sample = 20
[core.events]
{events}[core.formulas]
flops_f64_scalar = "add"
flops_f64_128 = "2 * multiply"
flops_f32_128 = "4 * add_single"
{more}"#
    );
    fs::write(case.directory.join("events.toml"), set).unwrap();
    program
}

/// Checks the figures of one call of `work`.
#[track_caller]
pub fn assert_exact(run: &Profiled) {
    for (name, calls, flops) in [
        ("scalar", 10, 1000),
        ("worker", 3, 3000),
        ("team", 1, 5500),
        ("outer", 1, 6500),
        ("child", 1, 300),
    ] {
        let row = run.region(name);
        assert_eq!(
            (row.calls, row.flops.value()),
            (Some(calls), Some(flops)),
            "{name}\n{}",
            run.stderr
        );
    }
    let total = &run.profile.total;
    assert_eq!(total.flops.value(), Some(6800));
    assert_eq!(
        total.flops_by_precision,
        [("f64".into(), 4400), ("f32".into(), 2400)].into()
    );
    assert_eq!(
        total.flops_by_width,
        [("scalar".into(), 1400), ("128".into(), 5400)].into()
    );
}
