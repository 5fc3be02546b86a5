//! Visits trials until time is up, and watches for other work meanwhile.

use std::collections::HashMap;
use std::sync::{Arc, OnceLock};
use std::time::Instant;

use super::pool::Pool;
use super::scheduler::Scheduler;
use super::timeline::best_rate;
use super::worker::Visit;
use crate::plan::{Figure, Trial};
use crate::system::load::Ticks;
use crate::{Error, Processor, Routine};

/// A trial and its iterations a second on each visit.
#[derive(Clone, Debug)]
pub struct Timed {
    pub trial: Trial,
    pub rates: Vec<f64>,
}

impl Timed {
    pub fn best(&self) -> f64 {
        self.rates.iter().copied().fold(0.0, f64::max)
    }

    /// The best rate in its figure's own unit, so that rivals can be compared.
    pub fn score(&self) -> f64 {
        let work = self.trial.kernel.work();
        let per_iteration = match &self.trial.figure {
            Figure::Bandwidth { set, .. } => work.bytes_at(set.level),
            Figure::Ceiling { level, .. } => work.bytes_at(level),
            Figure::Compute { .. } | Figure::Intensity(_) => work.flops,
            _ => work.operations,
        };
        self.best() * per_iteration as f64
    }

    /// How well the best repeats: the run is cut into five stretches, and this is how far the
    /// median of their bests fell below the best of all, as a share of it.
    pub fn spread(&self) -> Option<f64> {
        let stretches = self.rates.chunks(self.rates.len().div_ceil(5).max(1));
        let best_of = |rates: &[f64]| rates.iter().copied().fold(0.0, f64::max);
        let mut bests: Vec<f64> = stretches.map(best_of).collect();
        bests.sort_by(f64::total_cmp);
        (bests.len() > 1).then(|| 1.0 - bests[(bests.len() - 1) / 2] / self.best())
    }
}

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
