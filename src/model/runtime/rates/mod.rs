//! How long each of a core's resources needs for some work, on one machine.

mod bandwidth;
mod in_core;
mod memory;
mod penalties;
mod stalls;
mod units;

use bandwidth::Bandwidth;
pub use memory::{LevelTimes, misplacement};
use penalties::Penalties;
use units::CoreRates;

use super::times::{Resource, Times};
use super::work::Work;
use crate::profile::{Level, Machine};

/// Of one thread, while `threads` are busy.
pub struct Rates {
    pub threads: u32,
    /// The most that were probed.
    pub machine_threads: u32,
    pub core: CoreRates,
    penalties: Penalties,
    levels: [Option<Bandwidth>; 4],
}

impl Rates {
    pub fn of(machine: &Machine, threads: u32) -> Option<Self> {
        Some(Self {
            threads,
            machine_threads: machine.compute.iter().map(|it| it.threads).max()?,
            core: CoreRates::of(machine, threads)?,
            penalties: Penalties::of(machine),
            levels: Level::ALL.map(|level| Bandwidth::of(machine, level, threads)),
        })
    }

    pub fn level(&self, level: Level) -> Option<&Bandwidth> {
        self.levels[level as usize].as_ref()
    }

    pub fn times(&self, work: &Work) -> Times {
        Times::new(work.body(), |resource| match resource {
            Resource::Arithmetic => self.arithmetic(work),
            Resource::Divider => self.divider(work),
            Resource::Issue => self.issue(work),
            Resource::Chain => self.chain(work),
            Resource::Level(Level::L1) => self.accesses(work),
            Resource::Level(level) => self.served(work, level),
            Resource::Latency => self.latency(work),
            Resource::Branches => self.branches(work),
            Resource::Subnormals => self.subnormals(work),
            Resource::Sharing => self.sharing(work),
        })
    }
}
