//! What counters and attaching cost: `cargo bench --bench counters -- [--pairs N] [--unmarked] [--loops COMMAND]`.
//! It prints a Markdown table, and fails unless counters surely meet their target.
//!
//! Without a PMU, a breakpoint that is never hit stands in for the events. All else is the same.

mod loops;
mod pairs;
#[path = "../support/mod.rs"]
mod support;

use std::io::{BufRead, BufReader, Write};
use std::path::{Path, PathBuf};
use std::process::{Command, ExitCode, Stdio};
use std::time::Duration;
use std::{fs, thread};

use anyhow::{Context, Result, ensure};
use clap::Parser;
use pairs::Pairs;
use support::runner::Runner;

const RPROF: &str = env!("CARGO_BIN_EXE_rprof");
const REPEATS: usize = 7;
const STAND_IN: &str =
    "name = \"stand-in\"\n[[core]]\nevents.none = \"mem:0x1000:x\"\nformulas.flops = \"none\"\n";

#[derive(Parser)]
struct Args {
    /// How many pairs of runs make each figure that has a confidence interval
    #[arg(long, default_value_t = 100, value_parser = clap::value_parser!(u16).range(10..))]
    pairs: u16,
    /// Leave out markers and attaching
    #[arg(long)]
    unmarked: bool,
    /// Instead, compare the hot loops of this command, named by its full path, with the translator's
    #[arg(long, value_name = "COMMAND")]
    loops: Option<String>,
    #[arg(long, hide = true)]
    bench: bool,
}

fn directory() -> PathBuf {
    Path::new(env!("CARGO_TARGET_TMPDIR")).join(env!("CARGO_CRATE_NAME"))
}

fn median(mut measure: impl FnMut() -> Result<f64>) -> Result<f64> {
    let values = (0..REPEATS).map(|_| measure());
    Ok(support::median(values.collect::<Result<Vec<_>>>()?))
}

fn main() -> Result<ExitCode> {
    let (args, runner) = (Args::parse(), Runner::new()?);
    let steady = runner.compile("counters/steady.c", &["-pthread"])?;
    let run = |options: &[&str], command: &[&str]| {
        runner.native(
            &[
                &[RPROF, "run", "--machine", "machine.json"],
                options,
                &["--"],
                command,
            ]
            .concat(),
        )
    };
    fs::write(directory().join("stand-in.toml"), STAND_IN)?;
    let (counters, events): (&[_], _) = match run(&["--backend", "counters"], &["true"]) {
        Ok(_) => (&["--backend", "counters"], "this CPU's events"),
        Err(_) => (
            &["--events", "stand-in.toml"],
            "a stand-in event, for lack of a PMU",
        ),
    };
    println!("Counters use {events}. Figures are medians, with any 95% interval in brackets.\n");
    let pairs = Pairs {
        runner: &runner,
        measured: &|command| run(counters, command),
        count: args.pairs.into(),
    };
    if let Some(command) = &args.loops {
        let is_met = loops::report(&pairs, &Vec::from_iter(command.split_whitespace()))?;
        return Ok(ExitCode::from(u8::from(!is_met)));
    }
    println!("| Interval | Target | Measured |\n|---|---|---|");
    let status = ExitCode::from(u8::from(!pairs.report(&steady)?));
    if args.unmarked {
        return Ok(status);
    }
    for threads in ["1", "2"] {
        let seconds = median(|| {
            Ok(run(counters, &[&steady, "markers", "5000", threads])?
                .stdout
                .trim()
                .parse()?)
        })?;
        println!(
            "| Counters: a marker, threads covered: {threads} | | {:.1} us |",
            seconds * 1e6
        );
    }
    let choosing = median(|| {
        Ok(run(&[], &["true"])?.seconds - run(&["--backend", "instrument"], &["true"])?.seconds)
    })?;
    println!(
        "| `auto` less `instrument`, on `true` | | {:.1} ms |",
        choosing * 1e3
    );
    for threads in ["1", "2"] {
        let ratio = attached_rate(&steady, threads)?;
        println!(
            "| Attach, translator: reported over true rate, threads: {threads} | 0.8 to 1.2 | {ratio:.2} |"
        );
    }
    Ok(status)
}

/// The true rate is the program's own account of the time before each visit.
fn attached_rate(steady: &str, threads: &str) -> Result<f64> {
    let mut command = Command::new(directory().join(steady));
    let mut program = command
        .args(["rate", threads])
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .spawn()?;
    let mut answers = BufReader::new(program.stdout.take().context("no pipe")?).lines();
    let (mut questions, pid) = (
        program.stdin.take().context("no pipe")?,
        program.id().to_string(),
    );
    let mut rate_since_last = move || -> Result<f64> {
        questions.write_all(b"\n")?;
        Ok(answers.next().context("the program ended")??.parse()?)
    };
    let ratio = median(move || {
        rate_since_last()?;
        thread::sleep(Duration::from_millis(500));
        let true_rate = rate_since_last()?;
        let mut attach = Command::new(RPROF);
        attach
            .current_dir(directory())
            .args(["attach", &pid, "--machine", "machine.json"]);
        let output = attach
            .args(["--backend", "instrument", "--duration", "1"])
            .output()?;
        ensure!(
            output.status.success(),
            "{}",
            String::from_utf8_lossy(&output.stderr)
        );
        let total = rprof::profile::read(directory().join("rprof.json"))?.total;
        let (flops, seconds) = total
            .flops
            .value()
            .zip(total.seconds.value())
            .context("no rate")?;
        Ok(flops as f64 * 1e-9 / seconds / true_rate)
    });
    // Its input has closed, so it ends.
    program.wait()?;
    ratio
}
