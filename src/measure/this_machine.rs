//! The machine that rprof runs on, as a [`Host`]. It runs the self-check as it would any program.

use std::fs::File;
use std::io::{Read, Seek};
use std::sync::Arc;
use std::time::Duration;
use std::{fs, io};

use anyhow::{Context, bail};
use nix::unistd::Pid;
use rprof_probes::{allowed_cpus, cpulist};
use rprof_process::proc::kernel_setting;
use rprof_process::{Program, RaisedLimit};

use super::counters::{
    Code, Cpu, Group, Host, Known, LOAD_COMMAND, Plan, Pmus, Reading, Round, Settings, Setup,
    Trials, Uncore, Verdict,
};
use super::job::Job;
use super::options::Options;
use super::supervise::Run;
use crate::profile::Machine;
use crate::roofs::CacheEntry;

pub struct ThisMachine {
    settings: Settings,
    pmus: Pmus,
    trials: Trials,
    freshness: Freshness,
}

impl ThisMachine {
    pub fn new(freshness: Freshness) -> Self {
        let rate = kernel_setting("perf_event_max_sample_rate");
        Self {
            settings: Settings {
                cpu: Cpu::this_one(),
                allowed_cpus: allowed_cpus().unwrap_or_default(),
                samples_a_second: rate.and_then(|it| u64::try_from(it).ok()),
                has_tickless_cpus: has_tickless_cpus(),
            },
            pmus: Pmus::of_this_machine(),
            trials: Trials::default(),
            freshness,
        }
    }
}

impl Host for ThisMachine {
    fn settings(&self) -> &Settings {
        &self.settings
    }

    fn pmus(&self) -> &Pmus {
        &self.pmus
    }

    fn try_group(&self, codes: &[Code], cpu: Option<u32>) -> io::Result<Reading> {
        self.trials.run(codes, cpu)
    }

    fn try_plan(&self, plan: &Plan) -> io::Result<()> {
        Group::open_all(plan, Pid::from_raw(0)).map(drop)
    }

    fn try_uncore(&self, uncore: &Uncore) -> io::Result<()> {
        let _limit = RaisedLimit::raise();
        uncore.open().map(drop)
    }

    fn run_load(&self, setup: &Setup) -> anyhow::Result<Result<Round, String>> {
        run(setup)
    }

    fn verdict(&self, setup: &Setup) -> anyhow::Result<Verdict> {
        verdict(setup, self.freshness)
    }
}

/// A program may move to them even if rprof is kept off them.
fn has_tickless_cpus() -> bool {
    let list = fs::read_to_string("/sys/devices/system/cpu/nohz_full").unwrap_or_default();
    cpulist::parse(list.trim()).is_some_and(|cpus| !cpus.is_empty())
}

/// A fault may have been a busy neighbour.
const FAULT_LIFETIME: Duration = Duration::from_secs(3600);

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Freshness {
    Cached,
    Anew,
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

/// Returns the run, and what the load printed.
fn run_load(setup: &Setup) -> anyhow::Result<(Run, String)> {
    let (setup, load) = setup.for_self_check();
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
