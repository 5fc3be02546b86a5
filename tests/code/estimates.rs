//! Programs that mislead sampling, of cache sets and of clocks.

use libtest_mimic::Trial;
use rprof::profile::{Level, Row};

use crate::named;
use crate::support::{Case, trial};

/// Every access misses, since a column has 8,192 lines and the test machine's L3 has room for about 2,200.
const COLUMN_BYTES: f64 = 300.0 * 8192.0 * 64.0;

pub fn trials() -> Vec<Trial> {
    vec![
        trial(
            "a_column_walk_is_measured_whichever_set_it_is_in",
            true,
            column_walk,
        ),
        trial(
            "strides_in_other_code_are_within_their_error",
            true,
            strides,
        ),
        trial(
            "cpu_time_and_threads_follow_work_that_takes_turns",
            true,
            turns,
        ),
    ]
}

fn column_walk(case: &Case) {
    let program = case.compile("tests/code/programs/column.c", &[]);
    for column in ["0", "168"] {
        let profile = case
            .finish(case.rprof_run(&["--twice"], &program).arg(column))
            .whole()
            .profile;
        for level in [Level::L2, Level::L3, Level::Dram] {
            let ratio =
                named(&profile.functions, "walk").bytes_at(level).unwrap() as f64 / COLUMN_BYTES;
            assert!(
                (ratio - 1.0).abs() < 0.03,
                "column {column}, {level:?}: {ratio}"
            );
        }
    }
}

fn dram_range(row: &Row) -> (f64, f64) {
    let (bytes, error) = (
        row.bytes_at(Level::Dram).unwrap() as f64,
        row.traffic(Level::Dram).error().unwrap(),
    );
    (bytes * (1.0 - error), bytes * (1.0 + error))
}

fn strides(case: &Case) {
    let program = case.compile("tests/code/programs/strides.c", &[]);
    let mut command = case.rprof_run(&["--twice"], program);
    // A gap in the trace would widen the bars by a share that depends on the machine's load.
    let run = case.finish(command.env("RPROF_TRACE_GAPS", "off")).whole();
    let compulsory = 4.0 * 24.0 * 2048.0 * 2048.0;
    let panel = |width: f64| 10.0 * 8191.0 * 8.0 * width;
    for (name, truth, must_be_tight) in [
        ("unsampled column", COLUMN_BYTES, false),
        ("sampled column", COLUMN_BYTES, true),
        ("indexed column", COLUMN_BYTES, false),
        ("unsampled panel", panel(32.0), false),
        ("sampled panel", panel(32.0), true),
        ("panel from a sampled line", panel(32.0), false),
        ("wide panel", panel(192.0), true),
        ("edges", panel(512.0), false),
        ("overlap", panel(64.0) / 10.0, true),
        ("cleared panel", panel(32.0) / 10.0, false),
        ("filled panel", 2.0 * panel(32.0) / 10.0, false),
        ("short rows", 21.0 * 8192.0 * 192.0, true),
        ("transpose", compulsory, false),
    ] {
        let (low, high) = dram_range(run.region(name));
        assert!(
            low <= truth && truth <= high,
            "{name}: {low} to {high}, not {truth}"
        );
        assert!(!must_be_tight || high < 1.5 * truth, "{name}: up to {high}");
    }
    let dram = |name| run.region(name).bytes_at(Level::Dram).unwrap() as f64;
    assert!(dram("transpose") > 0.9 * compulsory);
    assert!((0.9..1.1).contains(&(dram("edges") / panel(512.0))));
}

/// CPU times are compared with the program's own readings in the same run.
fn turns(case: &Case) {
    let run = case
        .finish(&mut case.rprof_run(
            &["--no-cache-model"],
            case.compile("tests/code/programs/turns.c", &[]),
        ))
        .whole();
    let own: Vec<f64> = run
        .stdout
        .split(' ')
        .map(|number| number.parse().unwrap())
        .collect();
    let [work, total] =
        [run.region("work"), &run.profile.total].map(|row| row.cpu_seconds.unwrap());
    assert!(work > 0.8 * own[0], "{work} of {}", own[0]);
    assert!(
        (0.5 * own[1]..1.1 * own[1]).contains(&total),
        "{total} of {}",
        own[1]
    );
    assert_eq!(named(&run.profile.functions, "chain").threads, Some(1));
}
