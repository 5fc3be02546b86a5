//! The event files.

use std::fs;
use std::path::Path;

use libtest_mimic::Trial;
use rprof::measure::counters::{Code, Cpu, EventSet, Uncore, set_for};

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
    ]
}

pub fn cpu(family: u8, model: u8) -> Cpu {
    Cpu {
        vendor: if family < 0x17 {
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
    for cpu in [6, 0x12, 0x13, 0x17, 0x19, 0x1a]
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
        (6, 0xcc, "Panther"),
        (6, 0xdd, "Clearwater"),
        (0x12, 0x01, "Nova"),
        (0x13, 0x01, "Diamond"),
        (0x17, 0x01, "Zen 1"),
        (0x17, 0x31, "Zen 2"),
        (0x19, 0x21, "Zen 3"),
        (0x19, 0x11, "Zen 4"),
        (0x1a, 0x44, "Zen 5"),
        (0x1a, 0x50, "Zen 6"),
    ] {
        assert!(built_in(family, model).name.contains(name), "{name}");
    }
    let unknown = set_for(&cpu(0x1b, 0x50), None).unwrap_err().to_string();
    assert!(
        unknown.contains("AuthenticAMD-1B-50-1") && unknown.contains("--events"),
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
