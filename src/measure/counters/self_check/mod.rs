//! Before counters are trusted, they measure a program whose work is known.
//!
//! That program is rprof itself, started and measured as any other: the same groups, markers,
//! threads, scaling and formulas.

mod breakpoints;
mod judge;
mod load;

use std::fs::{self, File};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::io::{Read, Seek, Write};
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, bail};
pub use judge::Verdict;
pub use load::{Known, Load, Loops};

use super::setup::Setup;
use crate::measure::supervise::Run;
use crate::measure::{Job, Options, Program};
use crate::profile::{Level, Machine};

/// The hidden command of rprof's that runs a [`Load`], given as JSON.
pub const LOAD_COMMAND: &str = "self-check-load";

/// A fault may have been a busy neighbour.
const FAULT_LIFETIME: Duration = Duration::from_secs(3600);
const TIME_PER_LOOP: Duration = Duration::from_millis(10);
/// Enough for each group to have dozens of turns.
const TIME_PER_MULTIPLEXED_LOOP: Duration = Duration::from_millis(200);

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Freshness {
    Cached,
    Anew,
}

/// It is not for a set with breakpoints, if none of them counts FLOPs.
pub fn is_possible(setup: &Setup) -> bool {
    !setup.set.is_for_one_program() || !breakpoints::moved(&setup.plan).1.is_empty()
}

/// Fails only if the user interrupts it.
pub fn verdict(setup: &Setup, freshness: Freshness) -> anyhow::Result<Verdict> {
    let path = cache_path(setup);
    let cached = || {
        let path = path.as_ref()?;
        let verdict: Verdict = serde_json::from_slice(&fs::read(path).ok()?).ok()?;
        let age = path
            .metadata()
            .ok()?
            .modified()
            .ok()?
            .elapsed()
            .unwrap_or_default();
        (verdict.faults.is_empty() || age < FAULT_LIFETIME).then_some(verdict)
    };
    if let Some(verdict) = (freshness == Freshness::Cached).then(cached).flatten() {
        return Ok(verdict);
    }
    let (run, output) = match run_load(setup) {
        Ok(outcome) => outcome,
        // This says nothing about the counters, so it is not kept.
        Err(error) => return Ok(Verdict::failed(format!("{error:#}"))),
    };
    if let Some(signal) = run.interruption {
        bail!("the counters' self-check was ended by {signal}");
    }
    let loops: Vec<Known> = match serde_json::from_str(&output) {
        Ok(loops) if !run.is_partial() => loops,
        _ => {
            return Ok(Verdict::failed(format!(
                "its program was not measured whole: {}",
                output.lines().next().unwrap_or("it was killed")
            )));
        }
    };
    let is_counted = |level: &Level| {
        setup.plan.counts(level.name()) || *level == Level::Dram && setup.uncore.is_ok()
    };
    let levels: Vec<_> = Level::ALL.into_iter().filter(is_counted).collect();
    let verdict = Verdict::of(&loops, &run.figures.regions, &levels);
    // Without a cache, each run checks again.
    let _ = path.map(|path| save(path, &verdict));
    Ok(verdict)
}

fn loops_for(setup: &Setup) -> Loops {
    let caches = rprof_probes::local_caches().unwrap_or_default();
    let largest_cache = caches.iter().map(|cache| cache.bytes).max().unwrap_or(0);
    Loops {
        cpus: setup.plan.cores.iter().map(|core| core.cpu).collect(),
        time_per_loop: match setup.plan.is_multiplexed() {
            true => TIME_PER_MULTIPLEXED_LOOP,
            false => TIME_PER_LOOP,
        },
        array_bytes: (6 * largest_cache)
            .clamp(64 << 20, 1 << 30)
            .min(rprof_probes::free_memory().map_or(u64::MAX, |free| free / 2)),
    }
}

/// Returns the run, and what the load printed.
fn run_load(setup: &Setup) -> anyhow::Result<(Run, String)> {
    let mut setup = setup.clone();
    let load = if setup.set.is_for_one_program() {
        let (plan, loops) = breakpoints::moved(&setup.plan);
        setup.plan = plan;
        Load::Breakpoints(loops)
    } else {
        Load::Loops(loops_for(&setup))
    };
    let rprof = std::env::current_exe().context("cannot find rprof's own program")?;
    let program = Program::find(vec![
        rprof.into(),
        LOAD_COMMAND.into(),
        serde_json::to_string(&load)?.into(),
    ])?;

    let mut output = tempfile::tempfile().context("cannot make a temporary file")?;
    let streams = [
        File::open("/dev/null")?,
        output.try_clone()?,
        output.try_clone()?,
    ];
    let options = Options {
        counters: Some(Arc::new(setup)),
        ..Options::default()
    };
    let streams = streams.map(|file| Some(file.into()));
    let run =
        Job::new(&program, &options, &Machine::default())?.run_natively(streams, &mut |_| {})?;
    let mut text = String::new();
    output.rewind()?;
    output.read_to_string(&mut text)?;
    Ok((run, text))
}

/// A verdict holds for one boot of one machine, with the same groups and formulas. A virtual machine
/// may wake up on another host.
fn cache_path(setup: &Setup) -> Option<PathBuf> {
    let mut hasher = DefaultHasher::new();
    env!("CARGO_PKG_VERSION").hash(&mut hasher);
    rprof_probes::identity().ok()?.hash(&mut hasher);
    fs::read("/proc/sys/kernel/random/boot_id")
        .ok()?
        .hash(&mut hasher);
    format!("{:?} {:?}", setup.plan, setup.uncore.as_ref().ok()).hash(&mut hasher);
    let name = format!("counters-{:016x}.json", hasher.finish());
    Some(crate::roofs::cache_home().ok()?.join("rprof").join(name))
}

/// By renaming, so that readers see a whole verdict or none.
fn save(path: PathBuf, verdict: &Verdict) -> anyhow::Result<()> {
    let directory = path.parent().context("no directory")?;
    fs::create_dir_all(directory)?;
    let mut file = tempfile::NamedTempFile::new_in(directory)?;
    file.write_all(&serde_json::to_vec(verdict)?)?;
    file.persist(path)?;
    Ok(())
}
