use rprof::model::{Bound, Knowledge, Roof, Verdict, judge, time_warnings};
use rprof::profile::{Level, Row};

use crate::{assert_contains, fixture, row, streaming_row};

fn verdict(row: &Row) -> Verdict {
    judge(row, &fixture("regions").machine)
}

fn bound(row: &Row) -> Option<&'static str> {
    verdict(row).bound().map(Bound::name)
}

#[track_caller]
fn assert_binds(row: &Row, roof: &str, share: f64) {
    assert_eq!(bound(row), Some(roof));
    let found = verdict(row).binding.unwrap().share.value;
    assert!((found - share).abs() < 1e-6, "share {found}, not {share}");
}

#[test]
fn the_roof_that_is_nearest_binds() {
    assert_binds(&row(24.5, [10.0, 1.0, 1.0, 1.0]), "compute", 0.5);
    assert_binds(&row(1.0, [89.0, 1.0, 1.0, 1.0]), "L1", 0.5);
    assert_binds(&row(1.0, [50.0, 44.5, 1.0, 1.0]), "L2", 0.5);
    assert_binds(&row(1.0, [31.0, 31.0, 31.0, 1.0]), "L3", 0.5);
    assert_binds(&streaming_row(), "DRAM", 0.5);
}

#[test]
fn a_row_is_judged_against_the_roofs_for_its_threads() {
    assert_binds(
        &Row {
            threads: Some(2),
            ..streaming_row()
        },
        "DRAM",
        11.0 / 40.0,
    );
    let uncounted = Row {
        threads: None,
        cpu_seconds: Some(1.9),
        ..streaming_row()
    };
    assert_binds(&uncounted, "DRAM", 11.0 / 40.0);
}

#[test]
fn the_times_of_each_precision_add_and_x87_takes_the_f64_roof() {
    let mut mixed = row(34.3, [0.0; 4]);
    let flops = [
        ("f64", 4_900_000_000),
        ("x87", 9_800_000_000),
        ("f32", 19_600_000_000),
    ];
    mixed.flops_by_precision = flops
        .map(|(precision, flops)| (precision.into(), flops))
        .into();
    assert_binds(&mixed, "compute", 0.1 + 0.2 + 0.2);
}

#[test]
fn a_precision_with_no_roof_gives_no_bound_unless_it_is_a_stray() {
    let mut half = streaming_row();
    half.flops_by_precision.insert("f16".into(), 1_000);
    assert_eq!(bound(&half), Some("DRAM"));
    half.flops_by_precision.remove("f64");
    assert_eq!(bound(&half), None);
}

#[test]
fn traffic_that_is_only_an_upper_bound_never_binds() {
    let mut bursty = streaming_row();
    bursty.traffic_mut(Level::Dram).set_error(1.0);
    assert_eq!(bound(&bursty), None);
    assert_eq!(
        verdict(&bursty).binding.unwrap().rivals,
        [Roof::Bandwidth(Level::Dram)]
    );
    assert_eq!(verdict(&bursty).level, Some(Level::L3));
}

#[test]
fn an_upper_bound_too_low_to_matter_leaves_no_doubt() {
    let mut cached = row(24.5, [10.0, 1.0, 1.0, 0.1]);
    cached.traffic_mut(Level::Dram).set_error(5.0);
    assert_binds(&cached, "compute", 0.5);
    assert_eq!(verdict(&cached).binding.unwrap().rivals, []);
}

#[test]
fn overlapping_error_bars_give_a_best_guess_and_a_rival() {
    let mut close = row(22.0, [11.0; 4]);
    close.traffic_mut(Level::Dram).set_error(0.4);
    assert_eq!(bound(&close), Some("DRAM"));
    assert_eq!(verdict(&close).binding.unwrap().rivals, [Roof::Compute]);
}

