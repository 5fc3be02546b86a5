//! The seconds for which a core stands still: after a mispredicted branch, on subnormal numbers, and
//! on atomics and lines that another core holds.

use super::Rates;
use crate::model::runtime::work::Work;

impl Rates {
    /// A miss is found only when its condition has been worked out.
    pub(super) fn branches(&self, work: &Work) -> f64 {
        let cycles = self.penalties.misprediction + self.cycles(&work.condition, work);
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
