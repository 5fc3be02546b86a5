//! Simulated traffic, on the test machine's caches of 32 KiB, 512 KiB and 8 MiB.

use libtest_mimic::Trial;
use rprof::profile::{Level, Row, Source};

use crate::assert_within;
use crate::support::{Case, Profiled, trial};

/// 32 MB an array.
const LARGE: u64 = 4_000_000;

pub fn trials() -> Vec<Trial> {
    let mut trials = crate::trials![
        no_cache_model_gives_null_beyond_l1,
        small_cold_arrays_are_fetched_each_time,
        two_sets_that_alone_overflow_miss,
        lines_passed_between_cores_are_traffic_and_are_named,
        one_run_reaches_code_that_runs_in_bursts_or_late,
        one_run_has_the_l2_traffic_of_code_that_makes_few_accesses,
        an_unrolled_stream_has_a_narrow_error,
        a_sleeping_thread_has_evicted_what_it_did_before,
    ];
    for (kernel, bytes) in [("triad", 32.0), ("streaming", 24.0), ("update", 16.0)] {
        let name = format!("traffic::{kernel}_moves_{bytes}_bytes_an_element");
        trials.push(trial(&format!("{name}_under_twice"), true, move |case| {
            let (row, elements) = sweep(case, &["--twice"], kernel, [2 * LARGE, 5, 0]);
            assert_within(0.05, bytes_at(&row, Level::Dram) / elements, bytes);
        }));
        trials.push(trial(&format!("{name}_in_one_run"), true, move |case| {
            let (row, elements) = sweep(case, &[], kernel, [LARGE, 40, 500_000]);
            assert_within(0.1, bytes_at(&row, Level::Dram) / elements, bytes);
            assert_eq!(
                row.traffic(Level::Dram).source().cloned().unwrap(),
                Source::Simulated
            );
        }));
    }
    for (level, elements) in [(Level::L1, 512), (Level::L2, 8192), (Level::L3, 131_072)] {
        let name = format!(
            "traffic::a_triad_that_fits_{}_goes_no_further",
            level.name()
        );
        trials.push(trial(&name, true, move |case| {
            check_fit(case, level, elements)
        }));
    }
    trials
}

/// Returns the region, and the elements that it swept in all.
fn sweep(case: &Case, options: &[&str], kernel: &str, arguments: [u64; 3]) -> (Row, f64) {
    let mut command = case.rprof_run(options, case.program("streams.c", &[]));
    command
        .arg(kernel)
        .args(arguments.map(|number| number.to_string()));
    let run = case.finish(&mut command).whole();
    let sweeps: f64 = run.stdout.trim().parse().unwrap();
    (run.region("sweep").clone(), sweeps * arguments[0] as f64)
}

fn bytes_at(row: &Row, level: Level) -> f64 {
    row.bytes_at(level).unwrap_or_else(|| panic!("{row:?}")) as f64
}

fn check_fit(case: &Case, fits: Level, elements: u64) {
    let (row, swept) = sweep(
        case,
        &["--twice"],
        "triad",
        [elements, 40_000_000 / elements, 0],
    );
    for level in [Level::L2, Level::L3, Level::Dram] {
        let each = bytes_at(&row, level) / swept;
        if level <= fits {
            assert_within(0.05, each, 32.0);
        } else {
            assert!(each < 0.32, "{each} bytes an element at {level:?}");
        }
    }
}

/// Traces all of one scene of `misleading.c`.
fn misleading(case: &Case, scene: &str) -> Profiled {
    let mut command = case.rprof_run(&["--twice"], case.program("misleading.c", &["-no-pie"]));
    case.finish(command.arg(scene).env("RPROF_TRACE_GAPS", "off"))
        .whole()
}

fn small_cold_arrays_are_fetched_each_time(case: &Case) {
    let run = misleading(case, "cold");
    for elements in [420, 680, 1500, 20_000] {
        for level in [Level::L2, Level::L3, Level::Dram] {
            let bytes = bytes_at(run.region(&elements.to_string()), level);
            assert_within(0.1, bytes, 12.0 * 32.0 * f64::from(elements));
        }
    }
    assert!(run.region("20000").traffic(Level::Dram).error().unwrap() < 0.15);
}

fn two_sets_that_alone_overflow_miss(case: &Case) {
    // Two sets of nine lines miss, and one more for the stack.
    let bytes = bytes_at(misleading(case, "edge").region("edge"), Level::L2);
    assert_within(0.1, bytes, 10_000.0 * 3.0 * 9.0 * 64.0);
}

fn lines_passed_between_cores_are_traffic_and_are_named(case: &Case) {
    let run = misleading(case, "passed");
    let (row, array) = (run.region("passed"), f64::from(64 << 10));
    // In each of 24 turns the array is fetched and written back once.
    assert_within(0.1, bytes_at(row, Level::L3), 24.0 * 2.0 * array);
    let memory = row.detail.as_ref().unwrap().parts[0]
        .memory
        .as_ref()
        .unwrap();
    assert_within(
        0.1,
        memory.levels["L3"].from_other_cores as f64,
        23.0 * array,
    );
}

fn one_run_reaches_code_that_runs_in_bursts_or_late(case: &Case) {
    let mut command = case.rprof_run(&[], case.program("misleading.c", &[]));
    let profile = case.finish(command.arg("bursts")).whole().profile;
    for name in ["in_bursts", "comes_late"] {
        let row = profile.functions.iter().find(|it| it.name == name).unwrap();
        assert_within(0.1, bytes_at(row, Level::L3), 100.0 * f64::from(24 << 20));
    }
}

fn one_run_has_the_l2_traffic_of_code_that_makes_few_accesses(case: &Case) {
    let mut command = case.rprof_run(&[], case.program("misleading.c", &[]));
    let functions = case.finish(command.arg("slow")).whole().profile.functions;
    let row = functions.iter().find(|it| it.name == "slow_walk").unwrap();
    assert_within(0.1, bytes_at(row, Level::L2), f64::from(24 << 20));
}

fn an_unrolled_stream_has_a_narrow_error(case: &Case) {
    for row in &misleading(case, "unrolled").profile.regions {
        assert_within(0.02, bytes_at(row, Level::Dram), f64::from(24 << 20));
        assert!(
            row.traffic(Level::Dram).error().unwrap() < 0.1,
            "{:?}",
            row.bytes
        );
    }
}

fn a_sleeping_thread_has_evicted_what_it_did_before(case: &Case) {
    let run = misleading(case, "evicted");
    assert_within(
        0.03,
        bytes_at(run.region("evicted"), Level::Dram),
        f64::from(12 * (4 << 20)),
    );
}

fn no_cache_model_gives_null_beyond_l1(case: &Case) {
    let run = case.scene(&["--no-cache-model"], "one_task");
    let measured = Level::ALL.map(|level| run.region("task").traffic(level).value().is_some());
    assert_eq!(measured, [true, false, false, false]);
    run.assert_warns("traffic-not-measured", "--no-cache-model");
}
