use rprof::profile::{Profile, Row, Warning};
use rprof::report::{Selection, Style, terminal, terminal_with};
use unicode_width::UnicodeWidthStr;

use crate::{PLAIN, assert_contains, fixture, row, streaming_row};

#[test]
fn snapshots() {
    for name in ["regions", "awkward", "functions"] {
        insta::assert_snapshot!(name, terminal(&fixture(name), &PLAIN));
    }
    let ascii = terminal(
        &fixture("regions"),
        &Style {
            unicode: false,
            ..PLAIN
        },
    );
    assert!(ascii.is_ascii());
    insta::assert_snapshot!("ascii", ascii);
}

#[test]
fn colour_changes_nothing_but_colour() {
    for profile in ["regions", "awkward", "functions"].map(fixture) {
        let coloured = terminal(
            &profile,
            &Style {
                colour: true,
                ..PLAIN
            },
        );
        assert!(coloured.contains('\x1b'));
        assert_eq!(
            anstream::adapter::strip_str(&coloured).to_string(),
            terminal(&profile, &PLAIN)
        );
    }
}

fn with_regions(regions: Vec<Row>) -> Profile {
    Profile {
        regions,
        ..fixture("regions")
    }
}

#[test]
fn names_of_4_kib_stay_within_80_columns_and_keep_both_ends() {
    let fillers = ["x", "漢", "e\u{301}", "👩‍🔬", "❤️", "two words ", "\x1b[2J"];
    let name = |filler: &str| format!("head{}tail", filler.repeat(4096 / filler.len()));
    let regions = fillers.map(|filler| Row {
        name: name(filler),
        ..streaming_row()
    });
    let mut profile = with_regions(regions.into());
    profile.command = fillers.map(name).into();
    let warning = |filler| Warning {
        kind: "open".into(),
        message: name(filler) + " is open",
    };
    profile.warnings = fillers.map(warning).into();

    let report = terminal(&profile, &PLAIN);
    assert_eq!(report.lines().find(|line| line.width() > 80), None);
    let is_name = |line: &&str| line.starts_with("head") && line.ends_with("tail");
    assert_eq!(report.lines().filter(is_name).count(), 2 * fillers.len());
    assert_contains(&report, "is open [open]");
    assert!(report.lines().count() < 200);
}

#[test]
fn thousands_of_regions_give_a_short_report_that_counts_the_rest() {
    let region = |index| Row {
        name: format!("part-{index}"),
        seconds: Some(1.0 + f64::from(index) / 1e4).into(),
        ..streaming_row()
    };
    let mut profile = with_regions((0..5000).map(region).collect());
    let warning = |index| Warning {
        kind: "open".into(),
        message: format!("{index} is open"),
    };
    profile.warnings = (0..5000).map(warning).collect();

    let report = terminal(&profile, &PLAIN);
    assert!(report.lines().count() < 150, "{report}");
    assert_contains(&report, "part-4999");
    assert_contains(
        &report,
        "4960 shorter regions not shown; `rprof report --full --top 5000`",
    );
    assert_contains(&report, "4990 more of the kind [open]");

    let all = terminal_with(
        &profile,
        &Selection {
            top: Some(5000),
            ..Selection::default()
        },
        &PLAIN,
    );
    assert_eq!(
        all.lines()
            .filter(|line| line.starts_with("part-") && !line.contains(':'))
            .count(),
        2 * 5000
    );
}

#[test]
fn a_filter_finds_rows_outside_the_default_95_percent() {
    let selection = Selection {
        filter: Some("READ.c".into()),
        ..Selection::default()
    };
    let report = terminal_with(&fixture("functions"), &selection, &PLAIN);
    assert_contains(&report, "parse read.c:9");
    assert_contains(&report, "matches 1 of 4 functions");
    assert_contains(&report, "matches 0 of 2 loops");
    assert!(!report.contains("spmv_csr"));
}

#[test]
fn a_dot_lies_at_its_intensity_and_rate() {
    let profile = Profile {
        total: row(3.0, [3.0; 4]),
        ..with_regions(Vec::new())
    };
    let report = terminal(&profile, &PLAIN);
    let line_with = |part| report.lines().find(|line| line.contains(part)).unwrap();
    let column = |line: &str, part| line[..line.find(part).unwrap()].width();
    assert!(line_with("●").trim_start().starts_with("3 ┤"), "{report}");
    assert_eq!(
        column(line_with("●"), "●"),
        column(line_with(" 0.3 "), " 1 ") + 1,
        "{report}"
    );
}

#[test]
fn the_age_of_the_roofs_comes_from_the_profile_alone() {
    let aged = |started_at, measured_at| {
        let mut profile = Profile {
            started_at,
            ..fixture("regions")
        };
        profile.machine.measured_at = measured_at;
        terminal(&profile, &PLAIN)
    };
    assert_contains(&aged(Some(100), Some(98)), "measured with this run");
    assert_contains(
        &aged(Some(0), Some(3 * 3600)),
        "measured 3 hours after this run",
    );
    assert_contains(&aged(None, Some(86_400)), "measured on 1970-01-02");
    assert_contains(&aged(None, Some(u64::MAX)), "of unknown age");
}
