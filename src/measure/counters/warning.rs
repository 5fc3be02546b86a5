//! What a reader must know about figures from counters.

use std::fmt;

use super::figures::Miss;
use super::obstacle::Obstacle;
use crate::measure::warning::{List, RunWarning};
use crate::profile::Warning;

pub const SOCKET_WIDE: &str = "socket-wide";
pub const NOT_COUNTED: &str = "not-counted";

#[derive(Clone, Debug, PartialEq)]
pub enum CounterWarning {
    /// Levels that have no events, no free counter, or failed the self-check.
    LevelsNotCounted(Vec<&'static str>),
    Missed {
        why: Miss,
        figures: Vec<&'static str>,
        rows: Vec<String>,
    },
    /// The least coverage, and the row that had it.
    Multiplexed(f64, String),
    /// The uncore's name, and its bytes a second before the run.
    SocketWide(String, Option<f64>),
    NoUncore {
        obstacle: Obstacle,
        is_estimated: bool,
    },
    /// The rows with FLOPs of an unknown precision.
    PrecisionAssumed(Vec<String>),
    Unchecked,
    /// Why functions have no FLOPs.
    FunctionsWithoutFlops(&'static str),
    /// From the event set's file.
    OfSet(String),
    /// Why the counts of the first of two runs are too low to be used.
    NotUsed(String),
    /// How counters and translator disagree.
    Disagreement(Vec<String>),
}

impl CounterWarning {
    fn kind(&self) -> &'static str {
        match self {
            Self::LevelsNotCounted(_) => "traffic-not-measured",
            Self::Missed { .. } | Self::NotUsed(_) => NOT_COUNTED,
            Self::FunctionsWithoutFlops(_) => "functions-not-counted",
            Self::Multiplexed(..) => "multiplexed",
            Self::SocketWide(..) => SOCKET_WIDE,
            Self::NoUncore { .. } => "no-uncore",
            Self::PrecisionAssumed(_) => "precision-assumed",
            Self::Unchecked => "counters-unchecked",
            Self::OfSet(_) => "event-set",
            Self::Disagreement(_) => "backends-disagree",
        }
    }
}

impl From<CounterWarning> for RunWarning {
    fn from(warning: CounterWarning) -> Self {
        Self::Counters(Warning::new(warning.kind(), warning.to_string()))
    }
}

impl fmt::Display for CounterWarning {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::LevelsNotCounted(levels) => write!(
                f,
                "Counters gave regions no traffic at {}. `rprof run --backend both` gives every level.",
                levels.join(", ")
            ),
            Self::Missed { why, figures, rows } => {
                let why = match why {
                    Miss::NeverRan => {
                        "the events had too little time on the counters. Mark more work, stop other profilers, or use --backend instrument"
                    }
                    Miss::NoneInItsTurns => {
                        "the events took turns and saw none, which does not show that there were none. Use --backend instrument"
                    }
                    Miss::OtherCores => {
                        "it ran partly on cores that cannot count them. Keep it to one kind with taskset, or use --backend instrument"
                    }
                    Miss::ReadZero => {
                        "the counters read zero, as some virtual machines make them. Use --backend instrument"
                    }
                    Miss::Impossible => {
                        "the counters read more than a core can do, as some virtual machines make them. Use --backend instrument"
                    }
                };
                write!(
                    f,
                    "Not counted for {}: {}, since {why}.",
                    List(rows),
                    figures.join(", ")
                )
            }
            Self::Multiplexed(least, row) => write!(
                f,
                "Events took turns on the counters, so counts are scaled from as little as {:.0}% of the time, in {}. Their error bars allow for that; --backend both needs no turns.",
                least * 100.0,
                List(std::slice::from_ref(row))
            ),
            Self::SocketWide(name, idle) => {
                write!(
                    f,
                    "DRAM traffic is socket-wide, from {name}: it includes other programs and regions open at the same time. "
                )?;
                match idle {
                    Some(idle) => write!(
                        f,
                        "Idle, it was {:.3} GB/s, which is in its error bar.",
                        idle * 1e-9
                    ),
                    None => write!(f, "The idle traffic was not measured."),
                }
            }
            Self::NoUncore {
                obstacle,
                is_estimated,
            } => {
                let effect = match is_estimated {
                    true => {
                        "is estimated from cache misses, which leave some out, so the intensity is an upper limit"
                    }
                    false => "is not measured",
                };
                write!(
                    f,
                    "DRAM traffic {effect}. The memory controllers were not read: {obstacle}"
                )
            }
            Self::PrecisionAssumed(rows) => write!(
                f,
                "The events do not tell the precision of all FLOPs in {}. The roof is that for f64, unless they tell another for most. --backend both tells it for all.",
                List(rows)
            ),
            Self::Unchecked => write!(
                f,
                "No self-check can try the addresses and weights of breakpoints. The figures are as right as those are."
            ),
            Self::FunctionsWithoutFlops(why) => write!(
                f,
                "Functions and loops have no FLOPs, since {why}. --backend both gives them exactly."
            ),
            Self::NotUsed(why) => write!(
                f,
                "The counters missed some of the first run, so only its time is used: {why}."
            ),
            Self::OfSet(text) => f.write_str(text),
            Self::Disagreement(cases) => {
                const SHOWN: usize = 4;
                let more = cases.len().saturating_sub(SHOWN);
                let more = if more > 0 {
                    format!("; and {more} more")
                } else {
                    String::new()
                };
                let shown = cases[..cases.len().min(SHOWN)].join("; ");
                write!(
                    f,
                    "Counters and translator disagree: {shown}{more}. docs/counters.md lists the usual causes."
                )
            }
        }
    }
}
