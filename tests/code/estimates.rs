//! Programs that mislead sampling, of cache sets and of clocks.

use libtest_mimic::Trial;
use rprof::profile::Level;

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
            "strides_in_other_code_have_their_known_traffic",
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

fn strides(case: &Case) {
    let program = case.compile("tests/code/programs/strides.c", &[]);
    let mut command = case.rprof_run(&["--twice"], program);
    // The short regions could fall into a gap in the trace.
    let run = case.finish(command.env("RPROF_TRACE_GAPS", "off")).whole();
    let panel = |width: f64| 10.0 * 8191.0 * 8.0 * width;
    let known = [
        ("column 0", COLUMN_BYTES),
        ("column 168", COLUMN_BYTES),
        ("indexed column", COLUMN_BYTES),
        ("panel 0", panel(32.0)),
        ("panel 160", panel(32.0)),
        ("panel 168", panel(32.0)),
        ("wide panel", panel(192.0)),
        ("edges", panel(512.0)),
        ("overlap", panel(64.0) / 10.0),
        ("cleared panel", panel(32.0) / 10.0),
        ("filled panel", 2.0 * panel(32.0) / 10.0),
        ("short rows", 21.0 * 8192.0 * 192.0),
    ];
    let ratio = |name, level, truth: f64| run.region(name).bytes_at(level).unwrap() as f64 / truth;
    let at_each_level = |(name, truth)| {
        [Level::L2, Level::L3, Level::Dram].map(|level| (name, level, ratio(name, level, truth)))
    };
    let mut ratios: Vec<_> = known.into_iter().flat_map(at_each_level).collect();
    // A tile's rows evict each other from the nearer caches, but L3 holds them.
    let compulsory = 4.0 * 24.0 * 2048.0 * 2048.0;
    ratios.push((
        "transpose",
        Level::Dram,
        ratio("transpose", Level::Dram, compulsory),
    ));
    ratios.retain(|it| (it.2 - 1.0).abs() > 0.1);
    assert!(ratios.is_empty(), "{ratios:?}");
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
