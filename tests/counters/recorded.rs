//! Readings that others recorded on real PMUs and published, through rprof's formulas and checks.

use std::fs;
use std::path::{Path, PathBuf};

use libtest_mimic::Trial;
use rprof::measure::counters::{Event, Known, Miss, Reading, Section, Turn, Verdict};
use rprof::profile::Row;
use serde_json::Value;

use crate::sets::built_in;
use crate::stand_ins::{CYCLES, INSTRUCTIONS, filled, hybrid_plan, plan, readings, sysfs};
use crate::support::{Case, ROOT, trial};

pub fn trials() -> Vec<Trial> {
    let tests: [(_, fn(&Case)); 5] = [
        ("published readings replay to their printed figures", replay),
        ("recorded turns agree within their error bars", turns),
        ("a recorded counter with no value gives null", no_value),
        ("recorded hybrid counts are added unscaled", hybrid),
        ("a recorded undercount fails the self-check", undercount),
    ];
    let trials = tests.map(|(name, test)| trial(name, readings_file().exists(), test));
    trials.into()
}

fn readings_file() -> PathBuf {
    Path::new(ROOT).join("../shared/data/counter-readings.json")
}

fn published() -> Vec<Value> {
    let file: Value = serde_json::from_slice(&fs::read(readings_file()).unwrap()).unwrap();
    file["readings"].as_array().unwrap().clone()
}

fn published_as(id: &str) -> Value {
    published().into_iter().find(|it| it["id"] == id).unwrap()
}

fn number(value: &Value) -> f64 {
    value.as_f64().unwrap()
}

/// Three events counted the same instructions on a Broadwell, each in its own turns.
fn turns(_: &Case) {
    let recorded = published_as("broadwell-multiplexed");
    let share = number(&recorded["printed"]["running_percent"]) / 100.0;
    let enabled = number(&recorded["runtime_s"]) * 1e9;
    let scaled = ["scalar_double", "scalar", "double"]
        .map(|name| number(&recorded["counts"][format!("fp_arith_inst_retired.{name}")]));
    let reading = Reading {
        enabled: enabled as u64,
        running: (enabled * share) as u64,
        counts: scaled.map(|count| (count * share) as u64).into(),
    };
    for index in 0..scaled.len() {
        let estimate = reading.estimate(index, 1, Turn(4e6)).unwrap();
        let is_covered = |other: &f64| (other - estimate.value as f64).abs() < estimate.margin;
        assert!(scaled.iter().all(is_covered), "{estimate:?}");
        assert!(estimate.margin < 0.025 * scaled[index], "{estimate:?}");
    }
}

/// A Skylake server had three counters for four events. The record has no times for them, so
/// an event with no value is given none.
fn no_value(case: &Case) {
    let recorded = published_as("skylake-sp-flops");
    let set = r#"name = "f64"
        [[core]]
        events = { a = "r01c7", b = "r04c7", c = "r10c7", d = "r40c7" }
        formulas.flops_f64 = "a + 2 * b + 4 * c + 8 * d""#;
    let plan = plan(&set.parse().unwrap(), &sysfs(case, &[("cpu", "")]), 3, 0).unwrap();
    let enabled = (number(&recorded["runtime_s"]) * 1e9) as u64;
    let group = |widths: &[&str]| {
        let count = |it| recorded["counts"][format!("FP_ARITH_INST_RETIRED_{it}_DOUBLE")].as_u64();
        let counts: Option<Vec<_>> = widths.iter().map(count).collect();
        Reading {
            enabled,
            running: counts.as_ref().map_or(0, |_| enabled),
            counts: counts.unwrap_or_default(),
        }
    };
    let groups = [
        group(&["SCALAR", "128B_PACKED", "256B_PACKED"]),
        group(&["512B_PACKED"]),
    ];
    let (row, misses) = filled(&plan, &[&groups]);
    assert_eq!(
        (row.flops.value(), misses),
        (None, vec![("flops", Miss::NeverRan)])
    );
}

/// perf printed 837 million cycles for a task on an E core, by scaling each kind's count.
fn hybrid(case: &Case) {
    let (recorded, plan) = (
        published_as("alder-lake-hybrid-scaling"),
        hybrid_plan(case, 0x97),
    );
    let shares = [0, 1].map(|kind| number(&recorded["printed"]["running_percent"][kind]) / 100.0);
    let groups = ["cpu_core", "cpu_atom"].iter().zip(0..).map(|(pmu, kind)| {
        let cycles = number(&recorded["counts"][format!("{pmu}/cycles/")]) as u64;
        readings(&plan, &shares, &[(CYCLES, cycles), (INSTRUCTIONS, cycles)]).remove(kind)
    });
    let (row, misses) = filled(&plan, &[&groups.collect::<Vec<_>>()]);
    assert_eq!(
        (row.cycles.value().unwrap() / 100_000, row.flops.value()),
        (6025, None)
    );
    assert!(misses.contains(&("flops", Miss::OtherCores)));
}

