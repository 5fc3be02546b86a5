//! The event files, and published readings through their formulas.

use std::fs;
use std::path::{Path, PathBuf};

use libtest_mimic::Trial;
use rprof::measure::counters::{Code, Cpu, Event, EventSet, Section, Uncore, set_for};
use serde_json::Value;

use crate::stand_ins::sysfs;
use crate::support::{Case, ROOT, trial};

pub fn trials() -> Vec<Trial> {
    vec![
        trial(
            "every event file is built in and documented",
            true,
            all_files,
        ),
        trial(
            "each CPU has its own set, and an unknown one a next step",
            true,
            cpus,
        ),
        trial(
            "a fault in an event file is given with its line",
            true,
            faults,
        ),
        trial(
            "split fields fill from their low bits up",
            true,
            split_fields,
        ),
        trial(
            "an uncore is every unit of one family on each socket",
            true,
            uncore_units,
        ),
        trial(
            "published readings replay to their printed figures",
            readings_file().exists(),
            replay,
        ),
    ]
}

fn readings_file() -> PathBuf {
    Path::new(ROOT).join("../shared/data/counter-readings.json")
}

fn cpu(family: u8, model: u8) -> Cpu {
    Cpu {
        vendor: if family == 6 {
            "GenuineIntel"
        } else {
            "AuthenticAMD"
        }
        .into(),
        family,
        model,
        stepping: 1,
    }
}

pub fn built_in(family: u8, model: u8) -> EventSet {
    set_for(&cpu(family, model), None).unwrap()
}

fn all_files(_: &Case) {
    let docs = fs::read_to_string(Path::new(ROOT).join("docs/counters.md")).unwrap();
    let files = fs::read_dir(Path::new(ROOT).join("events"))
        .unwrap()
        .map(|it| it.unwrap().path());
    let mut names: Vec<_> = files
        .filter(|it| it.is_file())
        .map(|it| EventSet::read(&it).unwrap().name)
        .collect();
    for set in EventSet::built_in() {
        assert!(
            !set.sources.is_empty() && !set.cpus.is_empty(),
            "{}",
            set.name
        );
        let line = docs
            .lines()
            .find(|line| line.starts_with(&format!("| {} |", set.name)));
        let tested = set.tested_on.as_deref().unwrap_or("no");
        assert!(
            line.is_some_and(|it| it.ends_with(&format!("| {tested} |"))),
            "{}",
            set.name
        );
        names.retain(|name| *name != set.name);
    }
    assert!(names.is_empty(), "{names:?} are not built in");
}

fn cpus(_: &Case) {
    let sets: Vec<_> = EventSet::built_in().collect();
    for cpu in [6, 0x17, 0x19, 0x1a]
        .into_iter()
        .flat_map(|family| (0..=255).map(move |it| cpu(family, it)))
    {
        assert!(
            sets.iter().filter(|set| set.is_for(&cpu)).count() <= 1,
            "{cpu}"
        );
    }
    for (family, model, name) in [
        (6, 0x2d, "Sandy"),
        (6, 0xad, "Granite"),
        (6, 0xaf, "Sierra"),
        (6, 0xc6, "Arrow"),
        (0x17, 0x01, "Zen 1"),
        (0x17, 0x31, "Zen 2"),
        (0x19, 0x21, "Zen 3"),
        (0x19, 0x11, "Zen 4"),
        (0x1a, 0x44, "Zen 5"),
    ] {
        assert!(built_in(family, model).name.contains(name), "{name}");
    }
    let unknown = set_for(&cpu(0x1a, 0x50), None).unwrap_err().to_string();
    assert!(
        unknown.contains("AuthenticAMD-1A-50-1") && unknown.contains("--events"),
        "{unknown}"
    );
    assert!(set_for(&cpu(6, 0x55), Some(built_in(0x19, 0x21))).is_err());
}

