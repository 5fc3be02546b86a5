//! What will be counted on this machine.

use rprof_probes::cpulist;

use super::obstacle::Obstacle;
use super::plan::Plan;
use super::set::EventSet;
use super::uncore::Uncore;
use super::verdict::Verdict;
use super::warning::CounterWarning;
use crate::profile::Level;

#[derive(Clone, Debug)]
pub struct Setup {
    pub set: EventSet,
    pub plan: Plan,
    pub uncore: Result<Uncore, Obstacle>,
    pub idle_bytes_per_second: Option<f64>,
    /// `None` for a set that cannot be checked at all.
    pub verdict: Option<Verdict>,
}

impl Setup {
    pub fn unchecked(set: EventSet, plan: Plan, uncore: Result<Uncore, Obstacle>) -> Self {
        Self {
            set,
            plan,
            uncore,
            idle_bytes_per_second: None,
            verdict: None,
        }
    }

    /// Call this while the program is not running.
    pub fn measure_idle_traffic(&mut self) {
        self.idle_bytes_per_second = self.uncore.as_ref().ok().and_then(Uncore::idle_rate);
    }

    /// Why these counters might put no dot on a roofline, or one in the wrong place.
    pub fn shortfall(&self) -> Option<Obstacle> {
        if let Some(cpus) = &self.plan.only_cpus_with_flops {
            let cpus = cpulist::format(cpus.iter().copied());
            return Some(Obstacle::new(
                format!("only some CPUs ({cpus}) can count FLOPs"),
                format!("start rprof with `taskset -c {cpus} rprof`"),
            ));
        }
        let has_dram = self.uncore.is_ok() || self.plan.counts(Level::Dram.name());
        let verdict = self.verdict.as_ref();
        let why = match verdict.and_then(|it| it.least_dram_share) {
            _ if verdict.is_some_and(Verdict::has_right_dram) => return None,
            // Whoever gives breakpoints for FLOPs alone has asked for just those.
            _ if self.set.is_for_one_program() && !has_dram => return None,
            Some(share) => format!(
                "the counters saw as little as {:.0}% of the DRAM traffic in their self-check",
                100.0 * share
            ),
            None if has_dram => "the counters' DRAM traffic could not be checked".into(),
            None => "the counters give no DRAM traffic here".into(),
        };
        let remedy = self.uncore.clone().err().and_then(|it| it.remedy);
        Some(Obstacle { why, remedy })
    }

    pub(super) fn warnings(&self) -> Vec<CounterWarning> {
        let levels = [Level::L1, Level::L2, Level::L3].map(Level::name);
        let uncounted: Vec<_> = levels
            .into_iter()
            .filter(|it| !self.plan.counts(it))
            .collect();
        let of_cores = self.set.cores.iter().flat_map(|core| &core.warnings);
        let of_uncore = self.uncore.iter().flat_map(|uncore| &uncore.warnings);
        let mut of_set: Vec<_> = self
            .set
            .warnings
            .iter()
            .chain(of_cores)
            .chain(of_uncore)
            .cloned()
            .collect();
        of_set.dedup();
        let dram = match &self.uncore {
            Ok(uncore) => {
                CounterWarning::SocketWide(uncore.name.clone(), self.idle_bytes_per_second)
            }
            Err(obstacle) => CounterWarning::NoUncore {
                obstacle: obstacle.clone(),
                is_estimated: self.plan.counts(Level::Dram.name()),
            },
        };
        let warnings = [
            self.set
                .is_for_one_program()
                .then_some(CounterWarning::Unchecked),
            Some(dram),
            (!uncounted.is_empty()).then_some(CounterWarning::LevelsNotCounted(uncounted)),
            (!of_set.is_empty()).then(|| CounterWarning::OfSet(of_set.join(" "))),
        ];
        warnings.into_iter().flatten().collect()
    }
}
