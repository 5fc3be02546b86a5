//! Checks the advice live: for each pair in `pairs/`, whether the first advice on the flawed program
//! names its flaw, and how its `speedup` compares with the gain that the fix is measured to give.

#[path = "../support/mod.rs"]
mod support;

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use clap::Parser;
use rprof::model::{Advice, Analyst};
use rprof::profile::{self, Profile};
use support::runner::Runner;

const ROOT: &str = env!("CARGO_MANIFEST_DIR");
const ROUNDS: usize = 3;

#[derive(Parser)]
struct Args {
    /// Only the pairs whose names contain one of these
    names: Vec<String>,
    /// Use these roofs, not those of a new full probe
    #[arg(long)]
    machine: Option<PathBuf>,
    /// Save the flawed programs' profiles in fixtures/, for the tests
    #[arg(long)]
    record: bool,
    #[arg(long, hide = true)]
    bench: bool,
}

struct Pair {
    name: String,
    flaw: String,
    /// Without the fix, and with it.
    flags: [String; 2],
}

impl Pair {
    fn read(path: &Path) -> Option<Self> {
        let text = fs::read_to_string(path).ok()?;
        let (flaw, rest) = text.strip_prefix("/* ")?.split_once("\n * ")?;
        let (flawed, fixed) = rest.split_once(" */")?.0.split_once(" | ")?;
        Some(Self {
            name: path.file_stem()?.to_str()?.into(),
            flaw: flaw.into(),
            flags: [flawed, fixed].map(String::from),
        })
    }

    /// The flawed program's profile, and the gain measured natively.
    fn measure(&self, runner: &Runner) -> Result<(Profile, f64)> {
        let programs = ["flawed", "fixed"].map(|state| format!("./{}-{state}", self.name));
        for (program, flags) in programs.iter().zip(&self.flags) {
            let flags: Vec<_> = flags.split(' ').chain(["-lm"]).collect();
            runner.build(&format!("advice/pairs/{}.c", self.name), &flags, program)?;
        }
        let mut best = [f64::INFINITY; 2];
        for _ in 0..ROUNDS {
            for (program, best) in programs.iter().zip(&mut best) {
                *best = best.min(runner.native(&[program, "0.1"])?.stdout.trim().parse()?);
            }
        }
        Ok((
            runner.profiled(&[], &[&programs[0], "1"])?.1,
            best[0] / best[1],
        ))
    }
}

/// `at-roof` is no step to take.
fn first_advice(profile: &Profile) -> Option<Advice> {
    let advice = Analyst::new(profile)
        .analyse(profile.regions.first()?)
        .advice;
    advice.into_iter().find(|it| it.kind != "at-roof")
}

/// Keeps the region, and no path of the machine that made it.
fn record(mut profile: Profile, name: &str) -> Result<()> {
    let directory = Path::new(ROOT).join("fixtures/advice");
    fs::create_dir_all(&directory)?;
    let machine = serde_json::json!({ "format": profile.format, "machine": std::mem::take(&mut profile.machine) });
    fs::write(directory.join("machine.json"), machine.to_string() + "\n")?;
    (profile.functions, profile.loops, profile.total.detail) = (Vec::new(), Vec::new(), None);
    let details = profile.regions.iter_mut().flat_map(|row| &mut row.detail);
    for part in details.flat_map(|detail| &mut detail.parts) {
        for path in part.file.iter_mut().chain(&mut part.module) {
            *path = path.rsplit('/').next().unwrap_or_default().into();
        }
    }
    Ok(fs::write(
        directory.join(format!("{name}.json")),
        serde_json::to_string(&profile)? + "\n",
    )?)
}

fn main() -> Result<()> {
    let args = Args::parse();
    let machine = match &args.machine {
        Some(path) => profile::read_machine(path)?,
        None => support::probe()?.0,
    };
    let runner = Runner::with_roofs(&machine)?;
    let mut pairs = Vec::new();
    for entry in fs::read_dir(Path::new(ROOT).join("benches/advice/pairs"))? {
        let path = entry?.path();
        if path.extension().is_some_and(|it| it == "c") {
            pairs.push(
                Pair::read(&path).with_context(|| format!("{} has no heading", path.display()))?,
            );
        }
    }
    pairs
        .retain(|pair| args.names.is_empty() || args.names.iter().any(|it| pair.name.contains(it)));
    pairs.sort_by(|a, b| (&a.flaw, &a.name).cmp(&(&b.flaw, &b.name)));

    println!(
        "| Pair | Flaw | First advice | `speedup` | Measured | Ratio |\n|---|---|---|---|---|---|"
    );
    let (mut named, mut in_range) = (0, 0);
    for pair in &pairs {
        let (profile, measured) = pair.measure(&runner)?;
        let (kind, speedup) =
            first_advice(&profile).map_or(("none", 1.0), |it| (it.kind, it.speedup));
        let ratio = speedup / measured;
        let (is_named, is_in_range) = (kind == pair.flaw, (0.8..=3.0).contains(&ratio));
        let miss = |is_hit| if is_hit { "" } else { " (miss)" };
        let advice = if is_named { "the same" } else { kind };
        println!(
            "| {} | {} | {advice}{} | {speedup:.2} | {measured:.2} | {ratio:.2}{} |",
            pair.name,
            pair.flaw,
            miss(is_named),
            miss(is_in_range)
        );
        named += usize::from(is_named);
        in_range += usize::from(is_named && is_in_range);
        if args.record {
            record(profile, &pair.name)?;
        }
    }
    println!(
        "\nThe first advice named the flaw in {named} of {}, and {in_range} of those were in range.",
        pairs.len()
    );
    Ok(())
}
