//! `rprof doctor --record`, and the recordings that it has made.

use std::fs;
use std::path::Path;
use std::process::Command;

use libtest_mimic::Trial;
use rprof::measure::counters::{EventSet, Outcome, Recording};

use crate::choice::Server;
use crate::support::{Case, ROOT, RPROF, stdout_of, trial};
use crate::weighted::{self, may_count};

pub fn trials() -> Vec<Trial> {
    vec![
        trial("each saved recording replays as it came out", true, saved),
        trial(
            "doctor records a self-check and names nobody",
            may_count(),
            doctor,
        ),
        trial("a replay judges the raw readings anew", true, judged_anew),
    ]
}

fn read(text: &str) -> Recording {
    serde_json::from_str(text).unwrap()
}

fn saved(_: &Case) {
    let files = fs::read_dir(Path::new(ROOT).join("tests/counters/recordings")).unwrap();
    let mut passed = Vec::new();
    for path in files.map(|it| it.unwrap().path()) {
        let recording = read(&fs::read_to_string(&path).unwrap());
        assert_eq!(recording.replay().unwrap(), recording.outcome, "{path:?}");
        passed.push(recording.outcome.built_in_set);
    }
    assert!(!passed.is_empty());
    for set in EventSet::built_in() {
        let has_recording = passed.contains(&Some(set.name.clone()));
        assert_eq!(set.tested_on.is_some(), has_recording, "{}", set.name);
    }
}

fn doctor(case: &Case) {
    weighted::build(case, "# By alice, on her-laptop");
    let mut command = Command::new(RPROF);
    command
        .current_dir(&case.directory)
        .env("XDG_CACHE_HOME", &case.directory);
    stdout_of(command.args(["doctor", "--events", "events.toml", "--record", "pmu.json"]));
    let text = fs::read_to_string(case.directory.join("pmu.json")).unwrap();
    let host = fs::read_to_string("/proc/sys/kernel/hostname").unwrap();
    let user = stdout_of(Command::new("id").arg("-un"));
    let words: Vec<_> = text
        .split(|c: char| !c.is_alphanumeric() && c != '-')
        .collect();
    for name in ["alice", "her-laptop", "weighted", host.trim(), user.trim()] {
        assert!(!words.contains(&name), "{name}");
    }
    assert!(!text.contains(ROOT));
    let outcome = read(&text).replay().unwrap();
    assert!(
        outcome.figures == ["flops"] && outcome.takes_samples,
        "{outcome:?}"
    );
}

fn judged_anew(case: &Case) {
    let (recording, _) = Recording::make(&Server::new(case, (6, 0x8f), true, 1.0), None).unwrap();
    let text = serde_json::to_string(&recording).unwrap();
    let outcome: Outcome = read(&text).replay().unwrap();
    assert!(outcome == recording.outcome && outcome.has_uncore && outcome.suits_auto);
    assert_eq!(
        outcome.figures,
        ["flops", "instructions", "cycles", "L2", "L3"]
    );

    // With twice the true bytes, the memory controllers fail, and the replay asks for the estimate.
    let spoilt = text.replace("\"bytes\":12800000000", "\"bytes\":25600000000");
    let error = read(&spoilt).replay().unwrap_err().to_string();
    assert!(error.contains("not recorded"), "{error}");
}
