//! The CPU seconds for which each of a core's resources is busy, and the time that they take together.

use crate::profile::Level;

/// The instructions among which a core looks for work for all its units.
pub const WINDOW: f64 = 64.0;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Resource {
    Arithmetic,
    Divider,
    Issue,
    Chain,
    Level(Level),
    Latency,
    Branches,
    Subnormals,
    Sharing,
}

const IN_CORE: [Resource; 5] = [
    Resource::Arithmetic,
    Resource::Divider,
    Resource::Issue,
    Resource::Chain,
    Resource::Level(Level::L1),
];
/// Lines from all these pass through the same queue.
const MISSES: [Resource; 3] = [
    Resource::Level(Level::L2),
    Resource::Level(Level::L3),
    Resource::Level(Level::Dram),
];
/// The core does nothing else meanwhile.
const STALLS: [Resource; 3] = [Resource::Branches, Resource::Subnormals, Resource::Sharing];

impl Resource {
    const ALL: [Self; 12] = [
        Self::Arithmetic,
        Self::Divider,
        Self::Issue,
        Self::Chain,
        Self::Level(Level::L1),
        Self::Level(Level::L2),
        Self::Level(Level::L3),
        Self::Level(Level::Dram),
        Self::Latency,
        Self::Branches,
        Self::Subnormals,
        Self::Sharing,
    ];

    pub fn name(self) -> &'static str {
        match self {
            Self::Arithmetic => "arithmetic",
            Self::Divider => "the divider",
            Self::Issue => "instruction issue",
            Self::Chain => "a dependency chain",
            Self::Level(level) => level.name(),
            Self::Latency => "memory latency",
            Self::Branches => "branch prediction",
            Self::Subnormals => "subnormal arithmetic",
            Self::Sharing => "sharing between threads",
        }
    }
}

#[derive(Clone, Copy, Debug)]
pub struct Times {
    seconds: [f64; Resource::ALL.len()],
    /// Of the norm that joins the core's own.
    order: f64,
}

impl Times {
    /// A core that sees many iterations at once keeps all its units busy, and the busiest sets the
    /// pace. In a `body` of many more instructions than the window they are busy by turns, and two
    /// that are equally busy take 1.41 times as long as one.
    pub fn new(body: f64, seconds: impl Fn(Resource) -> f64) -> Self {
        Self {
            seconds: Resource::ALL.map(seconds),
            order: 2.0 + 2.0 * WINDOW / body.max(1.0),
        }
    }

    pub fn all(&self) -> impl Iterator<Item = (Resource, f64)> {
        Resource::ALL.into_iter().zip(self.seconds)
    }

    pub fn of(&self, resource: Resource) -> f64 {
        self.all()
            .find(|it| it.0 == resource)
            .map_or(0.0, |it| it.1)
    }

    pub fn together(&self) -> f64 {
        self.with_core_slowed(1.0)
    }

    /// The shortest and the longest time that the model accounts for: half and twice its own, and
    /// beyond that what no profile shows. A contended line can cost a tenth of what it did in the
    /// probe, and another thread or guest may have half of the core.
    pub fn plausible(&self) -> [f64; 2] {
        let together = self.together();
        let uncontended = together - self.of(Resource::Sharing);
        [
            f64::min(together / 2.0, 2.0 * uncontended),
            together + self.with_core_slowed(2.0),
        ]
    }

    fn with_core_slowed(&self, factor: f64) -> f64 {
        let of = |resources: &'static [Resource]| resources.iter().map(|&it| self.of(it));
        let busiest = of(&IN_CORE).fold(f64::MIN_POSITIVE, f64::max);
        let powers = of(&IN_CORE).map(|it| (it / busiest).powf(self.order));
        let core = factor * busiest * powers.sum::<f64>().powf(1.0 / self.order);
        let memory = of(&MISSES).sum::<f64>().max(self.of(Resource::Latency));
        // Lines are fetched only a little ahead of their use, so each side waits for the other at times.
        of(&STALLS).sum::<f64>() + core.hypot(memory)
    }

    pub fn share(&self, resource: Resource) -> f64 {
        self.of(resource) / self.together()
    }

    pub fn busiest(&self) -> (Resource, f64) {
        (self.all().max_by(|a, b| a.1.total_cmp(&b.1))).unwrap_or((Resource::Issue, 0.0))
    }

    pub fn scaled(self, factor: impl Fn(Resource) -> f64) -> Self {
        Self {
            seconds: Resource::ALL.map(|it| self.of(it) * factor(it)),
            ..self
        }
    }

    /// These times, but those of `before` for the resources in `kept`.
    pub fn keeping(self, before: &Self, kept: &[Resource]) -> Self {
        let seconds = |it| if kept.contains(&it) { before } else { &self }.of(it);
        Self {
            seconds: Resource::ALL.map(seconds),
            ..self
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn times(body: f64, busy: [Resource; 2]) -> Times {
        Times::new(body, |it| f64::from(busy.contains(&it)))
    }

    #[test]
    fn units_overlap_in_a_short_loop_and_take_turns_in_a_long_one() {
        let together = |body| times(body, [Resource::Arithmetic, Resource::Issue]).together();
        assert!(together(5.0) < 1.03 && together(5000.0) > 1.4);
    }

    #[test]
    fn a_neighbour_on_the_core_slows_its_units_and_not_its_memory() {
        let worst = |resource| times(5.0, [resource; 2]).plausible()[1];
        assert_eq!(
            [Resource::Issue, Resource::Level(Level::Dram)].map(worst),
            [3.0, 2.0]
        );
    }
}
