//! Decides what will be counted on this machine, and whether it can be trusted.

use super::host::Host;
use super::obstacle::Obstacle;
use super::offer::{self, WRITE_A_SET};
use super::plan::Plan;
use super::self_check;
use super::set::EventSet;
use super::setup::Setup;
use super::verdict::Verdict;
use crate::profile::Level;

const CHECK_AGAIN: &str = "run `rprof doctor` on a quiet machine, which checks again";
/// Models are not numbered by their kind of core, so the very nearest may be of the wrong kind.
const MOST_BORROWED_SETS: usize = 3;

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
}
