//! A kernel's tuning space, and points in it.

use std::collections::BTreeMap;
use std::ops::RangeInclusive;

use super::{Error, host};
use crate::simd::Isa;

#[derive(Clone, Debug)]
pub struct Parameter {
    pub name: &'static str,
    pub help: &'static str,
    /// What is worth trying. The first is the naive choice.
    pub values: Vec<String>,
    /// The numbers that it takes besides.
    range: Option<RangeInclusive<usize>>,
}

impl Parameter {
    pub fn choice(name: &'static str, help: &'static str, values: &[impl ToString]) -> Self {
        Self {
            name,
            help,
            values: values.iter().map(ToString::to_string).collect(),
            range: None,
        }
    }

    pub fn switch(name: &'static str, help: &'static str) -> Self {
        Self::choice(name, help, &["off", "on"])
    }

    pub fn number(
        name: &'static str,
        help: &'static str,
        values: &[usize],
        range: RangeInclusive<usize>,
    ) -> Self {
        Self {
            range: Some(range),
            ..Self::choice(name, help, values)
        }
    }

    pub fn streaming_stores() -> Self {
        Self::switch("streaming-stores", "write past the caches")
    }

    /// Its candidates are in bytes.
    pub fn prefetch() -> Self {
        let help = "bytes to prefetch ahead, or 0";
        Self::number("prefetch", help, &[0, 512, 1024, 2048, 4096], 0..=1 << 20)
    }

    pub fn check(&self, value: &str) -> Result<(), Error> {
        let name = self.name;
        match &self.range {
            Some(range) if value.parse().is_ok_and(|number| range.contains(&number)) => Ok(()),
            Some(range) => Err(Error::Usage(format!(
                "{name} cannot be {value:?}. Give a whole number from {} to {}",
                range.start(),
                range.end()
            ))),
            None if self.values.iter().any(|known| known == value) => Ok(()),
            None => Err(Error::Usage(format!(
                "{name} cannot be {value:?} here. Choose from {}",
                self.values.join(", ")
            ))),
        }
    }
}

/// A value for every parameter. Asking for one that the kernel lacks gives 0, off or "".
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Settings(pub BTreeMap<String, String>);

impl Settings {
    pub fn text(&self, name: &str) -> &str {
        self.0.get(name).map_or("", String::as_str)
    }

    pub fn number(&self, name: &str) -> usize {
        self.text(name).parse().unwrap_or(0)
    }

    /// A number for which 0 means no limit.
    pub fn limit(&self, name: &str) -> usize {
        match self.number(name) {
            0 => usize::MAX,
            limit => limit,
        }
    }

    pub fn is_on(&self, name: &str) -> bool {
        self.text(name) == "on"
    }

    pub fn set(&mut self, name: &str, value: &str) {
        self.0.insert(name.into(), value.into());
    }
}

/// A rung of a ladder: what it changes from the one before.
#[derive(Clone, Debug)]
pub struct Step {
    pub name: &'static str,
    pub changes: Vec<(&'static str, String)>,
}

impl Step {
    pub fn new(name: &'static str) -> Self {
        let changes = Vec::new();
        Self { name, changes }
    }

    pub fn set(mut self, parameter: &'static str, value: impl ToString) -> Self {
        self.changes.push((parameter, value.to_string()));
        self
    }

    pub fn on(self, parameter: &'static str) -> Self {
        self.set(parameter, "on")
    }

    pub fn threads() -> Self {
        Self::new("threads").set("threads", host().cpus.len())
    }

    pub fn affinity() -> Self {
        Self::new("affinity").on("pin").on("first-touch")
    }

    pub fn huge_pages() -> Self {
        Self::new("huge-pages").on("huge-pages")
    }

    pub fn simd() -> Self {
        Self::new("simd").set("isa", Isa::best().name())
    }

    pub fn streaming_stores() -> Self {
        Self::new("streaming-stores").on("streaming-stores")
    }
}