/// A Zen 5 counted half the FLOPs of a benchmark. Taking turns must not excuse that.
fn undercount(_: &Case) {
    let recorded = published_as("zen5-undercount");
    let known = Known {
        flops: recorded["printed"]["benchmark_flops"].as_u64().unwrap(),
        ..Known::default()
    };
    let row = Row {
        flops: rprof::profile::Figure::from(
            recorded["counts"]["RETIRED_SSE_AVX_FLOPS_ALL_DP_PACKED"].as_u64(),
        )
        .with_coverage(0.5)
        .with_error(1.0),
        ..Row::default()
    };
    let verdict = Verdict::of(&[known], &[row], |_, _| false);
    assert!(verdict.fault("flops").unwrap().contains("counted 1288"));
}

/// The code that LIKWID has for each name in the readings, written as our files write it.
fn event_named(name: &str, is_sapphire_rapids: bool) -> Option<Event> {
    let text = match name.trim_start_matches("FP_ARITH_INST_RETIRED_") {
        "FP_COMP_OPS_EXE_SSE_FP_SCALAR_DOUBLE" => "r8010",
        "FP_COMP_OPS_EXE_SSE_FP_PACKED_DOUBLE" => "r1010",
        "SIMD_FP_256_PACKED_DOUBLE" => "r0211",
        "CAS_COUNT_RD" if is_sapphire_rapids => "event=0x05,umask=0xcf",
        "CAS_COUNT_WR" if is_sapphire_rapids => "event=0x05,umask=0xf0",
        "CAS_COUNT_RD" => "event=0x04,umask=0x03",
        "CAS_COUNT_WR" => "event=0x04,umask=0x0c",
        "L2_LINES_IN_ALL" => "r07f1",
        "L2_TRANS_L2_WB" => "r40f0",
        "SCALAR_DOUBLE" => "r01c7",
        "SCALAR_SINGLE" => "r02c7",
        "128B_PACKED_DOUBLE" => "r04c7",
        "128B_PACKED_SINGLE" => "r08c7",
        "256B_PACKED_DOUBLE" => "r10c7",
        "256B_PACKED_SINGLE" => "r20c7",
        "512B_PACKED_DOUBLE" => "r40c7",
        "512B_PACKED_SINGLE" => "r80c7",
        "RETIRED_SSE_AVX_FLOPS_ALL" => "r0f03",
        "MERGE" => return None,
        other => panic!("{other} is new among the readings"),
    };
    text.parse().ok()
}

/// The weights are those of the event files, not those that come with the readings.
fn replay(_: &Case) {
    let all = published();
    let readings: Vec<_> = all
        .iter()
        .filter_map(|it| Some((it, it["replay"].as_str()?)))
        .collect();
    assert!(readings.len() >= 9);
    for (reading, key) in readings {
        let id = reading["id"].as_str().unwrap();
        let set = match id.split('-').next().unwrap() {
            "snb" => built_in(6, 0x2d),
            "haswell" => built_in(6, 0x3c),
            "skylake" | "cascade" => built_in(6, 0x55),
            "spr" => built_in(6, 0x8f),
            "zen2" => built_in(0x17, 0x71),
            "zen3" => built_in(0x19, 0x01),
            other => panic!("{other} is new among the readings"),
        };
        let (section, figure) = match key {
            "mflop_s" => (&set.cores[0], "flops"),
            _ if id.ends_with("dram") => (&set.uncores[0], "DRAM"),
            _ => (&set.cores[0], "L3"),
        };
        let mut sum = 0.0;
        for (name, count) in reading["counts"].as_object().unwrap() {
            let channels = count
                .as_array()
                .map_or(std::slice::from_ref(count), Vec::as_slice);
            let count: f64 = channels.iter().filter_map(Value::as_f64).sum();
            if let Some(event) = event_named(name, id.starts_with("spr")) {
                sum += count * weight(section, figure, &event);
            }
        }
        let replayed = match key {
            "mflop_s" => sum / 1e6 / reading["runtime_s"].as_f64().unwrap(),
            _ => sum / 1e9,
        };
        let printed = reading["printed"][key].as_f64().unwrap();
        assert!(
            (replayed / printed - 1.0).abs() < 1e-4,
            "{id}: {replayed}, not {printed}"
        );
    }
}

fn weight(section: &Section, figure: &str, event: &Event) -> f64 {
    let formulas = section
        .formulas
        .iter()
        .filter(|(quantity, _)| quantity.figure() == figure);
    let mut terms = formulas.flat_map(|(_, formula)| &formula.0);
    let term = terms.find(|(_, name)| section.events[name] == *event);
    term.unwrap_or_else(|| panic!("{figure} leaves out {event:?}"))
        .0
        .into()
}
