//! One measured amount, with where it came from and how far it can be trusted.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, PartialEq)]
pub enum Figure<T> {
    Measured(Measurement<T>),
    Absent(Absence),
}

#[derive(Clone, Debug, PartialEq)]
pub struct Measurement<T> {
    pub value: T,
    /// A file that another program wrote may not say.
    pub source: Option<Source>,
    /// Half the width of the 95% interval, relative to the value. An exact figure has none. At 1 or
    /// more the figure is only known to be below `1 + error` times its value.
    pub error: Option<f64>,
    /// The share of the time for which multiplexed counters counted it.
    pub coverage: Option<f64>,
}

/// Why there is no figure. A file has only `null`, which reads as `NotMeasured`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Absence {
    NotMeasured,
    /// The machine has no such level of memory.
    NoSuchLevel,
    /// A part of a sum over ranks would pass for the whole.
    NotOnEveryRank,
    /// It does not fit in 64 bits.
    TooLarge,
}

impl<T> Default for Figure<T> {
    fn default() -> Self {
        Self::Absent(Absence::NotMeasured)
    }
}

/// An exact value from no stated source.
impl<T> From<Option<T>> for Figure<T> {
    fn from(value: Option<T>) -> Self {
        value.map_or_else(Self::default, |value| {
            Self::Measured(Measurement {
                value,
                source: None,
                error: None,
                coverage: None,
            })
        })
    }
}

/// An absent figure stays absent, whatever is said of its source or its error.
impl<T: Copy> Figure<T> {
    pub fn new(value: T, source: Source) -> Self {
        Self::from(Some(value)).with_source(source)
    }

    pub fn with_source(mut self, source: impl Into<Option<Source>>) -> Self {
        self.set_source(source);
        self
    }

    pub fn with_error(mut self, error: impl Into<Option<f64>>) -> Self {
        self.set_error(error);
        self
    }

    pub fn with_coverage(mut self, coverage: impl Into<Option<f64>>) -> Self {
        self.edit(|it| it.coverage = coverage.into());
        self
    }

    pub fn value(&self) -> Option<T> {
        self.measurement().map(|it| it.value)
    }

    pub fn source(&self) -> Option<&Source> {
        self.measurement()?.source.as_ref()
    }

    pub fn is_from(&self, source: Source) -> bool {
        self.source() == Some(&source)
    }

    pub fn error(&self) -> Option<f64> {
        self.measurement()?.error
    }

    pub fn coverage(&self) -> Option<f64> {
        self.measurement()?.coverage
    }

    /// Keeps the source and the relative error.
    pub fn set_value(&mut self, value: Option<T>) {
        match (&mut *self, value) {
            (Self::Measured(own), Some(value)) => own.value = value,
            _ => *self = value.into(),
        }
    }

    pub fn set_source(&mut self, source: impl Into<Option<Source>>) {
        self.edit(|it| it.source = source.into());
    }

    pub fn set_error(&mut self, error: impl Into<Option<f64>>) {
        self.edit(|it| it.error = error.into());
    }

    /// Adds to the relative error.
    pub fn widen(&mut self, by: f64) {
        self.set_error(self.error().unwrap_or(0.0) + by);
    }

    /// Keeps the source and the relative error.
    pub fn map<U>(&self, change: impl FnOnce(T) -> U) -> Figure<U> {
        match self {
            Self::Measured(own) => Figure::Measured(Measurement {
                value: change(own.value),
                source: own.source.clone(),
                error: own.error,
                coverage: own.coverage,
            }),
            Self::Absent(why) => Figure::Absent(*why),
        }
    }

    fn measurement(&self) -> Option<&Measurement<T>> {
        match self {
            Self::Measured(measurement) => Some(measurement),
            Self::Absent(_) => None,
        }
    }

    fn edit(&mut self, change: impl FnOnce(&mut Measurement<T>)) {
        if let Self::Measured(measurement) = self {
            change(measurement);
        }
    }
}

/// How a figure was obtained.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Source {
    Native,
    Sampled,
    Counters,
    Estimated,
    Instrumented,
    Simulated,
    /// Timed by a GPU's own events.
    Events,
    /// Worked out from a sparse matrix's structure.
    Declared,
    Predicted,
    /// Written by a later version.
    #[serde(untagged)]
    Other(String),
}

impl Source {
    pub fn name(&self) -> &str {
        match self {
            Self::Native => "native",
            Self::Sampled => "sampled",
            Self::Counters => "counters",
            Self::Estimated => "estimated",
            Self::Instrumented => "instrumented",
            Self::Simulated => "simulated",
            Self::Events => "events",
            Self::Declared => "declared",
            Self::Predicted => "predicted",
            Self::Other(name) => name,
        }
    }
}
