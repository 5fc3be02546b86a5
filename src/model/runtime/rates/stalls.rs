//! The seconds for which a core stands still: after a mispredicted branch, on subnormal numbers, and
//! on atomics and lines that another core holds.

use super::Rates;
use super::in_core::LOAD_CYCLES;
use crate::model::runtime::work::Work;
use crate::profile::Machine;

/// In cycles, as [`rprof_machine::Penalty`]. Usual values stand in for a machine file without them.
pub struct Penalties {
    pub misprediction: f64,
    pub reload: f64,
    pub subnormal: f64,
    pub subnormal_chain: f64,
    pub integer_divide: f64,
    pub gathered_lane: f64,
    pub masked_store: f64,
    pub atomic: f64,
    pub contended_atomic: f64,
    pub contended_store: f64,
    pub conflict_load: f64,
    pub conflict_update: f64,
}

impl Penalties {
    pub fn of(machine: &Machine) -> Self {
        let cycles = |event: &str, usual: f64| {
            let is_it = |it: &&rprof_machine::Penalty| it.event == event && it.cycles > 0.0;
            (machine.penalties.iter().find(is_it)).map_or(usual, |it| it.cycles)
        };
        Self {
            misprediction: cycles("misprediction", 20.0),
            reload: cycles("reload", 5.0),
            // Makers differ a hundredfold here, so nothing is assumed.
            subnormal: cycles("subnormal", 0.0),
            subnormal_chain: cycles("subnormal chain", 0.0),
            integer_divide: cycles("integer divide", 6.0),
            gathered_lane: cycles("gathered lane", 1.0),
            masked_store: cycles("masked store", 1.0),
            atomic: cycles("atomic", 18.0),
            contended_atomic: cycles("contended atomic", 100.0),
            contended_store: cycles("contended store", 30.0),
            conflict_load: cycles("conflict load", 0.0),
            conflict_update: cycles("conflict update", 0.0),
        }
    }
}

impl Rates {
    /// The probe's condition is in a register. One that depends on data is loaded and compared first.
    pub(super) fn branches(&self, work: &Work) -> f64 {
        let cycles = self.penalties.misprediction + LOAD_CYCLES + self.core.add_cycles;
        work.mispredictions * cycles / self.core.hertz
    }

    /// What they add to the rate of products, or to their latency in the loop's chain.
    pub(super) fn subnormals(&self, work: &Work) -> f64 {
        let (penalties, core, chain) = (&self.penalties, &self.core, &work.carried);
        let usual = core.hertz / core.unit(8).fmas;
        let by_rate = work.subnormals * (penalties.subnormal - usual).max(0.0);
        let links = f64::from(chain.multiplies) + f64::from(chain.fmas) + f64::from(chain.divides);
        let slowed = links * work.iterations * work.subnormal_share();
        let by_latency = slowed * (penalties.subnormal_chain - core.multiply_cycles).max(0.0);
        by_rate.max(by_latency) / core.hertz
    }

    /// The probes are of two threads, and a line serves one at a time.
    pub(super) fn sharing(&self, work: &Work) -> f64 {
        let (penalties, rivals) = (&self.penalties, f64::from(self.threads / 2));
        let atomics = work.contended_stores.min(work.atomics);
        let contended = atomics * (penalties.contended_atomic - penalties.atomic).max(0.0)
            + (work.contended_stores - atomics) * penalties.contended_store;
        (work.atomics * penalties.atomic + contended * rivals) / self.core.hertz
    }
}
