//! What the instrument back end costs, and how right one run's figures are.
//!
//! `cargo bench --bench overhead -- [--rounds N] [--cachegrind] [PART...]` prints Markdown tables.
//! It needs OpenBLAS, Node.js, and NumPy for the part of that name. The machine should be otherwise idle.

#[path = "../support/mod.rs"]
mod support;

mod time;

use anyhow::{Context, Result};
use clap::Parser;
use rprof::compare::Quantity;
use rprof::profile::{Level, Row};
use support::runner::Runner;
use support::{WORKLOADS, median};

#[derive(Parser)]
struct Args {
    /// Each round runs every variant once, so that they meet the same noise
    #[arg(long, default_value_t = 3, value_parser = clap::value_parser!(u32).range(1..))]
    rounds: u32,
    /// Time Cachegrind too, which takes several minutes
    #[arg(long)]
    cachegrind: bool,
    /// Also compare the time of this command, which is split at its spaces
    #[arg(long)]
    command: Vec<String>,
    /// Workloads, or time, markers, exec, mappings, numpy, threads and memory [default: all]
    parts: Vec<String>,
    #[arg(long, hide = true)]
    bench: bool,
}

impl Args {
    fn wants(&self, part: &str) -> bool {
        self.parts.is_empty() || self.parts.iter().any(|wanted| wanted == part)
    }

    fn bests<const N: usize>(&self, round: impl Fn() -> Result<[f64; N]>) -> Result<[f64; N]> {
        let rounds = (0..self.rounds)
            .map(|_| round())
            .collect::<Result<Vec<_>>>()?;
        Ok(std::array::from_fn(|index| {
            best(rounds.iter().map(|round| round[index]))
        }))
    }
}

fn main() -> Result<()> {
    let (args, runner) = (Args::parse(), Runner::new()?);
    if WORKLOADS.iter().any(|name| args.wants(name)) {
        workloads(&args, &runner)?;
    }
    if args.wants("time") {
        time::check(&runner, args.rounds, &args.command)?;
    }
    extras(&args, &runner)
}

/// A busy host only ever adds time.
fn best(seconds: impl Iterator<Item = f64>) -> f64 {
    seconds.fold(f64::INFINITY, f64::min)
}

struct Round {
    native: f64,
    /// Counting, the default run and the traced pass.
    instrumented: [f64; 3],
    once: Row,
    twice: Row,
}

fn round(runner: &Runner, command: &[&str]) -> Result<Round> {
    let (counting, _) = runner.profiled(&["--no-cache-model"], command)?;
    let native = runner.native(command)?.seconds;
    let (default, once) = runner.profiled(&[], command)?;
    let (_, twice) = runner.profiled(&["--twice"], command)?;
    for warning in twice
        .warnings
        .iter()
        .filter(|warning| warning.kind == "runs-differ")
    {
        eprintln!("{}: {}", command[1], warning.message);
    }
    Ok(Round {
        native: native.min(twice.passes[0].seconds),
        instrumented: [counting.seconds, default.seconds, twice.passes[1].seconds],
        once: once.total,
        twice: twice.total,
    })
}

fn workloads(args: &Args, runner: &Runner) -> Result<()> {
    let program = runner.compile("workloads.c", &["-lopenblas", "-lm"])?;
    let mut slowdowns = Vec::new();
    let mut accuracy = String::new();
    println!(
        "| Workload | Native | Counting | Default | Traced pass | Cachegrind |\n|---|---|---|---|---|---|"
    );
    for name in WORKLOADS.into_iter().filter(|name| args.wants(name)) {
        let rounds = (0..args.rounds)
            .map(|_| round(runner, &[&program, name]))
            .collect::<Result<Vec<_>>>()?;
        let native = best(rounds.iter().map(|round| round.native));
        let ratios: [f64; 3] = std::array::from_fn(|index| {
            best(rounds.iter().map(|round| round.instrumented[index])) / native
        });
        let cachegrind = [
            "valgrind",
            "--tool=cachegrind",
            "--cache-sim=yes",
            "--cachegrind-out-file=/dev/null",
            &program,
            name,
        ];
        let cachegrind = match args.cachegrind.then(|| runner.native(&cachegrind)) {
            Some(Ok(timed)) => format!("{:.0}", timed.seconds / native),
            Some(Err(_)) => "fails".into(),
            None => "not run".into(),
        };
        println!(
            "| {name} | {native:.2} s | {:.2} | {:.2} | {:.2} | {cachegrind} |",
            ratios[0], ratios[1], ratios[2]
        );
        slowdowns.push(ratios);
        accuracy += &accuracy_line(name, &rounds)?;
    }
    let mean = |index: usize| {
        (slowdowns
            .iter()
            .map(|ratios| ratios[index].ln())
            .sum::<f64>()
            / slowdowns.len() as f64)
            .exp()
    };
    println!(
        "| geometric mean | | {:.2} | {:.2} | {:.2} | |\n",
        mean(0),
        mean(1),
        mean(2)
    );
    println!(
        "| Workload | GFLOP | Rate over native | Time bar | DRAM, twice | DRAM, one run | Bars that cover |"
    );
    println!("|---|---|---|---|---|---|---|\n{accuracy}");
    Ok(())
}

