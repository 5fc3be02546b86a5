//! Decides what will be counted on this machine, and whether it can be trusted.

use nix::sched::{CpuSet, sched_getaffinity};
use nix::unistd::Pid;

use super::caveat::Caveat;
use super::obstacle::Obstacle;
use super::perf::{Group, try_out};
use super::plan::Plan;
use super::planner::Planner;
use super::pmu::Pmus;
use super::self_check::{self, Freshness, Verdict};
use super::set::{Cpu, EventSet};
use super::uncore::Uncore;
use crate::measure::privileges::kernel_setting;
use crate::profile::Level;

/// Over twice what any core does in a second.
const MOST_FLOPS_A_SECOND: u64 = 1_000_000_000_000;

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
    /// Plans `own` or the built-in set for this CPU, and keeps what passes the self-check. The
    /// outer error is an interruption.
    pub fn checked(
        own: Option<EventSet>,
        freshness: Freshness,
    ) -> anyhow::Result<Result<Self, Obstacle>> {
        let mut setup = match choose_set(own).and_then(|set| Self::unchecked(set, None)) {
            Ok(setup) if self_check::is_possible(&setup) => setup,
            other => return Ok(other),
        };
        let mut verdict = self_check::verdict(&setup, freshness)?;
        if let (Ok(_), Some(fault)) = (&setup.uncore, verdict.fault(Level::Dram.name())) {
            // The cores' estimate takes its place, in other groups, which need their own check.
            let obstacle = Obstacle::without_remedy(format!("they failed the self-check: {fault}"));
            setup = match Self::unchecked(setup.set, Some(obstacle)) {
                Ok(setup) => setup,
                failed => return Ok(failed),
            };
            verdict = self_check::verdict(&setup, freshness)?;
        }
        if let Some(fault) = verdict.fault("flops") {
            let why = format!("the counters failed their self-check: {fault}");
            let remedy = "run `rprof doctor` on a quiet machine, which checks again";
            return Ok(Err(Obstacle::new(why, remedy)));
        }
        for core in &mut setup.plan.cores {
            core.formulas
                .retain(|quantity, _| verdict.fault(quantity.figure()).is_none());
        }
        setup.verdict = Some(verdict);
        Ok(Ok(setup))
    }

    fn unchecked(set: EventSet, against_uncore: Option<Obstacle>) -> Result<Self, Obstacle> {
        let pmus = Pmus::of_this_machine();
        let uncore = against_uncore.map_or_else(|| usable_uncore(&set, &pmus), Err);
        let planner = Planner {
            pmus: &pmus,
            allowed_cpus: &allowed_cpus(),
            has_uncore: uncore.is_ok(),
            trial: &try_out,
        };
        let mut plan = planner.plan(&set).map_err(Obstacle::of_plan)?;
        // The kernel stops a counter that takes samples too fast, and lowers that limit by itself.
        if let Some(rate @ 1..) = kernel_setting("perf_event_max_sample_rate")
            && !set.is_for_one_program()
        {
            let least = MOST_FLOPS_A_SECOND / rate as u64;
            plan.flops_per_sample = plan.flops_per_sample.map(|flops| flops.max(least));
        }
        let open = |plan: &Plan| Group::open_all(plan, Pid::from_raw(0));
        // Some virtual PMUs count, but cannot interrupt to take a sample.
        if open(&plan).is_err() {
            plan.flops_per_sample = None;
        }
        // Breakpoints cannot take turns as counters do.
        if let Err(error) = open(&plan) {
            let why = format!("the events cannot all be open at once: {error}");
            return Err(Obstacle::new(why, "use fewer; a CPU has four breakpoints"));
        }
        Ok(Self {
            set,
            plan,
            uncore,
            idle_bytes_per_second: None,
            verdict: None,
        })
    }

    /// Call this while the program is not running.
    pub fn measure_idle_traffic(&mut self) {
        self.idle_bytes_per_second = self.uncore.as_ref().ok().and_then(Uncore::idle_rate);
    }

    /// Why these counters can put no dot on a roofline, if they cannot.
    pub fn shortfall(&self) -> Option<Obstacle> {
        let obstacle = self.uncore.as_ref().err()?;
        (!self.set.is_for_one_program() && !self.plan.counts(Level::Dram.name())).then(|| {
            Obstacle {
                why: "the counters give no DRAM traffic here".into(),
                ..obstacle.clone()
            }
        })
    }

    pub(super) fn caveats(&self) -> Vec<Caveat> {
        let levels = [Level::L1, Level::L2, Level::L3].map(Level::name);
        let uncounted: Vec<_> = levels
            .into_iter()
            .filter(|it| !self.plan.counts(it))
            .collect();
        let of_cores = self.set.cores.iter().flat_map(|core| &core.caveats);
        let of_uncore = self.uncore.iter().flat_map(|uncore| &uncore.caveats);
        let mut of_set: Vec<_> = self
            .set
            .caveats
            .iter()
            .chain(of_cores)
            .chain(of_uncore)
            .cloned()
            .collect();
        of_set.dedup();
        let dram = match &self.uncore {
            Ok(uncore) => Caveat::SocketWide(uncore.name.clone(), self.idle_bytes_per_second),
            Err(obstacle) => Caveat::NoUncore {
                obstacle: obstacle.clone(),
                is_estimated: self.plan.counts(Level::Dram.name()),
            },
        };
        let caveats = [
            self.set.is_for_one_program().then_some(Caveat::Unchecked),
            Some(dram),
            (!uncounted.is_empty()).then_some(Caveat::LevelsNotCounted(uncounted)),
            (!of_set.is_empty()).then(|| Caveat::OfSet(of_set.join(" "))),
        ];
        caveats.into_iter().flatten().collect()
    }
}

