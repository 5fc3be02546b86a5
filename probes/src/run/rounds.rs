//! Visits trials until time is up, and watches for other work meanwhile.

use std::collections::HashMap;
use std::sync::{Arc, OnceLock};
use std::time::Instant;

use super::pool::Pool;
use super::scheduler::Scheduler;
use super::timed::Timed;
use super::timeline::best_rate;
use super::worker::Visit;
use crate::plan::Trial;
use crate::system::load::Ticks;
use crate::{Error, Processor, Routine};

pub struct Rounds {
    pub timed: Vec<Timed>,
    /// The share of their time that workers spent waiting for their CPUs.
    pub waiting: f64,
    /// The share of the watched CPUs' time that went to other processes or guests.
    pub foreign: f64,
}

/// Every trial is visited at least once, even past the deadline.
pub fn run_rounds(
    pool: &Pool,
    processor: &Processor,
    trials: Vec<Trial>,
    watched: &[u32],
    deadline: Instant,
    tick: &mut dyn FnMut(),
) -> Result<Rounds, Error> {
    let mut routines = HashMap::new();
    for Trial { kernel, .. } in &trials {
        if !routines.contains_key(kernel) {
            routines.insert(*kernel, Arc::new(Routine::assemble(*kernel, processor)?));
        }
    }
    let untimed = |trial| Timed {
        trial,
        rates: Vec::new(),
    };
    let mut timed: Vec<Timed> = trials.into_iter().map(untimed).collect();

    let (began, ticks) = (Instant::now(), Ticks::now(watched));
    let mut scheduler = Scheduler::default();
    while let Some(index) = scheduler.next(&timed, Instant::now() > deadline) {
        let (Timed { trial, rates }, start) = (&mut timed[index], Instant::now());
        let workers = match &trial.stand_in {
            Some(stand_in) if rates.len() % 2 == 1 => std::slice::from_ref(stand_in),
            _ => &trial.workers,
        };
        rates.push(visit(pool, workers, trial, &routines[&trial.kernel])?);
        scheduler.charge(start.elapsed());
        tick();
    }

    let usage = pool.usage()?;
    let own = usage.cpu.div_duration_f64(began.elapsed()) / watched.len() as f64;
    let busy = Ticks::now(watched).busy_share_since(ticks);
    Ok(Rounds {
        timed,
        waiting: (1.0 - usage.cpu.div_duration_f64(usage.wall)).max(0.0),
        foreign: busy.map_or(0.0, |busy| (busy - own).max(0.0)),
    })
}

fn visit(
    pool: &Pool,
    workers: &[usize],
    trial: &Trial,
    routine: &Arc<Routine>,
) -> Result<f64, Error> {
    let schedule = trial.schedule;
    let visit = Arc::new(Visit {
        kernel: trial.kernel,
        routine: Arc::clone(routine),
        schedule,
        cold: workers.len().into(),
        start: OnceLock::new(),
    });
    let shared = Arc::clone(&visit);
    let timelines = pool.on(workers, move |_, worker| worker.visit(&shared))?;
    let start = *visit.start.get().ok_or(Error::WorkerLost)?;
    Ok(best_rate(
        &timelines,
        start,
        schedule.window,
        schedule.windows,
    ))
}
