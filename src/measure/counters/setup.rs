//! Decides what will be counted on this machine, and whether it can be trusted.

use rprof_probes::cpulist;

use super::host::Host;
use super::obstacle::Obstacle;
use super::offer::{self, WRITE_A_SET};
use super::plan::Plan;
use super::self_check::{self, Verdict};
use super::set::EventSet;
use super::uncore::Uncore;
use super::warning::CounterWarning;
use crate::profile::Level;

const CHECK_AGAIN: &str = "run `rprof doctor` on a quiet machine, which checks again";
/// Models are not numbered by their kind of core, so the very nearest may be of the wrong kind.
const MOST_BORROWED_SETS: usize = 3;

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
    /// Plans `own` or the built-in set for the host's CPU, and keeps what passes the self-check. The
    /// outer error is an interruption.
    pub fn checked(
        host: &dyn Host,
        own: Option<EventSet>,
    ) -> anyhow::Result<Result<Self, Obstacle>> {
        // This comes first and is quick, since it is the usual case.
        if own.is_none() && host.pmus().of_cores().is_empty() {
            return Ok(Err(Obstacle::new(
                "this machine exposes no hardware counters",
                "use bare metal, or a virtual machine with its PMU turned on",
            )));
        }
        let may_borrow = own.is_none();
        match offer::set_for(&host.settings().cpu, own) {
            Ok(set) => Self::checked_with(host, set),
            Err(lack) if may_borrow => Self::borrowed(host, lack),
            Err(obstacle) => Ok(Err(obstacle)),
        }
    }

    /// Tries the sets of the CPU's nearest relatives.
    fn borrowed(host: &dyn Host, lack: Obstacle) -> anyhow::Result<Result<Self, Obstacle>> {
        let cpu = &host.settings().cpu;
        let mut sets = EventSet::nearest_to(cpu);
        let is_hybrid = host.pmus().has("cpu_core");
        sets.retain(|set| is_hybrid == (set.cores.len() > 1));
        let mut first = None;
        for mut set in sets.into_iter().take(MOST_BORROWED_SETS) {
            let name = set.name.clone();
            set.tested_on = None;
            set.warnings.push(format!(
                "This CPU, {cpu}, has no event set of its own. That for {name} passed the self-check."
            ));
            match Self::checked_with(host, set)? {
                Ok(setup) => return Ok(Ok(setup)),
                Err(Obstacle { why, remedy }) => first.get_or_insert(Obstacle::new(
                    format!("{}, and with that for {name} {why}", lack.why),
                    remedy
                        .filter(|it| it != CHECK_AGAIN)
                        .unwrap_or(WRITE_A_SET.into()),
                )),
            };
        }
        Ok(Err(first.unwrap_or(lack)))
    }

    fn checked_with(host: &dyn Host, set: EventSet) -> anyhow::Result<Result<Self, Obstacle>> {
        let uncore = offer::uncore(host, &set);
        let planned = offer::plan(host, &set, uncore.is_ok());
        match planned.map(|plan| Self::unchecked(set, plan, uncore)) {
            Ok(setup) if self_check::is_possible(&setup) => setup.verified(
                |setup| host.verdict(setup),
                |set| offer::plan(host, set, false),
            ),
            other => Ok(other),
        }
    }

    pub fn unchecked(set: EventSet, plan: Plan, uncore: Result<Uncore, Obstacle>) -> Self {
        Self {
            set,
            plan,
            uncore,
            idle_bytes_per_second: None,
            verdict: None,
        }
    }

    /// Gives up what fails `check`, and checks again whenever that changes the groups.
    pub fn verified(
        mut self,
        check: impl Fn(&Self) -> anyhow::Result<Verdict>,
        plan_without_uncore: impl Fn(&EventSet) -> Result<Plan, Obstacle>,
    ) -> anyhow::Result<Result<Self, Obstacle>> {
        loop {
            let verdict = check(&self)?;
            if let Some(fault) = verdict.fault("flops") {
                // Counters that are right until they interrupt can still measure regions.
                if self.plan.flops_per_sample.take().is_none() {
                    let why = format!("the counters failed their self-check: {fault}");
                    return Ok(Err(Obstacle::new(why, CHECK_AGAIN)));
                }
            } else if let (Ok(_), Some(fault)) = (&self.uncore, verdict.fault(Level::Dram.name())) {
                let why = format!("they failed the self-check: {fault}");
                self.uncore = Err(Obstacle::new(why, CHECK_AGAIN));
                self.plan = match plan_without_uncore(&self.set) {
                    Ok(plan) => plan,
                    Err(obstacle) => return Ok(Err(obstacle)),
                };
            } else {
                for core in &mut self.plan.cores {
                    core.formulas
                        .retain(|quantity, _| verdict.fault(quantity.figure()).is_none());
                }
                self.verdict = Some(verdict);
                return Ok(Ok(self));
            }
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
