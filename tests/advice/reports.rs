//! The analysis as the reports show it, from sound files and from damaged ones.

use std::process::Command;

use libtest_mimic::Trial;
use proptest::prelude::*;
use proptest::test_runner::{RngSeed, TestRunner};
use rprof::report::{self, Style};
use serde_json::Value;

use crate::profiles::{analysis, detail, fixture, pairs, saved};
use crate::support::{Case, RPROF, trial};

pub fn trials() -> impl Iterator<Item = Trial> {
    [
        trial("explain_shows_a_rows_ladder", true, explain),
        trial("json_has_the_advice_in_order", true, json),
        trial("no_detail_from_a_file_causes_a_panic", true, nonsense),
    ]
    .into_iter()
}

const PLAIN: Style = Style {
    width: 80,
    colour: false,
    unicode: true,
};

fn report(name: &str, options: &[&str]) -> (Option<i32>, String) {
    let mut command = Command::new(RPROF);
    command.args(["report", &fixture(name), "--machine", &fixture("machine")]);
    let output = command.args(options).env("COLUMNS", "80").output().unwrap();
    (
        output.status.code(),
        String::from_utf8([output.stdout, output.stderr].concat()).unwrap(),
    )
}

fn explain(_: &Case) {
    let (status, text) = report("power-of-two-rows", &["--explain", "kernel"]);
    assert_eq!(status, Some(0));
    for part in [
        "compute roof",
        "  scalar code",
        "+ conflict",
        "pad-arrays: power-of-two-rows.c:",
        "stride of 4096",
    ] {
        assert!(
            text.replace("\n  of", " of").contains(part),
            "{part}\n{text}"
        );
    }
    assert!(
        text.lines().all(|line| line.chars().count() <= 80),
        "{text}"
    );
    assert_eq!(report("divide", &["--explain", "nothing"]).0, Some(2));
    assert!(
        report("divide", &["--full"])
            .1
            .contains("kernel (avoid-divide): divide.c:")
    );

    let mut profile = saved("divide");
    detail(&mut profile).parts[0].file = Some("\x1b[2J.c".into());
    let texts =
        report::terminal(&profile, &PLAIN) + &report::explain(&profile, "kernel", &PLAIN).unwrap();
    assert!(!texts.contains('\x1b') && texts.contains("[2J.c:"));
}

fn json(_: &Case) {
    let json: Value = serde_json::from_str(&report("columns", &["--format", "json"]).1).unwrap();
    let (last, advice) = json["regions"][0]["advice"]
        .as_array()
        .unwrap()
        .split_last()
        .unwrap();
    assert_eq!(
        [&advice[0]["kind"], &last["kind"]],
        ["unit-stride", "use-more-threads"]
    );
    assert!(
        advice
            .is_sorted_by(|a, b| a["expected_speedup"].as_f64() >= b["expected_speedup"].as_f64())
    );
    assert!(
        advice[0]["message"]
            .as_str()
            .unwrap()
            .contains("24000 bytes")
    );
}

fn nonsense(_: &Case) {
    fn numbers<'a>(value: &'a mut Value, found: &mut Vec<&'a mut Value>) {
        match value {
            Value::Array(items) => items.iter_mut().for_each(|it| numbers(it, found)),
            Value::Object(fields) => fields.values_mut().for_each(|it| numbers(it, found)),
            Value::Number(_) => found.push(value),
            _ => {}
        }
    }
    let profiles: Vec<_> = (["", "zen3/"].into_iter().flat_map(pairs))
        .map(|it| saved(&it.0))
        .collect();
    let odd = prop::sample::select(vec![0, 1, u64::from(u32::MAX), u64::MAX]);
    let changes = (
        prop::sample::select(profiles),
        prop::collection::vec((any::<prop::sample::Index>(), odd), 1..12),
    );
    let config = ProptestConfig {
        rng_seed: RngSeed::Fixed(1),
        cases: 3000,
        failure_persistence: None,
        ..ProptestConfig::default()
    };
    let run = TestRunner::new(config).run(&changes, |(mut profile, changes)| {
        let (mut json, mut found) = (
            serde_json::to_value(&profile.regions[0]).unwrap(),
            Vec::new(),
        );
        numbers(&mut json, &mut found);
        changes
            .iter()
            .for_each(|(index, number)| **index.get_mut(&mut found) = (*number).into());
        if let Ok(row) = serde_json::from_value(json) {
            profile.regions[0] = row;
            let analysis = analysis(&profile);
            prop_assert!(
                analysis
                    .advice
                    .iter()
                    .all(|it| (1.0..=100.0).contains(&it.speedup)),
                "{:?}",
                analysis.advice
            );
            prop_assert!(analysis.ceilings.iter().all(|it| it.rate.is_finite()));
        }
        Ok(())
    });
    run.map_err(|error| error.to_string().chars().take(600).collect::<String>())
        .unwrap();
}
