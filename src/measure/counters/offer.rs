//! What a machine offers for an event set, before any of it is checked.

use super::host::Host;
use super::obstacle::Obstacle;
use super::plan::Plan;
use super::planner::Planner;
use super::set::{Cpu, EventSet};
use super::uncore::Uncore;

pub(super) const WRITE_A_SET: &str =
    "write one as docs/counters.md shows, and give it with --events";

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
                WRITE_A_SET,
            )
        }),
    }
}

/// The set's memory controllers, if they exist and can be opened.
pub fn uncore(host: &dyn Host, set: &EventSet) -> Result<Uncore, Obstacle> {
    let uncore = Uncore::find(set, host.pmus()).map_err(|why| {
        let module = match host.settings().cpu.vendor.as_str() {
            "AuthenticAMD" => "amd_uncore",
            _ => "intel_uncore",
        };
        let remedy = format!("use bare metal and run `sudo modprobe {module}`");
        let remedy = (!set.uncores.is_empty()).then_some(remedy);
        Obstacle { why, remedy }
    })?;
    match host.try_uncore(&uncore) {
        Ok(()) => Ok(uncore),
        Err(error) => Err(Obstacle::of_opening_uncore(&uncore.name, error)),
    }
}

pub fn plan(host: &dyn Host, set: &EventSet, has_uncore: bool) -> Result<Plan, Obstacle> {
    let settings = host.settings();
    let planner = Planner {
        pmus: host.pmus(),
        allowed_cpus: &settings.allowed_cpus,
        has_uncore,
        trial: &|codes, cpu| host.try_group(codes, cpu),
    };
    let mut plan = planner.plan(set).map_err(Obstacle::of_plan)?;
    // The kernel lowers this limit by itself where interrupts are slow. Breakpoints are exempt.
    if let Some(rate @ 1..) = settings.samples_a_second
        && !set.is_for_one_program()
    {
        plan.avoid_throttling(rate, settings.has_tickless_cpus);
    }
    // Some virtual PMUs count, but cannot interrupt to take a sample.
    if host.try_plan(&plan).is_err() {
        plan.flops_per_sample = None;
    }
    // Breakpoints cannot take turns as counters do.
    if let Err(error) = host.try_plan(&plan) {
        let why = format!("the events cannot all be open at once: {error}");
        return Err(Obstacle::new(why, "use fewer; a CPU has four breakpoints"));
    }
    Ok(plan)
}
