//! The machine that rprof runs on, as a [`Host`].

use std::{fs, io};

use nix::unistd::Pid;
use rprof_probes::{allowed_cpus, cpulist};
use rprof_process::RaisedLimit;
use rprof_process::proc::kernel_setting;

use super::host::{Host, Settings};
use super::perf::{Group, Trials};
use super::self_check::{self, Freshness, Round, Verdict};
use super::{Code, Cpu, Plan, Pmus, Reading, Setup, Uncore};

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
        self_check::run(setup)
    }

    fn verdict(&self, setup: &Setup) -> anyhow::Result<Verdict> {
        self_check::verdict(setup, self.freshness)
    }
}

/// A program may move to them even if rprof is kept off them.
fn has_tickless_cpus() -> bool {
    let list = fs::read_to_string("/sys/devices/system/cpu/nohz_full").unwrap_or_default();
    cpulist::parse(list.trim()).is_some_and(|cpus| !cpus.is_empty())
}
