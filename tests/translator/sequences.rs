//! Random instruction sequences leave the same registers, flags and memory, native or translated.

use std::path::PathBuf;
use std::{env, fs};

use libtest_mimic::Trial;

use crate::generator::program;
use crate::runs::{Mode, compile, natively, tallied_flops};
use crate::support::{Case, cpu_has, trial};

const SEQUENCES: usize = 150;
const SIGNALS: &str = "1000";

pub fn trials() -> Vec<Trial> {
    let can_run = cpu_has("avx2") && cpu_has("fma");
    let seed = env::var("RPROF_TEST_SEED").map_or(1, |seed| seed.parse().unwrap());
    vec![
        trial("sequences::undisturbed", can_run, move |case| {
            undisturbed(case, seed)
        }),
        trial("sequences::under_a_fast_timer", can_run, move |case| {
            under_a_fast_timer(case, seed + 1)
        }),
    ]
}

fn build(case: &Case, seed: u64) -> PathBuf {
    let source = case.directory.join("generated.s");
    fs::write(
        &source,
        program(seed, SEQUENCES, cpu_has("avx512vl") && cpu_has("avx512bw")),
    )
    .unwrap();
    // Registers come to hold addresses, which must be the same in every run.
    compile(case, "sequences.c", &["-no-pie", source.to_str().unwrap()])
}

fn undisturbed(case: &Case, seed: u64) {
    let program = build(case, seed);
    natively(case, &program, &[]);
    let native = hashes(case);
    assert_eq!(native.lines().count(), SEQUENCES);
    let flops = tallied_flops(case);
    for mode in Mode::ALL {
        let run = mode.profile(case, &program, &[]);
        assert_eq!(hashes(case), native, "{mode:?}");
        assert_eq!(run.profile.total.flops.value(), Some(flops), "{mode:?}");
    }
}

fn under_a_fast_timer(case: &Case, seed: u64) {
    let program = build(case, seed);
    natively(case, &program, &[]);
    let native = hashes(case);
    for mode in Mode::ALL {
        let run = mode.profile(case, &program, &[SIGNALS]);
        assert_eq!(hashes(case), native, "{mode:?}");
        assert_eq!(
            run.profile.total.flops.value(),
            Some(tallied_flops(case)),
            "{mode:?}"
        );
    }
}

fn hashes(case: &Case) -> String {
    fs::read_to_string(case.directory.join("hashes")).unwrap()
}
