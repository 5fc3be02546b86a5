//! One probe of the machine, from finding its CPUs to the finished figures.

use std::time::{Instant, SystemTime};

use crate::run::{Pool, run_rounds};
use crate::setup::{Memory, Options, Setup};
use crate::system::cpulist;
use crate::topology::Topology;
use crate::{Conditions, Error, Kernel, Machine, summary};

/// Measures the CPUs that the calling thread may use. It calls `progress` on that thread, between
/// timings, with the share that is done.
pub fn probe(options: Options, progress: &mut dyn FnMut(f64)) -> Result<Machine, Error> {
    let began = Instant::now();
    let mut setup = Setup::new(options)?;
    let budget = setup.budget();
    let pool = Pool::new(setup.cpus.iter().map(|cpu| cpu.id).collect())?;
    if !pool.pinned {
        let message = "threads could not be pinned to CPUs, so the roofs may be low";
        setup.warn("roofs-unpinned", message.into());
    }
    let memory = setup.allocate(&pool, began + budget.mul_f64(0.6))?;

    let rounds = run_rounds(
        &pool,
        &setup.processor,
        setup.trials(&memory),
        &setup.watched(),
        began + budget,
        &mut || progress(began.elapsed().div_duration_f64(budget).min(1.0)),
    )?;
    drop(pool);

    let used = Topology {
        cpus: setup.cpus.clone(),
    };
    let threads = used.cpus.len() as u32;
    let granted = |quota: f64| (quota / f64::from(threads)).min(1.0);
    let throttled = 1.0 - setup.limits.cpu_quota.map_or(1.0, granted);
    let since_1970 = SystemTime::UNIX_EPOCH.elapsed().ok();
    let mut machine = Machine {
        cpu: setup.processor.name.clone(),
        measured_at: since_1970.map(|time| time.as_secs()),
        caches: used.caches(setup.processor.victim_l3),
        conditions: Some(Conditions {
            quick: options.quick,
            seconds: began.elapsed().as_secs_f64(),
            cpus: cpulist::format(used.cpus.iter().map(|cpu| cpu.id)),
            sockets: used.sockets(),
            numa_nodes: used.numa_nodes(),
            cores: used.cores(),
            threads,
            huge_pages: memory.huge_pages,
            other_load: rounds.foreign.max(rounds.waiting - throttled),
        }),
        warnings: setup.warnings,
        ..Machine::default()
    };
    summary::fill(&mut machine, &rounds.timed, &setup.teams, &setup.cpus);
    Ok(machine)
}

/// What the calling thread may use, as the OS gives it.
#[derive(Default)]
pub struct Local {
    /// In the order in which a probe adds threads.
    pub cpus: Vec<u32>,
    pub caches: Vec<crate::Cache>,
    pub is_amd: bool,
}

pub fn local() -> Result<Local, Error> {
    let Setup {
        cpus, processor, ..
    } = Setup::new(Options::default())?;
    Ok(Local {
        cpus: cpus.iter().map(|cpu| cpu.id).collect(),
        caches: Topology { cpus }.caches(processor.victim_l3),
        is_amd: processor.is_amd,
    })
}

/// Every kernel that a full probe of this machine runs.
pub fn kernels() -> Result<Vec<Kernel>, Error> {
    let setup = Setup::new(Options::default())?;
    let memory = Memory {
        local: vec![u64::MAX; setup.cpus.len()],
        ..Memory::default()
    };
    let mut seen = std::collections::HashSet::new();
    let kernels = setup.trials(&memory).into_iter().map(|trial| trial.kernel);
    Ok(kernels.filter(|kernel| seen.insert(*kernel)).collect())
}

/// The bytes that the machine and this process's cgroup both have free, if either says.
pub fn free_memory() -> Option<u64> {
    crate::system::Limits::read(std::path::Path::new("/")).memory_free
}
