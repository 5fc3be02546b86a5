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
const SOURCE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/benches/overhead/calls.c");
const NODE_LOOP: &str =
    "let sum = 0; for (let i = 0; i < 2e8; i++) sum += i * 0.5; console.log(sum)";

struct Round {
    native: f64,
    /// Of the whole command: a first run, and the next.
    whole: [f64; 2],
    /// What each of those reported, with its relative error.
    reported: [(f64, f64); 2],
}

pub fn check(runner: &Runner, rounds: u32, others: &[String]) -> Result<()> {
    let calls = "./calls";
    runner.build("overhead/calls.c", &["-O2", "-lm"], calls)?;
    let extras = &*runner.compile("overhead/extras.c", &["-pthread"])?;
    let mut programs = Vec::from_iter(KINDS.map(|kind| (kind, vec![calls, kind])));
    programs.extend([
        ("compiler", vec!["cc", "-O2", "-c", SOURCE]),
        ("node-loop", vec!["node", "-e", NODE_LOOP]),
        ("signals", vec![extras, "signals", "20000"]),
        ("short-threads", vec![extras, "tasks", "2000", "150000"]),
        ("tiny-threads", vec![extras, "tasks", "8000", "10000"]),
    ]);
    programs.extend(others.iter().map(|it| (&**it, it.split(' ').collect())));
    println!("| Program | First run | Next run | Reported | Error bar | Runs covered |");
    println!("|---|--:|--:|--:|--:|--:|");
    for (name, command) in programs {
        let rounds = (0..rounds).map(|_| round(runner, &command));
        println!(
            "| {name} | {} |",
            summary(&rounds.collect::<Result<Vec<_>>>()?)
        );
    }
    println!();
    Ok(())
}

fn round(runner: &Runner, command: &[&str]) -> Result<Round> {
    let first = runner.profiled(&[], command)?;
    let native = runner.native(command)?.seconds;
    let runs = [first, runner.profiled_again(&[], command)?];
    let [first, next] = runs.each_ref().map(|(_, profile)| {
        let time = &profile.total.seconds;
        time.value().zip(time.error()).context("there is no time")
    });
    Ok(Round {
        native,
        whole: runs.map(|(timed, _)| timed.seconds),
        reported: [first?, next?],
    })
}

fn summary(rounds: &[Round]) -> String {
    let native = best(rounds.iter().map(|it| it.native));
    let [first, next] = [0, 1].map(|run| best(rounds.iter().map(|it| it.whole[run])) / native);
    let runs = rounds
        .iter()
        .flat_map(|it| it.reported.map(|own| (it.native, own)));
    let is_covered =
        |&(native, (value, error)): &(f64, (f64, f64))| (value - native).abs() <= error * value;
    format!(
        "{first:.2} | {next:.2} | {:.2} | {:.0}% | {} of {}",
        crate::median(runs.clone().map(|(native, (value, _))| value / native)),
        100.0 * crate::median(runs.clone().map(|it| it.1.1)),
        runs.clone().filter(is_covered).count(),
        runs.count()
    )
}
