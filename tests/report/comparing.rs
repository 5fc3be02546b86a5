//! `rprof diff` and `rprof check`.

use std::process::Command;

use rprof::profile::{Cache, Job, Level, Output, Profile, Row, Source, Window};
use rprof::report::{Diff, Selection};
use serde_json::{Value, json};
use tempfile::tempdir;

use crate::pictures::{dots, texts};
use crate::{PLAIN, assert_contains, fixture};

fn changed(change: impl FnOnce(&mut Profile)) -> Profile {
    let mut profile = fixture("regions");
    change(&mut profile);
    profile
}

/// It has 400 MFLOP, 6.4 GB ±2% beyond L1, and 81% of the DRAM roof.
fn with_triad(change: impl FnOnce(&mut Row)) -> Profile {
    changed(|profile| change(&mut profile.regions[0]))
}

fn with_dram(gbytes: f64, error: f64) -> Profile {
    with_triad(|row| {
        row.traffic_mut(Level::Dram)
            .set_value(Some((gbytes * 1e9) as u64));
        row.traffic_mut(Level::Dram).set_error(error);
    })
}

fn with_other_caches() -> Profile {
    changed(|it| {
        it.machine.caches.push(Cache {
            bytes: 1 << 30,
            ..Cache::default()
        })
    })
}

/// Runs `rprof check new OPTIONS`, where `old` names the baseline.
#[track_caller]
fn assert_check([old, new]: [&Profile; 2], options: &str, status: i32, message: &str) {
    let directory = tempdir().unwrap();
    for (name, profile) in [("old", old), ("new", new)] {
        Output::claim(directory.path().join(name))
            .unwrap()
            .save(profile)
            .unwrap();
    }
    let mut command = Command::new(env!("CARGO_BIN_EXE_rprof"));
    command
        .env_clear()
        .current_dir(&directory)
        .args(["check", "new"]);
    let output = command.args(options.split_whitespace()).output().unwrap();
    let text = String::from_utf8([output.stdout, output.stderr].concat()).unwrap();
    assert_eq!(output.status.code(), Some(status), "{text}");
    assert_contains(&text, message);
}

#[track_caller]
fn assert_gate(new: &Profile, options: &str, status: i32, message: &str) {
    assert_check([&fixture("regions"), new], options, status, message);
}

#[test]
fn a_profile_passes_against_itself() {
    let options = "--baseline old --max-flops-growth 0 --max-bytes-growth 0 --min-roof 30";
    assert_gate(&fixture("regions"), options, 0, "rprof check: 35 passed");
}

#[test]
fn work_may_grow_by_the_tolerance_and_not_one_flop_more() {
    let options = "--baseline old --max-flops-growth 10%";
    assert_gate(
        &with_triad(|row| row.flops.set_value(Some(440_000_000))),
        options,
        0,
        "6 passed",
    );
    let over = with_triad(|row| row.flops.set_value(Some(440_000_001)));
    assert_gate(
        &over,
        options,
        1,
        "FAILED: triad: FLOPs +10%, 400M to 440M (limit +10%)",
    );
    assert_gate(&over, "--baseline old", 1, "(limit +1%)");
    assert_gate(
        &over,
        "--baseline old --region dgemm --region total",
        0,
        "10 passed",
    );
    assert_gate(
        &changed(|it| it.regions[4].flops.set_value(Some(1))),
        "--baseline old",
        1,
        "1 failed",
    );
}

#[test]
fn traffic_fails_only_past_the_tolerance_and_both_error_bars() {
    let options = "--baseline old --max-bytes-growth 5";
    // 6.4 x 1.02 x 1.05 / 0.98 = 6.994
    assert_gate(&with_dram(6.99, 0.02), options, 0, "within the error");
    assert_gate(
        &with_dram(7.0, 0.02),
        options,
        1,
        "FAILED: triad: DRAM bytes +9.4%",
    );
    assert_gate(&with_dram(60.0, 0.95), options, 3, "too wide to tell");
    assert_gate(&with_dram(6.4, 1.5), options, 3, "too wide to tell");
    assert_gate(&with_dram(1.0, 1.5), options, 0, "24 passed");
}

