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
    /// Of the norm that joins them.
    order: f64,
}

impl Times {
    /// Resources overlap well but not wholly: two that are equally busy take 1.19 times as long. In
    /// a `body` of many more instructions than the window they are busy by turns, which makes it 1.41.
    pub fn new(body: f64, seconds: impl Fn(Resource) -> f64) -> Self {
        Self {
            seconds: Resource::ALL.map(seconds),
            order: 2.0 + 2.0 * (WINDOW / body).min(1.0),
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
        let (mut stalls, mut misses, mut powers) = (0.0, 0.0_f64, 0.0);
        for (resource, seconds) in self.all() {
            match resource {
                // The core does nothing else meanwhile.
                Resource::Branches | Resource::Subnormals | Resource::Sharing => stalls += seconds,
                // Lines from all levels pass through the same queue of misses.
                Resource::Level(Level::L2 | Level::L3 | Level::Dram) => misses += seconds,
                _ => powers += seconds.powf(self.order),
            }
        }
        stalls + (powers + misses.powf(self.order)).powf(1.0 / self.order)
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
