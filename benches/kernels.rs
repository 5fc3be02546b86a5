//! Holds the tuned reference kernels against their declarations and their roofline bounds.
//!
//! `cargo bench --bench kernels [-- FILTER]` takes about two minutes, prints a Markdown table and
//! fails if a kernel misses its target.

mod support;

use std::process::ExitCode;

use anyhow::{Context, Result};
use rprof::model::attained;
use rprof::profile::{Declaration, Level, Profile, Row};
use rprof_kernels::{KERNELS, host};
use support::runner::Runner;

/// The share that a kernel is to reach of the bound for its own mix of reads and writes.
const TARGETS: [(&str, f64); 4] = [
    ("triad", 0.85),
    ("stencil", 0.85),
    ("spmv", 0.85),
    ("lbmhd", 0.70),
];
/// For a kernel with a target. The round with the median share counts.
const ROUNDS: usize = 3;

fn main() -> Result<ExitCode> {
    let filter = std::env::args().skip(1).find(|word| !word.starts_with('-'));
    let chosen = |name: &&str| filter.as_ref().is_none_or(|text| name.contains(text));
    let runner = Runner::without_roofs()?;
    println!(
        "| Region | Threads | FLOPs counted | DRAM / declared | GFLOP/s | GB/s | Of the roof | \
         Of its mix | Target |\n|---|--:|--:|--:|--:|--:|--:|--:|--:|"
    );
    let mut all_met = true;
    for name in KERNELS.iter().map(|kernel| kernel.name()).filter(chosen) {
        let target = TARGETS.iter().find(|it| it.0 == name).map(|it| it.1);
        let (mut counts, rounds) = match target {
            Some(_) => (vec![1, host().cpus.len()], ROUNDS),
            None => (vec![host().cpus.len()], 1),
        };
        counts.dedup();
        for threads in counts {
            let profile = median_round(&runner, name, threads, rounds)?;
            for declared in declarations(&profile) {
                let target = target.filter(|_| declared.region == name);
                let target = target.map_or(String::new(), |target| percent(Some(target)));
                println!("| {} | {target} |", cells(declared, &profile)?.join(" | "));
            }
            all_met &= share_of_mix(&profile, name) >= target;
        }
    }
    Ok(ExitCode::from(u8::from(!all_met)))
}

/// Each round measures its own roofs, since the bandwidth of a shared machine drifts.
fn median_round(runner: &Runner, name: &str, threads: usize, rounds: usize) -> Result<Profile> {
    let run = |_| {
        runner.native(&[
            env!("CARGO_BIN_EXE_rprof"),
            "kernel",
            name,
            "--variant=tuned",
            &format!("--threads={threads}"),
            "--reprobe",
        ])?;
        runner.profile()
    };
    let mut profiles = (0..rounds).map(run).collect::<Result<Vec<_>>>()?;
    let share = |profile: &Profile| share_of_mix(profile, name).unwrap_or(0.0);
    profiles.sort_by(|a, b| share(a).total_cmp(&share(b)));
    Ok(profiles.swap_remove(rounds / 2))
}

fn declarations(profile: &Profile) -> impl Iterator<Item = &Declaration> {
    profile.kernel.iter().flat_map(|kernel| &kernel.declared)
}

fn row<'a>(profile: &'a Profile, region: &str) -> Option<&'a Row> {
    profile.regions.iter().find(|row| row.id == region)
}

fn share_of_mix(profile: &Profile, region: &str) -> Option<f64> {
    let declared = declarations(profile).find(|declared| declared.region == region)?;
    attained(declared, row(profile, region)?, profile).of_mix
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
        percent(shares.of_roof),
        percent(shares.of_mix),
    ])
}

fn percent(share: Option<f64>) -> String {
    share.map_or("in cache".into(), |share| format!("{:.0}%", 100.0 * share))
}
