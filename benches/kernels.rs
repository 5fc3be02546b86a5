//! Holds the tuned reference kernels against their declarations, their roofline bounds, and a
//! plain copy.
//!
//! `cargo bench --bench kernels [-- FILTER]` takes about two minutes, prints a Markdown table and
//! fails if a kernel misses its target. Targets are shares of the copy, since the bandwidth of a
//! shared machine drifts between a probe and a run.

mod support;

use std::process::ExitCode;
use std::time::Instant;

use anyhow::{Context, Result};
use rprof::model::attained;
use rprof::profile::{Declaration, Level, Profile, Row};
use rprof_kernels::{Instance, KERNELS, Plan, Request, Setup, TUNED, host};
use support::median;
use support::runner::Runner;

/// The share that a kernel is to reach of the copy's bytes a second.
const TARGETS: [(&str, f64); 4] = [
    ("triad", 0.85),
    ("stencil", 0.85),
    ("spmv", 0.85),
    ("lbmhd", 0.70),
];

fn main() -> Result<ExitCode> {
    let filter = std::env::args().skip(1).find(|word| !word.starts_with('-'));
    let chosen = |name: &&str| filter.as_ref().is_none_or(|text| name.contains(text));
    let runner = Runner::without_roofs()?;
    println!(
        "| Region | Threads | FLOPs counted | DRAM / declared | GFLOP/s | GB/s | Of the roof | \
         Of its mix | Of a copy | Target |\n|---|--:|--:|--:|--:|--:|--:|--:|--:|--:|"
    );
    let (mut all_met, mut is_first) = (true, true);
    for name in KERNELS.iter().map(|kernel| kernel.name()).filter(chosen) {
        let target = TARGETS.iter().find(|it| it.0 == name).map(|it| it.1);
        let mut counts = Vec::from_iter(target.map(|_| 1).into_iter().chain([host().cpus.len()]));
        counts.dedup();
        for threads in counts {
            let profile = profile(&runner, name, threads, std::mem::take(&mut is_first))?;
            for declared in declarations(&profile) {
                let (mut cells, is_whole) = (cells(declared, &profile)?, declared.region == name);
                let row = row(&profile, &declared.region).context("no row")?;
                let is_streamed = attained(declared, row, &profile).of_mix.is_some();
                let share = (is_whole && is_streamed).then(|| share_of_copy(name, threads));
                let (share, target) = (share.transpose()?, target.filter(|_| is_whole));
                cells.extend([share, target].map(|it| it.map_or(String::new(), percent)));
                println!("| {} |", cells.join(" | "));
                all_met &= share >= target && row.flops.value() == Some(declared.flops);
            }
        }
    }
    Ok(ExitCode::from(u8::from(!all_met)))
}

fn profile(runner: &Runner, name: &str, threads: usize, reprobe: bool) -> Result<Profile> {
    let (rprof, threads) = (env!("CARGO_BIN_EXE_rprof"), format!("--threads={threads}"));
    let mut words = vec![rprof, "kernel", name, "--variant=tuned", &threads];
    words.extend(reprobe.then_some("--reprobe"));
    runner.native(&words)?;
    runner.profile()
}

/// The kernel and the copy take turns of one repeat in this process, so both meet the same load.
fn share_of_copy(name: &str, threads: usize) -> Result<f64> {
    const TURNS: usize = 31;
    let set_up = |name| -> Result<_> {
        let plan = Plan::new(&Request {
            threads: Some(threads),
            variant: Some(TUNED.into()),
            ..Request::new(name)
        })?;
        let setup = Setup::new(plan.size, plan.variants[0].settings.clone())?;
        Ok((plan.kernel, setup))
    };
    let (kernel, setup) = set_up(name)?;
    let (copy, copy_setup) = set_up("copy")?;
    let phases = kernel.phases().len().max(1);
    let (mut kernel, mut copy) = (kernel.prepare(&setup)?, copy.prepare(&copy_setup)?);
    let turn = |_| bytes_a_second(&mut *kernel, phases) / bytes_a_second(&mut *copy, 1);
    Ok(median((0..TURNS).map(turn)))
}

fn bytes_a_second(instance: &mut dyn Instance, phases: usize) -> f64 {
    let bytes: u64 = (0..phases).map(|phase| instance.cost(phase).bytes).sum();
    let start = Instant::now();
    (0..phases).for_each(|phase| instance.run(phase));
    bytes as f64 / start.elapsed().as_secs_f64()
}

fn declarations(profile: &Profile) -> impl Iterator<Item = &Declaration> {
    profile.kernel.iter().flat_map(|kernel| &kernel.declared)
}

fn row<'a>(profile: &'a Profile, region: &str) -> Option<&'a Row> {
    profile.regions.iter().find(|row| row.id == region)
}

fn cells(declared: &Declaration, profile: &Profile) -> Result<Vec<String>> {
    let row = row(profile, &declared.region);
    let row = row.with_context(|| format!("{} was not measured", declared.region))?;
    let seconds = row.seconds.value().context("no time")?;
    let shares = attained(declared, row, profile);
    let traffic = row.bytes_at(Level::Dram).context("no traffic")? as f64;
    Ok(vec![
        declared.region.clone(),
        row.threads.context("no threads")?.to_string(),
        match row.flops.value().context("no FLOPs")? {
            flops if flops == declared.flops => "exact".into(),
            flops => format!("{flops}, not {}", declared.flops),
        },
        format!("{:.3}", traffic / declared.bytes as f64),
        format!("{:.1}", declared.flops as f64 / seconds / 1e9),
        format!("{:.1}", traffic / seconds / 1e9),
        shares.of_roof.map_or("in cache".into(), percent),
        shares.of_mix.map_or("in cache".into(), percent),
    ])
}

fn percent(share: f64) -> String {
    format!("{:.0}%", 100.0 * share)
}
