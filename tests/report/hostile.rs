//! Whatever a file holds, it is refused or reported: no panic, no NaN and no live escape code.

use proptest::prelude::*;
use proptest::sample::{Index, select};
use proptest::test_runner::RngSeed;
use rprof::compare::Gates;
use rprof::model::time_warnings;
use rprof::profile::Profile;
use rprof::report::{self, Chart, Diff, Selection, Style, terminal};
use serde_json::{Value, json};

use crate::{fixture, screen};

fn leaves<'a>(value: &'a mut Value, found: &mut Vec<&'a mut Value>) {
    match value {
        Value::Array(items) => items.iter_mut().for_each(|item| leaves(item, found)),
        Value::Object(fields) => fields.values_mut().for_each(|field| leaves(field, found)),
        leaf => found.push(leaf),
    }
}

/// A value of the same type, so that the profile stays readable.
fn extreme_like(value: &Value, choice: Index) -> Value {
    let reals = [
        0.0,
        -0.0,
        -1.0,
        5e-324,
        1e-300,
        1e-12,
        0.999,
        1.0,
        1e12,
        1e300,
        f64::MAX,
        f64::MIN,
    ];
    let texts = [
        "",
        " ",
        "\x1b[31m\r\n\0",
        "\u{9b}2J\u{202e}",
        "\u{301}",
        "漢字漢字漢字漢字漢字漢字漢字",
        "L1",
        "f32",
    ];
    match value {
        Value::Number(number) if number.is_f64() => json!(choice.get(&reals)),
        Value::Number(number) if number.as_u64() > Some(u32::MAX.into()) => {
            json!(choice.get(&[0, 1, u64::MAX]))
        }
        Value::Number(_) => json!(choice.get(&[0, 1, 3, i32::MAX])),
        Value::String(_) => json!(choice.get(&texts)),
        Value::Bool(flag) => json!(!flag),
        other => other.clone(),
    }
}

fn other_reports(old: &Profile, new: &Profile, style: &Style) -> String {
    let (selection, diff) = (Selection::default(), Diff::new(old, new));
    let pictures = [
        Chart::of(new, &selection).svg(),
        diff.chart(&selection).svg(),
    ];
    for picture in &pictures {
        resvg::usvg::roxmltree::Document::parse(picture).unwrap();
    }
    report::html(new, &selection).unwrap();
    report::csv(new, &selection).unwrap();
    diff.json().unwrap();
    diff.html(&selection).unwrap();
    let (baseline, limit) = (Some(old), Some(5.0));
    let gates = Gates {
        baseline,
        max_flops_growth: limit,
        max_bytes_growth: limit,
        min_roof: limit,
        names: &[],
    };
    let whole = Profile {
        exit_code: Some(0),
        partial: false,
        ..new.clone()
    };
    let check = report::check(&gates.check(&whole), &whole, style);
    pictures.concat()
        + &report::markdown(new, &selection)
        + &diff.terminal(&selection, style)
        + &check
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 400,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn extreme_values_give_a_clean_report(
        name in select(&["regions", "awkward", "functions"][..]),
        changes in prop::collection::vec(any::<(Index, Index)>(), 1..150),
        width in select(&[0, 41, 80, 200, usize::MAX][..]),
        unicode: bool,
        every_format in prop::bool::weighted(0.15),
    ) {
        let mut json = serde_json::to_value(fixture(name)).unwrap();
        let mut places = Vec::new();
        leaves(&mut json, &mut places);
        for (place, choice) in changes {
            let place = place.get_mut(&mut places);
            **place = extreme_like(place, choice);
        }
        let mut profile: Profile = serde_json::from_value(json.clone()).unwrap();
        profile.warnings.extend(time_warnings(&profile));

        let style = Style { width, colour: false, unicode };
        let mut report = terminal(&profile, &style);
        let screen = screen(&profile);
        prop_assert!(screen.lines().count() <= 45, "{screen}");
        report += &screen;
        report += &report::summary(&profile, &Selection::default(), Default::default(), &style);
        if every_format {
            report += &other_reports(&fixture(name), &profile, &style);
        }
        prop_assert!(!report.contains("NaN") && !report.contains("inf"), "{report}");
        let is_live = |c: char| c != '\n' && c.is_control() || c == '\u{202e}';
        prop_assert!(!report.contains(is_live), "{report:?}");

        let analysed = report::json(&json.to_string(), &profile, None).unwrap();
        let json: Value = serde_json::from_str(&analysed).unwrap();
        let is_sound = |rate: &Value| rate.is_null() || rate.as_f64().is_some_and(|rate| rate >= 0.0);
        prop_assert!(is_sound(&json["total"]["gflops"]) && is_sound(&json["total"]["roof_share"]));
    }
}
