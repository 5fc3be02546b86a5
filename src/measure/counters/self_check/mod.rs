//! Before counters are trusted, they measure a program whose work is known.
//!
//! That program is rprof itself, started and measured as any other: the same groups, markers,
//! threads, scaling and formulas.

mod breakpoints;
mod judge;
mod load;
mod round;

use std::fs::{self, File};
use std::io::{Read, Seek};
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, bail};
pub use judge::Verdict;
pub use load::{Known, Load, Loops};
pub use round::{Readings, Round};
use rprof_process::Program;

use super::setup::Setup;
use crate::measure::supervise::Run;
use crate::measure::{Job, Options};
use crate::profile::{Level, Machine, Row};
use crate::roofs::CacheEntry;

/// The hidden command of rprof's that runs a [`Load`], given as JSON.
pub const LOAD_COMMAND: &str = "self-check-load";

/// A fault may have been a busy neighbour.
const FAULT_LIFETIME: Duration = Duration::from_secs(3600);
const TIME_PER_LOOP: Duration = Duration::from_millis(10);
const LEAST_TIME_PER_MULTIPLEXED_LOOP: Duration = Duration::from_millis(200);
/// Enough for each group to have a dozen.
const TURNS_PER_LOOP: f64 = 50.0;
/// An administrator can make a turn as long as they like.
const MOST_TIME_PER_LOOP: Duration = Duration::from_secs(1);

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
    let entry = cache_entry(setup);
    let cached = entry.as_ref().filter(|_| freshness == Freshness::Cached);
    if let Some(verdict) = cached.and_then(still_valid) {
        return Ok(verdict);
    }
    // A load that fails says nothing about the counters, so its verdict is not kept.
    Ok(run(setup)?.map_or_else(Verdict::failed, |round| {
        let verdict = round.verdict(setup);
        // Without a cache, each run checks again.
        let _ = entry.map(|entry| entry.write(&verdict));
        verdict
    }))
}

/// Runs the load. The inner error is why that failed, and the outer one an interruption.
pub fn run(setup: &Setup) -> anyhow::Result<Result<Round, String>> {
    let (run, output) = match run_load(setup) {
        Ok(outcome) => outcome,
        Err(error) => return Ok(Err(format!("{error:#}"))),
    };
    if let Some(signal) = run.interruption {
        bail!("the counters' self-check was ended by {signal}");
    }
    let Ok(loops) = serde_json::from_str::<Vec<Known>>(&output) else {
        let why = output.lines().next().unwrap_or("it was killed");
        return Ok(Err(format!("its program failed: {why}")));
    };
    Ok(Ok(Round {
        loops,
        uncounted: run.figures.why_uncounted().map(Into::into),
        readings: run.figures.readings,
    }))
}

fn still_valid(entry: &CacheEntry) -> Option<Verdict> {
    let verdict: Verdict = entry.read()?;
    (verdict.faults.is_empty() || entry.age()? < FAULT_LIFETIME).then_some(verdict)
}

impl Setup {
    /// The self-check's loops for these counters.
    pub fn loops(&self) -> Loops {
        let caches = rprof_probes::local().unwrap_or_default().caches;
        let largest_cache = caches.iter().map(|cache| cache.bytes).max().unwrap_or(0);
        let cores = self.plan.cores.iter().filter(|core| core.counts("flops"));
        let turns = self.uncore.iter().map(|it| it.turn).chain([self.plan.turn]);
        let many_turns = turns
            .map(|it| it.times(TURNS_PER_LOOP))
            .max()
            .unwrap_or_default();
        Loops {
            cpus: cores.map(|core| core.cpu).collect(),
            // An uncore, too, may have more events than counters.
            time_per_loop: match self.plan.is_multiplexed() || self.uncore.is_ok() {
                true => many_turns.clamp(LEAST_TIME_PER_MULTIPLEXED_LOOP, MOST_TIME_PER_LOOP),
                false => TIME_PER_LOOP,
            },
            // A cache may keep its own size of a stream, which must be well within the tolerance.
            array_bytes: (6 * largest_cache)
                .max(64 << 20)
                .min(rprof_probes::free_memory().map_or(u64::MAX, |free| free / 2)),
        }
    }

    /// What the `rows` that these counters gave for `loops` show of them.
    pub fn judge(&self, loops: &[Known], rows: &[Row]) -> Verdict {
        Verdict::of(loops, rows, |known, level| {
            let mut cores = self.plan.cores.iter().filter(|core| core.cpu == known.cpu);
            cores.any(|core| core.counts(level.name()))
                || level == Level::Dram && self.uncore.is_ok()
        })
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
        Load::Loops(setup.loops())
    };
    let rprof = std::env::current_exe().context("cannot find rprof's own program")?;
    let program = Program::find(vec![
        rprof.into(),
        LOAD_COMMAND.into(),
        serde_json::to_string(&load)?.into(),
    ])?;

    let mut output = crate::measure::input::temporary_file()?;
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
fn cache_entry(setup: &Setup) -> Option<CacheEntry> {
    let key = (
        env!("CARGO_PKG_VERSION"),
        rprof_probes::identity().ok()?,
        fs::read("/proc/sys/kernel/random/boot_id").ok()?,
        format!("{:?} {:?}", setup.plan, setup.uncore.as_ref().ok()),
    );
    CacheEntry::of_this_user("counters", &key).ok()
}
