//! libpfm4 has its own tables of event codes, and encodes for CPUs that are not there.

use std::process::Command;

use libtest_mimic::Trial;
use rprof::measure::counters::{Code, EventSet};

use crate::stand_ins::sysfs;
use crate::support::{Case, trial};

/// Event, unit mask, edge, invert, counter mask and AMD's high event bits. The rest is the kernel's.
const CODE_BITS: u64 = 0xf_ff84_ffff;

pub fn trials() -> Vec<Trial> {
    let found = Command::new("cc")
        .arg("-print-file-name=libpfm.so.4")
        .output();
    let is_installed = found.is_ok_and(|output| output.stdout.starts_with(b"/"));
    vec![trial(
        "libpfm4 agrees with every code that it knows",
        is_installed,
        agrees,
    )]
}

fn agrees(case: &Case) {
    let encode = case.compile("tests/counters/encode.c", &["-l:libpfm.so.4"]);
    let pmus = sysfs(
        case,
        &[
            ("cpu", ""),
            ("cpu_core", "0"),
            ("cpu_atom", "1"),
            ("uncore_imc", "0"),
        ],
    );
    let (mut agreed, mut faults) = (0, Vec::new());
    for set in EventSet::built_in() {
        for section in set.cores.iter().chain(&set.uncores) {
            let Some(pmu) = &section.libpfm else { continue };
            let names = section
                .events
                .keys()
                .map(|name| format!("{pmu}::{}", name.replace('.', ":")));
            let output = Command::new(&encode)
                .env("LIBPFM_ENCODE_INACTIVE", "1")
                .args(names)
                .output()
                .unwrap();
            let codes = String::from_utf8(output.stdout).unwrap();
            for ((name, event), theirs) in section.events.iter().zip(codes.lines()) {
                let Ok(theirs) = u64::from_str_radix(theirs, 16).map(|it| it & CODE_BITS) else {
                    continue;
                };
                let Ok(Code::Pmu { config, .. }) = pmus.encode(event, section.pmu.as_deref())
                else {
                    panic!("{}: {name} has no code", set.name);
                };
                if config[0] == theirs {
                    agreed += 1;
                } else if !section.libpfm_differs.contains_key(name) {
                    faults.push(format!(
                        "{}: {name} is {:x}, but {theirs:x} in libpfm4",
                        set.name, config[0]
                    ));
                }
            }
        }
    }
    println!("{agreed} codes agree");
    assert!(faults.is_empty(), "{}", faults.join("\n"));
    assert!(agreed >= 150, "libpfm4 knew only {agreed} of the events");
}
