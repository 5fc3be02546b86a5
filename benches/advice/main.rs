//! Checks the advice live: for each pair, whether the first advice on the flawed program names its
//! flaw, how its `expected_speedup` compares with the measured gain, and what the fixed one is told.

#[path = "../support/mod.rs"]
mod support;

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use clap::Parser;
use rprof::model::{Advice, Analyser};
use rprof::profile::{self, Profile};
use support::runner::Runner;

const ROOT: &str = env!("CARGO_MANIFEST_DIR");
const ROUNDS: usize = 3;
const TOLERANCE: f64 = 1.5;

#[derive(Parser)]
struct Args {
    /// Only the pairs whose names contain one of these
    names: Vec<String>,
    /// Use these roofs, not those of a new full probe
    #[arg(long)]
    machine: Option<PathBuf>,
    /// The directory in benches/advice/ that has the pairs
    #[arg(long, value_name = "NAME", default_value = "pairs")]
    set: String,
    /// Save the flawed programs' profiles and the roofs in this directory, for the tests
    #[arg(long, value_name = "DIR")]
    record: Option<PathBuf>,
    #[arg(long, hide = true)]
    bench: bool,
}

struct Pair {
    name: String,
    /// Under `benches/`.
    source: String,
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
            source: path
                .strip_prefix(Path::new(ROOT).join("benches"))
                .ok()?
                .to_str()?
                .into(),
            flaw: flaw.into(),
            flags: [flawed, fixed].map(String::from),
        })
    }

    /// The profiles of the flawed and the fixed program, and the gain measured natively.
    fn measure(&self, runner: &Runner) -> Result<([Profile; 2], f64)> {
        let programs = ["flawed", "fixed"].map(|state| format!("./{}-{state}", self.name));
        for (program, flags) in programs.iter().zip(&self.flags) {
            let flags: Vec<_> = flags.split(' ').chain(["-lm"]).collect();
            runner.build(&self.source, &flags, program)?;
        }
        let mut best = [f64::INFINITY; 2];
        for _ in 0..ROUNDS {
            for (program, best) in programs.iter().zip(&mut best) {
                *best = best.min(runner.native(&[program, "0.05"])?.stdout.trim().parse()?);
            }
        }
        // Reuse over a long distance shows only once several windows have met the same lines.
        let flawed = runner.profiled(&[], &[&programs[0], "2"])?.1;
        let fixed = runner.profiled(&[], &[&programs[1], "0.5"])?.1;
        Ok(([flawed, fixed], best[0] / best[1]))
    }
}

/// `at-roof` is no step to take.
fn first_advice(profile: &Profile) -> Option<Advice> {
    let advice = Analyser::new(profile)
        .analyse(profile.regions.first()?)
        .advice;
    advice.into_iter().find(|it| it.kind != "at-roof")
}

/// Keeps the region, and no path of the machine that made it.
fn record(mut profile: Profile, name: &str, directory: &Path) -> Result<()> {
    fs::create_dir_all(directory)?;
    let machine = serde_json::json!({ "format": profile.format, "machine": std::mem::take(&mut profile.machine) });
    fs::write(directory.join("machine.json"), machine.to_string() + "\n")?;
    (profile.tree, profile.places) = (Vec::new(), Vec::new());
    (profile.functions, profile.loops, profile.total.detail) = (Vec::new(), Vec::new(), None);
    let details = profile.regions.iter_mut().flat_map(|row| &mut row.detail);
    for part in details.flat_map(|detail| &mut detail.parts) {
        let hazards = &mut part.hazards;
        let shapes = part.recurrence.iter_mut().flat_map(|it| &mut it.shape);
        let sites = [
            &mut hazards.mispredictions,
            &mut hazards.subnormals,
            &mut hazards.contended_stores,
        ];
        let sites = (sites.into_iter())
            .chain(part.calls.iter_mut().map(|it| &mut it.site))
            .chain(part.memory.iter_mut().map(|it| &mut it.partner))
            .chain(shapes.map(|it| &mut it.guarded_scalar));
        let files = sites.flat_map(|it| &mut it.file);
        for path in files.chain(&mut part.file).chain(&mut part.module) {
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
    let mut runner = Runner::with_roofs(&machine)?;
    // In so short a run, the kernel may leave two threads on one CPU.
    runner.set("OMP_PROC_BIND", "true");
    let mut pairs = Vec::new();
    for entry in fs::read_dir(Path::new(ROOT).join("benches/advice").join(&args.set))? {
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

    println!("| Pair | Flaw | First advice | Expected | Measured | Advice once fixed |");
    println!("|---|---|---|---|---|---|");
    let (mut named, mut in_range, mut left_alone, mut kept_scalar) = (0, 0, 0, 0);
    for pair in &pairs {
        let ([flawed, fixed], measured) = pair.measure(&runner)?;
        let (kind, expected) =
            first_advice(&flawed).map_or(("none", None), |it| (it.kind, it.expected_speedup));
        let is_named = kind == pair.flaw;
        let is_near = |it: f64| (1.0 / TOLERANCE..=TOLERANCE).contains(&(it / measured));
        let is_in_range = is_named && expected.is_some_and(is_near);
        let next = first_advice(&fixed).filter(|it| it.kind != "use-more-threads");
        let miss = |is_hit| if is_hit { "" } else { " (miss)" };
        println!(
            "| {} | {} | {}{} | {}{} | {measured:.2} | {} |",
            pair.name,
            pair.flaw,
            if is_named { "the same" } else { kind },
            miss(is_named),
            expected.map_or("none".into(), |it| format!("{it:.2}")),
            miss(is_in_range),
            next.as_ref().map_or("none", |it| it.kind),
        );
        named += usize::from(is_named);
        in_range += usize::from(is_in_range);
        left_alone += usize::from(next.is_none());
        let asks_for_vectors = pair.flags[1].contains("-O3") || pair.flags[1].contains("-Ofast");
        kept_scalar +=
            usize::from(!asks_for_vectors && next.is_some_and(|it| it.kind == "vectorize"));
        if let Some(directory) = &args.record {
            record(flawed, &pair.name, directory)?;
        }
    }
    println!(
        "\nOf {} pairs, the first advice named the flaw in {named}, its gain was within a factor of \
         {TOLERANCE} in {in_range}, and {left_alone} fixed programs got no advice on their code. \
         Another {kept_scalar} were built without -O3, and were told to vectorise.",
        pairs.len()
    );
    Ok(())
}
