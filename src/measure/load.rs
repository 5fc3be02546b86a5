//! Notices a hypervisor or other work that takes rprof's CPUs, which would pass for slow code.

use std::time::Instant;

use nix::sys::resource::{UsageWho, getrusage};
use nix::sys::time::TimeValLike;
use rprof_probes::{Ticks, allowed_cpus};

use super::supervise::Run;
use super::warning::{CPU_CONTENTION, RunWarning};
use crate::profile::{Row, Warning};

/// About as much as the times of a program differ from run to run.
const TOLERATED_STEAL: f64 = 0.1;
const TOLERATED_WORK: f64 = 0.2;
/// The kernel counts in ticks of up to 10 ms.
const LEAST_SECONDS: f64 = 0.5;

pub struct Load {
    cpus: Vec<u32>,
    ticks: Ticks,
    own_seconds: f64,
    since: Instant,
}

impl Load {
    pub fn watch() -> Self {
        let cpus = allowed_cpus().unwrap_or_default();
        Self {
            ticks: Ticks::now(&cpus),
            own_seconds: own_seconds(),
            since: Instant::now(),
            cpus,
        }
    }

    /// Notes stolen time alone, since other work may have had CPUs that the program did not want.
    pub(super) fn noted_in(self, mut run: Run) -> Run {
        let share = Ticks::now(&self.cpus).stolen_share_since(self.ticks);
        let share = share.filter(|&share| share > TOLERATED_STEAL);
        run.figures.warnings.extend(share.map(RunWarning::Stolen));
        run
    }

    /// Warns of all that took the CPUs, unless a run already has.
    pub fn warn(&self, warnings: &mut Vec<Warning>) {
        if warnings.iter().all(|it| it.kind != CPU_CONTENTION) {
            warnings.extend(self.warning());
        }
    }

    /// Advice must not count on CPUs that other work had.
    pub(super) fn note_other_work(&self, total: &mut Row) {
        let share = self.other_work(total.cpu_seconds.unwrap_or(0.0));
        if let Some((detail, share)) = total.detail.as_mut().zip(share) {
            detail.taken_cpus = share * self.cpus.len() as f64;
        }
    }

    /// Its share of the CPUs, if that is notable. A program that is still running has its
    /// `cpu_seconds` counted nowhere else.
    fn other_work(&self, cpu_seconds: f64) -> Option<f64> {
        let seconds = self.since.elapsed().as_secs_f64();
        let own = cpu_seconds.max(own_seconds() - self.own_seconds);
        let other = Ticks::now(&self.cpus).busy_share_since(self.ticks)?
            - own / seconds / self.cpus.len() as f64;
        (seconds >= LEAST_SECONDS && other > TOLERATED_WORK).then_some(other)
    }

    fn warning(&self) -> Option<Warning> {
        self.other_work(0.0).map(|other| Warning {
            kind: Warning::MACHINE_BUSY.into(),
            message: format!(
                "Other work took {:.0}% of these CPUs' time, so the times may say more of it than \
                 of the program. Run again on an idle machine.",
                other * 100.0
            ),
        })
    }
}

/// Of rprof, and of all that it has run.
fn own_seconds() -> f64 {
    let usages = [UsageWho::RUSAGE_SELF, UsageWho::RUSAGE_CHILDREN].map(getrusage);
    let times = usages
        .iter()
        .flatten()
        .map(|it| it.user_time() + it.system_time());
    times
        .map(|time| time.num_microseconds() as f64 * 1e-6)
        .sum()
}
