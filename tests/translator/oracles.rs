//! Checks figures against independent sources: Valgrind, and a simulation of every cache set.

use std::fs;

use libtest_mimic::Trial;
use rprof::profile::Level;

use crate::runs::{Mode, compile, natively};
use crate::support::{Case, succeeds, trial};

const PATTERNS: [&str; 7] = [
    "triad-l1",
    "triad-dram",
    "stencil",
    "spmv",
    "matmul",
    "blocked",
    "backwards",
];
const TOLERANCE: f64 = 0.03;
/// The traffic of an idle run is taken off, and it varies by less than this.
const START_UP_NOISE_BYTES: f64 = 250e3;

pub fn trials() -> Vec<Trial> {
    let cache_model = |pattern| {
        trial(&format!("cache_model::{pattern}"), true, move |case| {
            matches_full_simulation(case, pattern)
        })
    };
    let mut trials = Vec::from(PATTERNS.map(cache_model));
    trials.push(trial(
        "valgrind",
        succeeds(&["valgrind", "--version"]),
        matches_valgrind,
    ));
    trials
}

fn matches_full_simulation(case: &Case, pattern: &str) {
    let simulated = natively(
        case,
        compile(case, "patterns.c", &["-DSIMULATE"]),
        &[pattern],
    );
    let expected: Vec<f64> = simulated
        .lines()
        .map(|line| line.parse().unwrap())
        .collect();
    let program = compile(case, "patterns.c", &["-O3"]);
    let idle = Mode::Traced
        .profile(case, &program, &["nothing"])
        .profile
        .total;
    for mode in [Mode::Traced, Mode::TracedWithoutFastPaths] {
        let total = mode.profile(case, &program, &[pattern]).profile.total;
        for (index, level) in [Level::L2, Level::L3, Level::Dram].into_iter().enumerate() {
            let sampled =
                total.bytes_at(level).unwrap() as f64 - idle.bytes_at(level).unwrap() as f64;
            let (expected, error) = (expected[index], sampled - expected[index]);
            println!(
                "{pattern} {mode:?} {level:?}: {sampled} against {expected}, {:+.2}%",
                100.0 * error / expected
            );
            assert!(error.abs() <= (TOLERANCE * expected).max(START_UP_NOISE_BYTES));
        }
    }
}

/// Lackey lists every instruction, load, store and modification, each with its size.
fn matches_valgrind(case: &Case) {
    let program = compile(
        case,
        "freestanding.c",
        &["-O3", "-static", "-nostdlib", "-fno-stack-protector"],
    );
    let options = [
        "--tool=lackey",
        "--trace-mem=yes",
        "--vex-iropt-level=0",
        "--log-file=trace",
    ];
    natively(
        case,
        "valgrind",
        &[&options[..], &[program.to_str().unwrap()]].concat(),
    );
    let (mut instructions, mut loads, mut stores) = (0, 0, 0);
    for line in fs::read_to_string(case.directory.join("trace"))
        .unwrap()
        .lines()
    {
        let bytes = || line.rsplit(',').next().unwrap().parse::<u64>().unwrap();
        match line.split_whitespace().next() {
            Some("I") => instructions += 1,
            Some("L") => loads += bytes(),
            Some("S") => stores += bytes(),
            Some("M") => (loads, stores) = (loads + bytes(), stores + bytes()),
            _ => {}
        }
    }
    for mode in Mode::ALL {
        let total = mode.profile(case, &program, &[]).profile.total;
        let counted = [
            total.instructions.value(),
            total.load_bytes,
            total.store_bytes,
        ];
        assert_eq!(counted, [instructions, loads, stores].map(Some), "{mode:?}");
    }
}
