//! Times `rprof merge` on 10,000 ranks: `cargo bench --bench merge [-- RANKS]`.
//!
//! Each file is a real profile of a Python program with a full probe's machine, renumbered.

use std::path::Path;
use std::process::{Command, Stdio};
use std::time::Instant;

use anyhow::{Context, Result, ensure};
use nix::sys::resource::{UsageWho, getrusage};

const ROOT: &str = env!("CARGO_MANIFEST_DIR");
const RPROF: &str = env!("CARGO_BIN_EXE_rprof");
const RANKS_ON_NODE: u32 = 2;
const MOST_SECONDS: f64 = 30.0;
const MOST_BYTES: f64 = 1e9;
const REGIONS: usize = 20;
/// Gives a few hundred rows of functions and loops.
const SCRIPT: &str = "import json, re
for n in range(30000): re.sub('[0-9]', '', json.dumps({'a': [n * 0.5] * 9}))";

fn main() -> Result<()> {
    let asked = std::env::args().find_map(|word| word.parse().ok());
    let ranks: u32 = asked.unwrap_or(10_000);
    let directory = tempfile::tempdir_in(env!("CARGO_TARGET_TMPDIR"))?;
    let directory = directory.path();
    let text = template(directory, ranks)?;
    let names: Vec<_> = (0..ranks).map(|rank| format!("{rank}.json")).collect();
    for (rank, name) in (0..).zip(&names) {
        let host = rank / RANKS_ON_NODE;
        let own = (text.replacen("\"number\":0", &format!("\"number\":{rank}"), 1)).replacen(
            "\"host\":\"",
            &format!("\"host\":\"n{host}."),
            1,
        );
        std::fs::write(directory.join(name), own)?;
    }

    let began = Instant::now();
    let mut merge = Command::new(RPROF);
    merge.arg("merge").args(&names).current_dir(directory);
    ensure!(merge.stdout(Stdio::null()).status()?.success());
    let seconds = began.elapsed().as_secs_f64();
    // The run that made the template counts too, so this can only be too high.
    let bytes = getrusage(UsageWho::RUSAGE_CHILDREN)?.max_rss() as f64 * 1024.0;

    let merged = rprof::profile::read(directory.join("rprof.json"))?;
    ensure!(merged.job.context("no job")?.ranks == ranks);
    let rows = merged.regions.len() + merged.functions.len() + merged.loops.len();
    let (kilobytes, megabytes) = (text.len() / 1000, bytes / 1e6);
    println!(
        "{ranks} files of {kilobytes} kB and {rows} rows: {seconds:.1} s, at most {megabytes:.0} MB"
    );
    ensure!(
        seconds < MOST_SECONDS && bytes < MOST_BYTES,
        "over the target"
    );
    Ok(())
}

/// The profile of rank 0, with regions added.
fn template(directory: &Path, ranks: u32) -> Result<String> {
    let machine = format!("{ROOT}/fixtures/machine-icelake.json");
    let status = Command::new(RPROF)
        .args(["run", "--machine", &machine, "-o", "template-%r", "--"])
        .args(["python3", "-c", SCRIPT])
        .envs([("PMI_RANK", "0"), ("MPI_LOCALRANKID", "0")])
        .env("PMI_SIZE", ranks.to_string())
        .env("MPI_LOCALNRANKS", RANKS_ON_NODE.to_string())
        .current_dir(directory)
        .stderr(Stdio::null())
        .status()?;
    ensure!(status.success(), "cannot profile python3");
    let mut profile = rprof::profile::read(directory.join("template-0"))?;
    for number in 0..REGIONS {
        let mut row = profile.total.clone();
        (row.id, row.name) = (format!("step {number}"), format!("step {number}"));
        profile.regions.push(row);
    }
    Ok(serde_json::to_string(&profile)?)
}