fn accuracy_line(name: &str, rounds: &[Round]) -> Result<String> {
    let of = |figure: &dyn Fn(&Round) -> Option<f64>| {
        median(rounds.iter().map(|round| figure(round).unwrap_or(f64::NAN)))
    };
    let value = |row: &Row, quantity: Quantity| quantity.figure(row).value();
    let mut bars = Vec::new();
    for Round { once, twice, .. } in rounds {
        for quantity in Quantity::all(Level::ALL) {
            let (figure, error) = (quantity.key(), quantity.figure(once).error());
            let (Some(error), Some(estimate), Some(best)) =
                (error, value(once, quantity), value(twice, quantity))
            else {
                continue;
            };
            bars.push((estimate - best).abs() <= error * estimate);
            if bars.last() == Some(&false) {
                eprintln!("{name}: {figure} of {estimate:.3e} +-{error:.2} misses {best:.3e}");
            }
        }
    }
    let dram = Quantity::Bytes(Level::Dram);
    Ok(format!(
        "| {name} | {:.6} | {:.2} | {:.0}% | {:.3e} | {:.3e} ±{:.0}% | {} of {} |\n",
        rounds[0]
            .once
            .flops
            .value()
            .context("no FLOPs were counted")? as f64
            * 1e-9,
        best(rounds.iter().map(|round| round.native))
            / best(rounds.iter().filter_map(|round| round.once.seconds.value())),
        of(&|round| Some(100.0 * round.once.seconds.error()?)),
        of(&|round| value(&round.twice, dram)),
        of(&|round| value(&round.once, dram)),
        of(&|round| Some(100.0 * dram.figure(&round.once).error()?)),
        bars.iter().filter(|&&covers| covers).count(),
        bars.len(),
    ))
}

fn extras(args: &Args, runner: &Runner) -> Result<()> {
    let program = &runner.compile("overhead/extras.c", &["-pthread"])?;
    println!("| Measure | Result |\n|---|---|");
    if args.wants("markers") {
        let command = [program, "markers", "2000000"];
        let pair = |options: &[&str]| {
            Ok::<_, anyhow::Error>(
                runner
                    .profiled(options, &command)?
                    .0
                    .stdout
                    .trim()
                    .parse()?,
            )
        };
        let [absent, once, native] = args.bests(|| {
            Ok([
                runner.native(&command)?.stdout.trim().parse()?,
                pair(&[])?,
                pair(&["--twice"])?,
            ])
        })?;
        println!("| A marker pair without rprof | {absent:.2} ns |");
        println!("| A marker pair in the default run | {once:.0} ns |");
        println!("| A marker pair in the native pass | {native:.0} ns |");
    }
    if args.wants("exec") {
        let seconds = |count| {
            let script = format!("for i in $(seq {count}); do /bin/true; done");
            Ok::<_, anyhow::Error>(runner.profiled(&[], &["sh", "-c", &script])?.0.seconds)
        };
        let [one, many] = args.bests(|| Ok([seconds(1)?, seconds(21)?]))?;
        println!(
            "| A `fork` and `exec` of a small program | {:.0} ms |",
            (many - one) / 20.0 * 1e3
        );
    }
    if args.wants("mappings") {
        let seconds = |count| {
            Ok::<_, anyhow::Error>(
                runner
                    .profiled(&[], &[program, "mappings", count])?
                    .0
                    .seconds,
            )
        };
        let [few, many] = args.bests(|| Ok([seconds("1000")?, seconds("10000")?]))?;
        println!("| 1,000 mappings of code, and 10,000 | {few:.2} s, {many:.2} s |");
    }
    if args.wants("numpy") {
        let command = ["/usr/bin/python3", "-c", "import numpy"];
        let [native, first, again] = args.bests(|| {
            Ok([
                runner.native(&command)?.seconds,
                runner.profiled(&[], &command)?.0.seconds,
                runner.profiled_again(&[], &command)?.0.seconds,
            ])
        })?;
        println!("| `import numpy` | {first:.2} s, then {again:.2} s, against {native:.2} s |");
    }
    if args.wants("threads") {
        let slowdown = |threads| {
            let command = [program, "threads", threads, "150000"];
            let [native, profiled] = args.bests(|| {
                Ok([
                    runner.native(&command)?.seconds,
                    runner.profiled(&[], &command)?.0.seconds,
                ])
            })?;
            Ok::<_, anyhow::Error>(profiled / native)
        };
        let (one, two) = (slowdown("1")?, slowdown("2")?);
        println!("| Slowdown with one busy thread, and with two | {one:.2}, {two:.2} |");
    }
    if args.wants("memory") {
        for (what, short, long) in [
            (
                "two threads",
                &["threads", "2", "100000"][..],
                &["threads", "2", "1000000"][..],
            ),
            (
                "two million marker pairs",
                &["markers", "2000000"],
                &["markers", "20000000"],
            ),
        ] {
            let peak = |arguments: &[&str]| {
                runner.peak_megabytes(&[&[program.as_str()], arguments].concat())
            };
            println!(
                "| Memory for {what}, and for ten times the run | {:.0} MB, {:.0} MB |",
                peak(short)?,
                peak(long)?
            );
        }
        println!(
            "| Memory for `import numpy` | {:.0} MB |",
            runner.peak_megabytes(&["/usr/bin/python3", "-c", "import numpy"])?
        );
    }
    Ok(())
}