#[test]
fn without_deeper_traffic_only_a_row_at_a_roof_has_a_bound() {
    let counted_only = |mut row: Row| {
        row.bytes.retain(|level, _| *level == Level::L1);
        bound(&row)
    };
    assert_eq!(counted_only(streaming_row()), None);
    assert_eq!(counted_only(row(45.0, [11.0; 4])), Some("compute"));
    // So few bytes could not bind even if each of them missed.
    assert_eq!(counted_only(row(5.0, [1e-6; 4])), Some("compute"));
}

#[test]
fn a_machine_without_an_l3_leaves_no_doubt_about_it() {
    let mut row = streaming_row();
    row.bytes.remove(&Level::L3);
    assert_binds(&row, "DRAM", 0.5);
}

#[test]
fn intensity_is_at_the_deepest_level_with_real_traffic() {
    let cached = verdict(&row(40.0, [20.0, 4.0, 0.001, 0.001]));
    assert_eq!(cached.level, Some(Level::L2));
    assert_eq!(cached.intensity.unwrap().value, 10.0);
}

#[test]
fn a_time_that_is_only_an_upper_bound_gives_a_least_rate() {
    let mut vague = streaming_row();
    vague.seconds.set_error(3.0);
    assert_eq!(
        verdict(&vague).gflops.unwrap().knowledge(),
        Knowledge::Above(0.25)
    );
}

#[test]
fn a_distorted_or_missing_time_gives_no_rate_or_bound() {
    let distorted = Row {
        distorted: true,
        system_seconds: Some(0.9),
        ..streaming_row()
    };
    let timed = |seconds: Option<f64>| Row {
        seconds: seconds.into(),
        ..streaming_row()
    };
    for row in [distorted, timed(None), timed(Some(0.0)), timed(Some(-1.0))] {
        let verdict = verdict(&row);
        assert_eq!(
            (verdict.gflops, verdict.gbytes_per_s, verdict.bound()),
            (None, None, None)
        );
        assert!(verdict.intensity.is_some());
    }
}

#[test]
fn time_spent_mostly_elsewhere_is_named_if_there_is_enough_to_tell() {
    let spent = |seconds, cpu, system| {
        let (seconds, cpu_seconds, system_seconds) = (Some(seconds), Some(cpu), Some(system));
        bound(&Row {
            seconds: seconds.into(),
            cpu_seconds,
            system_seconds,
            ..streaming_row()
        })
    };
    assert_eq!(spent(1.0, 1.0, 0.6), Some("kernel"));
    assert_eq!(spent(1.0, 0.4, 0.3), Some("waiting"));
    assert_eq!(spent(1.0, 0.6, 0.2), Some("DRAM"));
    assert_eq!(spent(0.01, 0.01, 0.01), Some("DRAM"));
    assert_eq!(spent(0.01, 0.0, 0.0), Some("DRAM"));
}

#[test]
fn costly_markers_and_kernel_time_get_one_warning_each() {
    let region = |name: &str, markers, cpu, system| Row {
        name: name.into(),
        marker_seconds: Some(markers),
        cpu_seconds: Some(cpu),
        system_seconds: Some(system),
        ..streaming_row()
    };
    let mut profile = fixture("regions");
    profile.regions = vec![
        region("fine", 0.04, 1.0, 0.19),
        region("one tick", 0.0, 0.01, 0.01),
    ];
    assert_eq!(time_warnings(&profile), []);

    profile.regions.push(region("faults", 0.0, 1.0, 0.25));
    profile
        .regions
        .extend(vec![region("tiny", 0.06, 1.0, 0.0); 1000]);
    let [markers, kernel] = &time_warnings(&profile)[..] else {
        panic!("not two warnings")
    };
    assert_eq!(
        (&*markers.kind, &*kernel.kind),
        ("marker-cost", "kernel-time")
    );
    assert_contains(&markers.message, "\"tiny\" (6%) and 995 more");
    assert_contains(&kernel.message, "of \"faults\" (25%).");
}