#[test]
fn traffic_needs_the_same_caches_and_source_but_work_does_not() {
    assert_gate(
        &with_other_caches(),
        "--baseline old",
        3,
        "the baseline as --machine",
    );
    assert_gate(
        &with_other_caches(),
        "--baseline old --max-flops-growth 0",
        0,
        "6 passed",
    );
    let counted = with_triad(|row| row.traffic_mut(Level::Dram).set_source(Source::Counters));
    assert_gate(&counted, "--baseline old", 3, "use the same --backend");
}

#[test]
fn traffic_is_not_judged_across_versions_of_the_cache_model() {
    let cache_model = Some(rprof::profile::CacheModel {
        version: 2,
        seed: 1,
    });
    let newer = changed(|it| it.cache_model = cache_model);
    assert_gate(&newer, "--baseline old", 3, "make a new baseline");
    assert_gate(&newer, "--baseline old --max-flops-growth 0", 0, "6 passed");
}

#[test]
fn a_row_fails_under_its_share_of_the_roof() {
    let same = fixture("regions");
    assert_gate(
        &same,
        "--min-roof 80 --region triad",
        0,
        "ok: triad: 80.8% of the DRAM roof",
    );
    assert_gate(&same, "--min-roof 81 --region triad", 1, "FAILED: triad");
    // The total, at 32%, is judged only if it is asked for or alone.
    assert_gate(&same, "--min-roof 33", 0, "5 passed");
    assert_gate(&same, "--min-roof 33 --region total", 1, "FAILED: total");
    assert_gate(
        &changed(|it| it.regions.clear()),
        "--min-roof 33",
        1,
        "FAILED: total",
    );
}

#[test]
fn what_is_missing_or_broken_never_passes_on_either_side() {
    let good = fixture("regions");
    let job = Job {
        size: Some(4),
        ranks: 3,
        ..Job::default()
    };
    let flawed = [
        (changed(|it| it.partial = true), "is partial"),
        (changed(|it| it.exit_code = None), "is partial"),
        (changed(|it| it.exit_code = Some(139)), "SIGSEGV"),
        (
            changed(|it| it.job = Some(job)),
            "lacks some of its job's ranks",
        ),
        (
            changed(|it| drop(it.regions.remove(0))),
            "triad is not in the",
        ),
        (
            with_triad(|row| row.flops.set_value(None)),
            "FLOPs not measured",
        ),
        (
            with_triad(|row| row.traffic_mut(Level::L3).set_value(None)),
            "L3 bytes not measured",
        ),
    ];
    for (bad, message) in &flawed {
        assert_check([&good, bad], "--baseline old", 3, message);
        assert_check([bad, &good], "--baseline old", 3, message);
        assert_check([&good, bad], "--min-roof 0 --region triad", 3, message);
    }
    let window = changed(|it| {
        it.window = Some(Window {
            start: 0.0,
            end: 1.0,
        })
    });
    assert_gate(&window, "--baseline old", 3, "only a window");
    assert_gate(
        &with_triad(|row| row.distorted = true),
        "--min-roof 0",
        3,
        "distorted",
    );
    assert_gate(
        &with_triad(|row| row.seconds.set_value(None)),
        "--min-roof 0",
        3,
        "time not measured",
    );
}

#[test]
fn a_failure_outranks_a_doubt() {
    let both = with_triad(|row| {
        row.seconds.set_value(None);
        row.flops.set_value(Some(1 << 40));
    });
    assert_gate(
        &both,
        "--baseline old --min-roof 1",
        1,
        "1 failed, 1 could not be judged",
    );
}

