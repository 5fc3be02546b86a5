//! A program outlives rprof, whenever that is killed.

use std::io::Read;
use std::process::Stdio;
use std::time::{Duration, Instant};

use libtest_mimic::Trial;

use crate::runs::{Mode, compile, supervise};
use crate::support::{Case, trial};

const KILLS: u64 = 20;

pub fn trials() -> Vec<Trial> {
    let test = |name: &str, program, mode| {
        trial(&format!("killed::{name}"), true, move |case| {
            survives(case, program, mode)
        })
    };
    vec![
        test("Counting", "survivor.c", Mode::Counting),
        test("Default", "survivor.c", Mode::Default),
        test("in_a_fault", "faulting.c", Mode::Counting),
    ]
}

fn survives(case: &Case, program: &str, mode: Mode) {
    let program = compile(case, program, &[]);
    for seed in 0..KILLS {
        let mut random = fastrand::Rng::with_seed(seed);
        let output = supervise(
            mode.command(case, &program).stdin(Stdio::piped()),
            |mut rprof| {
                let mut steps = vec![0; random.usize(1..8)];
                rprof
                    .stdout
                    .as_mut()
                    .unwrap()
                    .read_exact(&mut steps)
                    .unwrap();
                // Nothing is waited for here. It only moves the kill to between two steps.
                let moment = Instant::now() + Duration::from_micros(random.u64(..3000));
                while Instant::now() < moment {}
                rprof.kill().unwrap();
                // This closes the program's input, and reads until it has ended too.
                rprof.wait_with_output().unwrap()
            },
        );
        let (stdout, stderr) = (
            String::from_utf8_lossy(&output.stdout),
            String::from_utf8_lossy(&output.stderr),
        );
        assert_eq!(
            stdout.trim_start_matches('.'),
            "right\n",
            "seed {seed}: {stderr}"
        );
    }
}
