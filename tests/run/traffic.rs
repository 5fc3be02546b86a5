//! Simulated traffic, on the test machine's caches of 32 KiB, 512 KiB and 8 MiB.

use libtest_mimic::Trial;
use rprof::profile::{Level, Row, Source};

use crate::assert_within;
use crate::support::{Case, trial};

/// 32 MB an array.
const LARGE: u64 = 4_000_000;

pub fn trials() -> Vec<Trial> {
    let mut trials = crate::trials![no_cache_model_gives_null_beyond_l1];
    for (kernel, bytes) in [("triad", 32.0), ("streaming", 24.0), ("update", 16.0)] {
        let name = format!("traffic::{kernel}_moves_{bytes}_bytes_an_element");
        trials.push(trial(&format!("{name}_under_twice"), true, move |case| {
            let (row, elements) = sweep(case, &["--twice"], kernel, [LARGE, 10, 0]);
            assert_within(0.05, bytes_at(&row, Level::Dram) / elements, bytes);
        }));
        trials.push(trial(&format!("{name}_in_one_run"), true, move |case| {
            let (row, elements) = sweep(case, &[], kernel, [LARGE, 40, 500_000]);
            assert_within(0.1, bytes_at(&row, Level::Dram) / elements, bytes);
            assert_eq!(row.source["DRAM"], Source::Simulated);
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

fn no_cache_model_gives_null_beyond_l1(case: &Case) {
    let run = case.scene(&["--no-cache-model"], "one_task");
    let measured = Level::ALL.map(|level| run.region("task").bytes[level.name()].is_some());
    assert_eq!(measured, [true, false, false, false]);
    run.assert_warns("traffic-not-measured", "--no-cache-model");
}
