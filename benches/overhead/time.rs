//! The default run's time against the native one, on the code that costs most to count.

use anyhow::{Context, Result};

use crate::best;
use crate::support::runner::Runner;

const KINDS: [&str; 5] = [
    "virtual-calls",
    "callbacks",
    "libm-calls",
    "recursion",
    "short-rows",
];

pub fn check(runner: &Runner, rounds: u32) -> Result<()> {
    let program = "./calls";
    runner.build("overhead/calls.c", &["-O2", "-lm"], program)?;
    let source = concat!(env!("CARGO_MANIFEST_DIR"), "/benches/overhead/calls.c");
    let kinds = KINDS.map(|kind| (kind, vec![program, kind]));
    let compiler = ("compiler", vec!["cc", "-O2", "-c", source]);
    println!(
        "| Program | Reported time over native | Error bar | Runs covered |\n|---|--:|--:|--:|"
    );
    for (name, command) in kinds.into_iter().chain([compiler]) {
        let mut runs = Vec::new();
        for _ in 0..rounds {
            let native = runner.native(&command)?.seconds;
            let time = runner.profiled(&[], &command)?.1.total.seconds;
            runs.push((
                native,
                time.value().zip(time.error()).context("there is no time")?,
            ));
        }
        let covered = runs
            .iter()
            .filter(|(native, (value, error))| (value - native).abs() <= error * value);
        println!(
            "| {name} | {:.2} | {:.0}% | {} of {rounds} |",
            best(runs.iter().map(|it| it.1.0)) / best(runs.iter().map(|it| it.0)),
            100.0 * crate::median(runs.iter().map(|it| it.1.1)),
            covered.count()
        );
    }
    println!();
    Ok(())
}