fn choose_set(own: Option<EventSet>) -> Result<EventSet, Obstacle> {
    match own {
        // This comes first and is quick, since it is the usual case.
        None if Pmus::of_this_machine().of_cores().is_empty() => Err(Obstacle::new(
            "this machine exposes no hardware counters",
            "use bare metal, or a virtual machine with its PMU turned on",
        )),
        _ => set_for(&Cpu::this_one(), own),
    }
}

/// `own` if it suits the CPU, or without one the built-in set.
pub fn set_for(cpu: &Cpu, own: Option<EventSet>) -> Result<EventSet, Obstacle> {
    match own {
        Some(set) if set.is_for(cpu) => Ok(set),
        Some(set) => Err(Obstacle::new(
            format!("the event set \"{}\" is not for this CPU", set.name),
            format!("add \"{cpu}\" to its cpus if its events are right for it"),
        )),
        None => EventSet::for_cpu(cpu).ok_or_else(|| {
            let why = format!("rprof has no event set for this CPU, {cpu}");
            Obstacle::new(
                why,
                "write one as docs/counters.md shows, and give it with --events",
            )
        }),
    }
}

fn usable_uncore(set: &EventSet, pmus: &Pmus) -> Result<Uncore, Obstacle> {
    let uncore = Uncore::find(set, pmus).map_err(|why| {
        let module = if Cpu::this_one().vendor == "AuthenticAMD" {
            "amd_uncore"
        } else {
            "intel_uncore"
        };
        match set.uncores.is_empty() {
            true => Obstacle::without_remedy(why),
            false => Obstacle::new(
                why,
                format!("use bare metal and run `sudo modprobe {module}`"),
            ),
        }
    })?;
    let _limit = super::descriptors::RaisedLimit::new();
    uncore
        .open()
        .map_err(|error| Obstacle::of_opening_uncore(&uncore.name, error))?;
    Ok(uncore)
}

fn allowed_cpus() -> Vec<u32> {
    let allowed = sched_getaffinity(Pid::from_raw(0)).unwrap_or_default();
    let cpus = (0..CpuSet::count()).filter(|&cpu| allowed.is_set(cpu) == Ok(true));
    cpus.map(|cpu| cpu as u32).collect()
}
