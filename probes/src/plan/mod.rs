//! Decides what to time, on which CPUs and over how much memory. Nothing here touches the machine.

mod bandwidth;
mod compute;
pub mod sizes;
pub mod teams;
mod trial;

pub use trial::{Bench, Figure, Queue, Schedule, Trial};

use crate::kernel::Kernel;

impl Bench<'_> {
    pub fn trials(&self, quick: bool) -> Vec<Trial> {
        let mut trials = compute::roofs(self);
        trials.extend(bandwidth::roofs(self, quick || !self.team.in_detail));
        // A guest on the first core's SMT sibling may not pause once in ten seconds.
        if let [first, second, ..] = self.cpus
            && self.is_first()
            && first.core_type == second.core_type
        {
            let in_core = trials
                .iter_mut()
                .filter(|t| t.schedule.queue == Queue::Roof);
            in_core.for_each(|trial| trial.stand_in = Some(1));
        }
        if !quick && self.team.in_detail {
            trials.extend(compute::ceilings(self));
            trials.extend(bandwidth::ceilings(self));
        } else if self.is_first() {
            // The time of a loop cannot be predicted without these.
            trials.extend(compute::ceilings(self));
            trials.extend(bandwidth::for_the_model(self));
        }
        trials
    }

    fn trial(&self, figure: Figure, kernel: Kernel, schedule: Schedule) -> Trial {
        Trial {
            team: self.index,
            workers: self.team.workers.clone(),
            stand_in: None,
            figure,
            kernel,
            schedule,
        }
    }

    /// The memory that every worker has.
    pub fn arena(&self) -> u64 {
        self.sets.iter().map(|set| set.bytes).max().unwrap_or(0)
    }

    /// The team whose one thread gives the latencies and the size sweep.
    fn is_first(&self) -> bool {
        self.index == 0
    }
}
