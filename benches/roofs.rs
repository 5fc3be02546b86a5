//! Whether probes agree with each other, and whether real loops stay under their roofs.
//!
//! `cargo bench --bench roofs -- [--only PART] [MACHINE...]` takes about a minute, prints Markdown
//! tables and fails if a target is missed. It needs OpenBLAS, and an otherwise idle machine.

mod support;

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Context, Result};
use clap::{Parser, ValueEnum};
use rprof::model::{above_roof, judge};
use rprof::profile::{self, Level, Machine};
use support::runner::Runner;
use support::{WORKLOADS, probe, range};

const PROBES: usize = 5;
const TARGET_PERCENT: f64 = 5.0;

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Part {
    Agreement,
    Workloads,
}

#[derive(Parser)]
struct Args {
    #[arg(long)]
    only: Option<Part>,
    /// Files from `rprof probe -o`, which take the place of as many probes
    machines: Vec<PathBuf>,
    #[arg(long, hide = true)]
    bench: bool,
}

fn main() -> Result<ExitCode> {
    let args = Args::parse();
    let mut machines = Vec::new();
    for file in &args.machines {
        machines.push(profile::read_machine(file)?);
    }
    let compares = args.only != Some(Part::Workloads);
    while machines.len() < if compares { PROBES } else { 1 } {
        machines.push(probe()?.0);
    }
    let agree = !compares || agreement(&machines);
    let fit = args.only == Some(Part::Agreement) || workloads(&machines[0])?;
    Ok(ExitCode::from(u8::from(!(agree && fit))))
}

fn agreement(machines: &[Machine]) -> bool {
    println!("| Interval | Lowest | Median | Highest | Furthest from the median |");
    println!("|---|--:|--:|--:|--:|");
    let mut all_agree = true;
    let mut compare = |name: String, figure: &dyn Fn(&Machine) -> Option<f64>| {
        if let Some(figures) = machines.iter().map(figure).collect::<Option<Vec<_>>>() {
            let [low, median, high] = range(figures);
            let percent = 100.0 * (median - low).max(high - median) / median;
            println!("| {name} | {low:.1} | {median:.1} | {high:.1} | {percent:.1}% |");
            all_agree &= percent <= TARGET_PERCENT;
        }
    };
    let all = machines[0].compute.iter().map(|it| it.threads).max();
    for threads in [1].into_iter().chain(all.filter(|&all| all > 1)) {
        for roof in ["f64", "f32"]
            .into_iter()
            .chain(Level::ALL.map(Level::name))
        {
            compare(format!("{roof}, threads: {threads}"), &|machine| {
                let compute = machine.compute_roof(roof, threads);
                compute.or(machine.bandwidth_roof(roof, threads))
            });
        }
    }
    compare("MB of the last cache, as modelled".into(), &|machine| {
        Some(machine.caches.last()?.bytes as f64 * 1e-6)
    });
    let is_noisy = |it: &&Machine| it.warnings.iter().any(|it| it.kind.starts_with("roofs-"));
    let noisy = machines.iter().filter(is_noisy).count();
    println!(
        "\n{noisy} of {} probes found the machine noisy or loaded.\n",
        machines.len()
    );
    all_agree
}

/// Functions and loops with a tenth of the time count too, since a total can hide them.
fn workloads(machine: &Machine) -> Result<bool> {
    let runner = Runner::with_roofs(machine)?;
    let program = runner.compile("workloads.c", &["-lopenblas", "-lm"])?;
    println!(
        "| Workload | Its row nearest to a roof | Roof | Share | Above it |\n|---|---|---|--:|---|"
    );
    let mut all_fit = true;
    for name in WORKLOADS {
        let (_, profile) = runner.profiled(&[], &[&program, name])?;
        let least = profile.total.seconds.value().map(|seconds| seconds / 10.0);
        let rows = profile.functions.iter().chain(&profile.loops);
        let rows = rows
            .filter(|row| row.seconds.value() >= least)
            .chain([&profile.total]);
        let judged: Vec<_> = rows.map(|row| (row, judge(row, machine))).collect();
        let is_above = judged
            .iter()
            .any(|(row, verdict)| above_roof(row, verdict, &profile).is_some());
        let (row, binding) = judged
            .iter()
            .filter_map(|(row, verdict)| Some((row, verdict.binding.as_ref()?)))
            .max_by(|a, b| a.1.share.value.total_cmp(&b.1.share.value))
            .with_context(|| format!("{name} has no verdict"))?;
        let (roof, percent) = (binding.roof.name(), 100.0 * binding.share.value);
        let above = if is_above { "yes" } else { "no" };
        println!(
            "| {name} | `{}` | {roof} | {percent:.0}% | {above} |",
            row.name
        );
        all_fit &= !is_above;
    }
    Ok(all_fit)
}