#[test]
fn a_check_of_nothing_is_bad_usage() {
    let same = fixture("regions");
    assert_gate(&same, "", 2, "--baseline");
    assert_gate(&same, "--min-roof 5 --max-flops-growth 1", 2, "--baseline");
    for value in ["NaN", "inf", "-1", "five"] {
        assert_gate(
            &same,
            &format!("--min-roof={value}"),
            2,
            "expected a percentage",
        );
    }
    assert_gate(&same, "--baseline gone", 125, "cannot be read");
}

/// The triad does four times the work in 2% more time, with 1% more L2 and half the DRAM traffic.
fn reworked() -> Profile {
    let mut profile = with_dram(3.2, 0.02);
    let triad = &mut profile.regions[0];
    triad.seconds.set_value(Some(0.36 * 1.02));
    triad.flops.set_value(Some(1_600_000_000));
    triad.traffic_mut(Level::L2).set_value(Some(6_464_000_000));
    triad.traffic_mut(Level::L3).set_value(Some(19_200_000_000));
    profile.regions[1].id = "sgemm".into();
    profile.regions[1].name = "sgemm".into();
    profile
}

#[test]
fn a_diff_tells_changes_from_error_and_names_the_unmatched() {
    let (old, new) = (fixture("regions"), reworked());
    let text = Diff::new(&old, &new).terminal(&Selection::default(), &PLAIN);
    assert_contains(
        &text,
        "triad 360 ms 367 ms (+2%) 4.00x = (+1%) 3.00x -50% DRAM→L3",
    );
    assert_contains(&text, "regions only in the old profile: dgemm");
    assert_contains(&text, "regions only in the new profile: sgemm");
    assert!(text.contains('○') && !text.contains("warning"), "{text}");
    assert!(
        text.lines().all(|line| line.chars().count() <= 80),
        "{text}"
    );
}

#[test]
fn a_diff_in_json_has_both_figures() {
    let (old, new) = (fixture("regions"), reworked());
    let diff: Value = serde_json::from_str(&Diff::new(&old, &new).json().unwrap()).unwrap();
    let triad = &diff["regions"][0];
    let flops = json!({"old": 400_000_000, "new": 1_600_000_000, "ratio": 4.0, "change": "grew"});
    assert_eq!(triad["flops"], flops);
    assert_eq!(triad["bound"], json!({"old": "DRAM", "new": "L3"}));
    let changes = ["L1", "L2", "DRAM"].map(|level| &triad["bytes"][level]["change"]);
    assert_eq!(changes, ["same", "unclear", "shrank"]);
    assert_eq!(
        [
            &diff["regions"][1]["only_in"],
            &diff["regions"][5]["only_in"]
        ],
        ["new", "old"]
    );
    assert_eq!(diff["regions"][1]["flops"]["change"], Value::Null);
}

#[test]
fn a_diffs_picture_has_a_row_twice_and_its_name_once() {
    let (old, new) = (fixture("regions"), reworked());
    let svg = Diff::new(&old, &new).chart(&Selection::default()).svg();
    assert_eq!(
        dots(&svg)
            .iter()
            .filter(|dot| dot.starts_with("triad:"))
            .count(),
        2
    );
    assert_eq!(
        texts(&svg).iter().filter(|text| *text == "triad").count(),
        1
    );
}

#[test]
fn an_unfair_diff_is_said_and_still_shown() {
    let old = fixture("regions");
    for (new, warning) in [
        (
            changed(|it| it.machine.cpu = Some("Another".into())),
            "[machines-differ]",
        ),
        (
            changed(|it| it.machine.compute.clear()),
            "[machines-differ]",
        ),
        (with_other_caches(), "[caches-differ]"),
        (
            with_triad(|row| row.flops.set_source(Source::Counters)),
            "[sources-differ]",
        ),
        (changed(|it| it.partial = true), "[incomplete-run]"),
    ] {
        let text = Diff::new(&old, &new).terminal(&Selection::default(), &PLAIN);
        assert_contains(&text, warning);
        assert_contains(&text, "triad 360 ms 360 ms");
    }
}
