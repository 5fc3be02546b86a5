//! The default report, which fits one screen.

use rprof::profile::{Profile, Row, Warning};
use rprof::report::{self, Selection, Surroundings};
use unicode_width::UnicodeWidthStr;

use crate::{
    APPLICATIONS, PLAIN, application, assert_contains, fixture, row, screen, streaming_row,
};

#[track_caller]
fn assert_fits(text: &str) {
    assert!(text.lines().count() <= 45, "{text}");
    assert_eq!(text.lines().find(|line| line.width() > 100), None);
}

#[test]
fn snapshots() {
    for name in APPLICATIONS {
        let text = screen(&application(name));
        assert_fits(&text);
        insta::assert_snapshot!(name, text);
    }
}

#[test]
fn the_worst_program_still_fits() {
    let long = |index: usize| format!("{index} {}", "many words ".repeat(300));
    let region = |index| Row {
        name: long(index),
        ..row(1.0, [11.0 * (1 + index % 9) as f64; 4])
    };
    let profile = Profile {
        command: vec![long(0)],
        exit_code: Some(139),
        partial: true,
        regions: (0..5000).map(region).collect(),
        warnings: (0..50)
            .map(|it| Warning::new(&it.to_string(), long(it)))
            .collect(),
        ..fixture("regions")
    };
    let text = screen(&profile);
    assert_fits(&text);
    for part in [
        "failed: exit status 139",
        "partial:",
        "of 5000 regions",
        "more warnings",
    ] {
        assert_contains(&text, part);
    }
}

#[test]
fn a_region_has_its_share_of_the_run_its_work_and_its_traffic() {
    let text = screen(&fixture("regions"));
    assert_contains(
        &text,
        "triad 360 ms 18% 0.400 6.40 0.0625 DRAM 1.11 DRAM bandwidth 81%",
    );
}

#[test]
fn the_speed_is_set_against_what_the_roof_allows_this_code() {
    let said = |total| {
        screen(&Profile {
            total,
            regions: Vec::new(),
            ..fixture("regions")
        })
    };
    assert_contains(
        &said(streaming_row()),
        "ran for 1.00 s on 1 thread and reached 1.00 GFLOP/s, 50% of the 2.0 GFLOP/s that DRAM bandwidth allows",
    );
    assert_contains(&said(row(0.0, [1.0; 4])), "did no floating-point work.");
    let above = said(row(1.0, [44.0; 4]));
    assert_contains(&above, "reached 1.00 GFLOP/s. Next step");
    assert_contains(&above, "above the DRAM roof");
}

#[test]
fn a_kind_of_warning_comes_once_and_a_harmless_one_only_in_full() {
    let warnings = [
        ("marker-cost", "First."),
        ("marker-cost", "Second."),
        ("roofs-not-cached", "Harmless."),
        ("uncounted", "Grave."),
    ];
    let profile = Profile {
        warnings: warnings.map(|it| Warning::new(it.0, it.1)).into(),
        ..fixture("regions")
    };
    assert_contains(
        &screen(&profile),
        "warning: Grave. warning: First. `rprof report rprof.json --full`",
    );
    let full = Selection {
        full: true,
        ..Selection::default()
    };
    let full = report::summary(&profile, &full, Surroundings::default(), &PLAIN);
    for (_, message) in warnings {
        assert_contains(&full, message);
    }
}

#[test]
fn no_label_hides_a_roof() {
    let is_line = |c: &char| ('\u{2801}'..='\u{28ff}').contains(c);
    let roofs = |profile: &Profile| screen(profile).chars().filter(is_line).collect::<String>();
    let named = |name: &str| {
        let mut profile = fixture("regions");
        for (index, row) in profile.regions.iter_mut().enumerate() {
            row.name = format!("{name}{index}");
        }
        profile
    };
    assert!(!roofs(&named("a")).is_empty());
    assert_eq!(roofs(&named("a")), roofs(&named("a_rather_long_name")));
}
