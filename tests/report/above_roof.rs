//! No program beats a roof, so wherever a row seems to, the likely cause is named.

use rprof::compare::{Gates, Outcome};
use rprof::model::{Analyser, Cause, above_roof, judge};
use rprof::profile::{Level, Profile, Row, Source};
use rprof::report::{self, Chart, Diff, Selection};

use crate::pictures::texts;
use crate::{PLAIN, assert_contains, fixture, row};

/// The fixture's roofs for one thread.
const GBYTES_PER_S: [f64; 4] = [178.0, 89.0, 62.0, 22.0];

/// A row whose simulated traffic puts it at `share` of one level's roof.
fn at(level: Level, share: f64, error: f64) -> Row {
    let mut gbytes = [1.0; 4];
    gbytes[level as usize] = share * GBYTES_PER_S[level as usize];
    let mut row = row(1.0, gbytes);
    row.traffic_mut(level).set_source(Source::Simulated);
    row.traffic_mut(level).set_error(error);
    row
}

fn with_region(row: Row) -> Profile {
    Profile {
        regions: vec![row],
        ..fixture("regions")
    }
}

fn cause(row: Row, change: fn(&mut Row)) -> Option<Cause> {
    let mut profile = with_region(row);
    change(&mut profile.regions[0]);
    let row = &profile.regions[0];
    above_roof(row, &judge(row, &profile.machine), &profile)
}

fn gate(profile: &Profile, min_roof: f64) -> (Outcome, String) {
    let gates = Gates {
        min_roof: Some(min_roof),
        ..Gates::default()
    };
    let findings = gates.check(profile);
    (
        findings[0].outcome(),
        report::check(&findings, profile, &PLAIN),
    )
}

#[test]
fn only_the_noise_of_the_roof_excuses_a_share_that_is_shown() {
    for level in Level::ALL {
        assert_eq!(cause(at(level, 1.04, 0.0), |_| {}), None);
        for (share, error) in [(1.06, 0.0), (1.2, 0.2), (1.78, 0.65)] {
            assert_eq!(
                cause(at(level, share, error), |_| {}),
                Some(Cause::CacheModel)
            );
        }
        // This one is shown only as an upper bound.
        assert_eq!(cause(at(level, 1.78, 1.0), |_| {}), None);
    }
    let mut noisy = with_region(at(Level::Dram, 1.2, 0.0));
    for roof in &mut noisy.machine.bandwidth {
        roof.spread = Some(0.25);
    }
    assert_eq!(
        Analyser::new(&noisy).analyse(&noisy.regions[0]).above_roof,
        None
    );
}

#[test]
fn the_least_certain_figure_is_blamed() {
    fn sampled(row: &mut Row, error: f64) {
        row.calls = Some(10_000_000);
        row.seconds.set_source(Source::Sampled);
        row.seconds.set_error(error);
    }
    fn unstated(row: &mut Row) {
        row.bytes.values_mut().for_each(|it| it.set_source(None));
    }
    type Change = fn(&mut Row);
    let cases: [(f64, Change, Cause); 7] = [
        (0.0, unstated, Cause::LowRoof),
        (0.3, unstated, Cause::RoughCount),
        (
            0.0,
            |it| it.cpu_seconds = Some(2.0),
            Cause::UncountedThreads,
        ),
        (0.0, |it| it.calls = Some(10_000_000), Cause::CoarseTime),
        (0.02, |it| sampled(it, 0.3), Cause::CoarseTime),
        (0.02, |it| sampled(it, 0.05), Cause::CacheModel),
        (0.6, |it| sampled(it, 0.3), Cause::CacheModel),
    ];
    for (error, change, expected) in cases {
        assert_eq!(cause(at(Level::Dram, 1.2, error), change), Some(expected));
    }
    let many = cause(row(200.0, [0.0; 4]), |it| it.threads = Some(8));
    assert_eq!(many, Some(Cause::UnprobedThreads));
}

#[test]
fn every_report_names_the_cause_and_none_gives_advice() {
    let (all, good) = (Selection::default(), fixture("regions"));
    for level in Level::ALL {
        let profile = with_region(at(level, 1.78, 0.65));
        let diffs = [Diff::new(&good, &profile), Diff::new(&profile, &good)];
        let reports = [
            report::terminal(&profile, &PLAIN),
            crate::screen(&profile),
            report::explain(&profile, "kernel", &PLAIN).unwrap(),
            report::markdown(&profile, &all),
            report::html(&profile, &all).unwrap(),
            texts(&Chart::of(&profile, &all).svg()).join(" "),
            diffs[0].terminal(&all, &PLAIN),
            texts(&diffs[1].chart(&all).svg()).join(" "),
        ];
        for text in &reports {
            let roof = level.name();
            assert_contains(
                text,
                &format!("kernel: above the {roof} roof. Most likely the real caches"),
            );
        }
        let json = report::json(&serde_json::to_string(&profile).unwrap(), &profile, None).unwrap();
        let csv = String::from_utf8(report::csv(&profile, &all).unwrap()).unwrap();
        for text in [json, csv, gate(&profile, 1.0).1] {
            assert_contains(&text, Cause::CacheModel.explanation());
        }
        assert_eq!(
            Analyser::new(&profile).analyse(&profile.regions[0]).advice,
            []
        );
    }
}

#[test]
fn each_exceeded_roof_has_its_own_cause() {
    let mut fast = row(60.0, [1.0, 178.0, 178.0, 1.0]);
    for level in [Level::L2, Level::L3] {
        fast.traffic_mut(level).set_source(Source::Simulated);
    }
    let text = report::terminal(&with_region(fast), &PLAIN);
    assert_contains(
        &text,
        "above the L2 and L3 roofs. Most likely the real caches",
    );
    assert_contains(
        &text,
        "above the compute roof. Most likely the roof was measured under load",
    );
}

#[test]
fn a_gate_does_not_pass_on_a_share_that_cannot_be_right() {
    let outcome = |row, min_roof| gate(&with_region(row), min_roof).0;
    assert_eq!(outcome(at(Level::L2, 1.78, 0.02), 50.0), Outcome::Unknown);
    // The error bar reaches down to 62%.
    assert_eq!(outcome(at(Level::L2, 1.78, 0.65), 80.0), Outcome::Unknown);
    assert_eq!(outcome(at(Level::L2, 1.78, 0.65), 50.0), Outcome::Passed);
    // Here it is the roof that is wrong.
    assert_eq!(outcome(row(55.0, [1.0; 4]), 80.0), Outcome::Passed);
}