fn faults(_: &Case) {
    let good = "name = \"mine\"\n[[core]]\n[core.events]\na = \"r01c7\"\n[core.formulas]\nflops_f64 = \"2 * a\"\n";
    good.parse::<EventSet>().unwrap();
    format!("\u{feff}{}", good.replace('\n', "\r\n"))
        .parse::<EventSet>()
        .unwrap();
    for (from, to, line, words) in [
        ("r01c7", "r01g7", 4, "no event"),
        ("r01c7", "mem:0x10", 4, "no breakpoint"),
        ("r01c7", "event=c7", 4, "no number"),
        ("r01c7", "../x/y/", 4, "no name"),
        ("\"r01c7\"", "\"r01c7", 4, "string"),
        ("2 * a", "2 * b", 6, "not among"),
        ("2 * a", "0.5 * a", 6, "no formula"),
        ("2 * a", "a - a", 6, "no formula"),
        ("2 * a", "65536 * (65536 * a)", 6, "no formula"),
        ("flops_f64", "flop", 6, "no quantity"),
        ("a\"\n", "a\"\nflops_f64_128 = \"a\"\n", 7, "count again"),
        (
            "a\"\n",
            "a\"\n[[core.merges]]\nreplaces = [\"flops_f32\"]\nformula = \"a\"\n",
            9,
            "must replace",
        ),
        (
            "a\"\n",
            "a\"\n[[core.merges]]\nreplaces = [\"flops_f64\"]\nformula = \"a\"\nerror = nan\n",
            9,
            "from 0 to 1",
        ),
        ("[[core]]", "[[core]]\ninclude = [\"x\"]", 3, "no part"),
        ("[[core]]", "[[core]]\npmus = \"cpu\"", 3, "pmus"),
        ("[[core]]", "cpus = [\"Zen\"]\n[[core]]", 2, "names no CPU"),
        ("a\"\n", "a\"\n[[core]]\n", 4, "pmu of its own"),
        (
            "a\"\n",
            "a\"\n[[uncore]]\nevents.b = \"r1\"\n",
            8,
            "needs a PMU",
        ),
    ] {
        let error = good.replace(from, to).parse::<EventSet>().unwrap_err();
        assert!(
            error.line == line && error.message.contains(words),
            "{to}: {error}"
        );
    }
}

fn split_fields(case: &Case) {
    let pmus = sysfs(case, &[("amd_df", "0")]);
    let encode = |formats: [&str; 2], event: &str| {
        for (field, bits) in ["event", "umask"].iter().zip(formats) {
            fs::write(case.directory.join("amd_df/format").join(field), bits).unwrap();
        }
        pmus.encode(&event.parse().unwrap(), Some("amd_df"))
            .map(|code| match code {
                Code::Pmu { config, .. } => config[0],
                other => panic!("{other:?}"),
            })
    };
    let zen3 = ["config:0-7,32-35,59-60", "config:8-15"];
    assert_eq!(encode(zen3, "event=0x107,umask=0x38"), Ok(0x1_0000_3807));
    let zen4 = ["config:0-7,32-37", "config:8-15,24-27"];
    assert_eq!(encode(zen4, "event=0x11f,umask=0x7fe"), Ok(0x1_0700_fe1f));
    assert!(
        encode(zen3, "event=0x11f,umask=0x7fe")
            .unwrap_err()
            .contains("does not fit")
    );
}

fn uncore_units(case: &Case) {
    let set = built_in(6, 0x6a);
    assert!(
        Uncore::find(&set, &sysfs(case, &[]))
            .unwrap_err()
            .contains("no PMU named uncore_imc")
    );
    let units = [
        ("uncore_imc_0", "0,32"),
        ("uncore_imc_11", "0,32"),
        ("uncore_imc_free_running_0", "0,32"),
    ];
    let uncore = Uncore::find(&set, &sysfs(case, &units)).unwrap();
    // Reads and writes, of two units, on two sockets.
    assert_eq!(uncore.counters.len(), 8);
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
    let file: Value = serde_json::from_slice(&fs::read(readings_file()).unwrap()).unwrap();
    let readings = file["readings"].as_array().unwrap().iter();
    let readings: Vec<_> = readings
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
