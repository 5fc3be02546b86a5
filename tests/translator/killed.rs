//! A program outlives rprof, whenever that is killed.

use std::io::Read;
use std::process::Stdio;
use std::time::{Duration, Instant};

use libtest_mimic::Trial;

use crate::runs::{Mode, compile, supervise};
use crate::support::{Case, trial};

const KILLS: u64 = 20;

pub fn trials() -> Vec<Trial> {
    let test = |mode| {
        trial(&format!("killed::{mode:?}"), true, move |case| {
            survives(case, mode)
        })
    };
    vec![test(Mode::Counting), test(Mode::Default)]
}

fn survives(case: &Case, mode: Mode) {
    let program = compile(case, "survivor.c", &[]);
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
