//! Notices a hypervisor that keeps the CPUs from the work that is being timed.

use rprof_probes::{Ticks, allowed_cpus};

use super::concern::Concern;
use super::supervise::Run;

/// About as much as the times of a program differ from run to run.
const TOLERATED_SHARE: f64 = 0.1;

pub struct Steal {
    cpus: Vec<u32>,
    before: Ticks,
}

impl Steal {
    pub fn watch() -> Self {
        let cpus = allowed_cpus().unwrap_or_default();
        let before = Ticks::now(&cpus);
        Self { cpus, before }
    }

    pub fn noted_in(self, mut run: Run) -> Run {
        let share = Ticks::now(&self.cpus).stolen_share_since(self.before);
        let share = share.filter(|&share| share > TOLERATED_SHARE);
        run.figures.concerns.extend(share.map(Concern::Stolen));
        run
    }
}
