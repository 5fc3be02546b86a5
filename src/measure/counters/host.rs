//! All that the choice of counters asks of a machine, so that a recording can stand in for one.

use std::io;

use serde::{Deserialize, Serialize};

use super::self_check::Round;
use super::verdict::Verdict;
use super::{Code, Cpu, Plan, Pmus, Reading, Setup, Uncore};

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Settings {
    pub cpu: Cpu,
    pub allowed_cpus: Vec<u32>,
    /// `kernel.perf_event_max_sample_rate`
    pub samples_a_second: Option<u64>,
    pub has_tickless_cpus: bool,
}

pub trait Host {
    fn settings(&self) -> &Settings;

    fn pmus(&self) -> &Pmus;

    /// Counts a moment's work with a group, on a CPU if one is given.
    fn try_group(&self, codes: &[Code], cpu: Option<u32>) -> io::Result<Reading>;

    /// Opens all of a thread's groups at once.
    fn try_plan(&self, plan: &Plan) -> io::Result<()>;

    fn try_uncore(&self, uncore: &Uncore) -> io::Result<()>;

    /// Runs the self-check's load. The inner error is why that failed, and the outer one an
    /// interruption.
    fn run_load(&self, setup: &Setup) -> anyhow::Result<Result<Round, String>>;

    fn verdict(&self, setup: &Setup) -> anyhow::Result<Verdict> {
        let round = self.run_load(setup)?;
        Ok(round.map_or_else(Verdict::failed, |round| round.verdict(setup)))
    }
}
