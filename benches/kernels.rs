//! Holds the tuned reference kernels against their declarations and their roofline bounds.
//!
//! `cargo bench --bench kernels [-- FILTER]` prints a Markdown table.

mod support;

use anyhow::{Context, Result};
use rprof::model::attained;
use rprof::profile::{Declaration, Level, Profile};
use rprof_kernels::{KERNELS, host};
use support::runner::Runner;

/// The share of its roofline bound that a kernel is to reach.
const TARGETS: [(&str, f64); 4] = [
    ("triad", 0.85),
    ("stencil", 0.85),
    ("spmv", 0.85),
    ("lbmhd", 0.70),
];
/// For a kernel with a target. The fastest counts, as it does for the roofs.
const ROUNDS: usize = 3;

fn main() -> Result<()> {
    let filter = std::env::args().skip(1).find(|word| !word.starts_with('-'));
    let chosen = |name: &&str| filter.as_ref().is_none_or(|text| name.contains(text));
    // Measured now, since the bandwidth of a shared machine drifts.
    let machine = rprof_probes::probe(rprof_probes::Options::default(), &mut drop)?;
    let runner = Runner::with_roofs(&machine)?;

    println!(
        "| Region | Threads | FLOPs counted | DRAM / declared | GFLOP/s | GB/s | Of the roof | \
         Of its mix | Target |\n|---|--:|--:|--:|--:|--:|--:|--:|--:|"
    );
    for name in KERNELS.iter().map(|kernel| kernel.name()).filter(chosen) {
        let target = TARGETS.iter().find(|target| target.0 == name);
        let (mut counts, rounds) = match target {
            Some(_) => (vec![1, host().cpus.len()], ROUNDS),
            None => (vec![host().cpus.len()], 1),
        };
        counts.dedup();
        for threads in counts {
            let profile = fastest(&runner, name, threads, rounds)?;
            for declared in &profile.kernel.as_ref().context("no declarations")?.declared {
                let target = target.filter(|_| declared.region == name);
                let target = target.map_or(String::new(), |target| percent(Some(target.1)));
                println!("| {} | {target} |", cells(declared, &profile)?.join(" | "));
            }
        }
    }
    Ok(())
}

fn fastest(runner: &Runner, name: &str, threads: usize, rounds: usize) -> Result<Profile> {
    let run = |_| {
        runner.native(&[
            env!("CARGO_BIN_EXE_rprof"),
            "kernel",
            name,
            "--variant=tuned",
            &format!("--threads={threads}"),
            "--machine=machine.json",
        ])?;
        runner.profile()
    };
    let seconds = |profile: &Profile| {
        let row = profile.regions.iter().find(|row| row.id == name);
        row.and_then(|row| row.seconds).unwrap_or(f64::MAX)
    };
    let profiles = (0..rounds).map(run).collect::<Result<Vec<_>>>()?;
    let by_time = |a: &Profile, b: &Profile| seconds(a).total_cmp(&seconds(b));
    profiles.into_iter().min_by(by_time).context("no rounds")
}

fn cells(declared: &Declaration, profile: &Profile) -> Result<Vec<String>> {
    let row = profile.regions.iter().find(|row| row.id == declared.region);
    let row = row.with_context(|| format!("{} was not measured", declared.region))?;
    let seconds = row.seconds.context("no time")?;
    let shares = attained(declared, row, &profile.machine);
    let traffic = row.bytes_at(Level::Dram).context("no traffic")? as f64;
    Ok(vec![
        declared.region.clone(),
        row.threads.context("no threads")?.to_string(),
        match row.flops.context("no FLOPs")? {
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
