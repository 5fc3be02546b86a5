//! What this machine's kernel offers for an event set, before any of it is checked.

use std::fs;

use nix::unistd::Pid;
use rprof_probes::{allowed_cpus, cpulist};
use rprof_process::RaisedLimit;
use rprof_process::proc::kernel_setting;

use super::obstacle::Obstacle;
use super::perf::{Group, Trials};
use super::plan::Plan;
use super::planner::Planner;
use super::pmu::Pmus;
use super::set::{Cpu, EventSet};
use super::uncore::Uncore;

pub fn choose_set(own: Option<EventSet>) -> Result<EventSet, Obstacle> {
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
            Obstacle::new(
                format!("rprof has no event set for this CPU, {cpu}"),
                "write one as docs/counters.md shows, and give it with --events",
            )
        }),
    }
}

/// The set's memory controllers, if they exist and can be opened.
pub fn uncore(set: &EventSet) -> Result<Uncore, Obstacle> {
    let uncore = Uncore::find(set, &Pmus::of_this_machine()).map_err(|why| {
        let module = match Cpu::this_one().vendor.as_str() {
            "AuthenticAMD" => "amd_uncore",
            _ => "intel_uncore",
        };
        let remedy = format!("use bare metal and run `sudo modprobe {module}`");
        let remedy = (!set.uncores.is_empty()).then_some(remedy);
        Obstacle { why, remedy }
    })?;
    let _limit = RaisedLimit::raise();
    match uncore.open() {
        Ok(_) => Ok(uncore),
        Err(error) => Err(Obstacle::of_opening_uncore(&uncore.name, error)),
    }
}

pub fn plan(set: &EventSet, has_uncore: bool) -> Result<Plan, Obstacle> {
    let trials = Trials::default();
    let planner = Planner {
        pmus: &Pmus::of_this_machine(),
        allowed_cpus: &allowed_cpus().unwrap_or_default(),
        has_uncore,
        trial: &|codes, cpu| trials.run(codes, cpu),
    };
    let mut plan = planner.plan(set).map_err(Obstacle::of_plan)?;
    // The kernel lowers this limit by itself where interrupts are slow. Breakpoints are exempt.
    if let Some(rate @ 1..) = kernel_setting("perf_event_max_sample_rate")
        && !set.is_for_one_program()
    {
        plan.avoid_throttling(rate as u64, has_tickless_cpus());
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
    Ok(plan)
}

/// A program may move to them even if rprof is kept off them.
fn has_tickless_cpus() -> bool {
    let list = fs::read_to_string("/sys/devices/system/cpu/nohz_full").unwrap_or_default();
    cpulist::parse(list.trim()).is_some_and(|cpus| !cpus.is_empty())
}
