//! Why counters cannot be used, and the least that would help.

use std::fmt;

use rprof_process::{Privileges, is_refusal};

use super::planner::PlanError;

/// `kernel.perf_event_paranoid` at which one's own threads, and whole sockets, can be counted.
const PARANOID_FOR_THREADS: i32 = 2;
const PARANOID_FOR_SOCKETS: i32 = 0;

#[derive(Clone, Debug, PartialEq)]
pub struct Obstacle {
    pub why: String,
    /// Goes on from "To get them, ".
    pub remedy: Option<String>,
}

impl Obstacle {
    pub fn new(why: impl fmt::Display, remedy: impl Into<String>) -> Self {
        Self {
            why: why.to_string(),
            remedy: Some(remedy.into()),
        }
    }

    pub fn without_remedy(why: impl fmt::Display) -> Self {
        Self {
            why: why.to_string(),
            remedy: None,
        }
    }

    pub(super) fn of_plan(error: PlanError) -> Self {
        match &error {
            PlanError::Refused(_, cause) if is_refusal(cause) => {
                let remedy = Privileges::of_this_process().remedy_for_events(PARANOID_FOR_THREADS);
                Self::new(format!("perf_event_open was denied: {cause}"), remedy)
            }
            PlanError::Refused(..) | PlanError::Unknown(_) => Self::new(
                error,
                "give an event set that suits this machine with --events",
            ),
            PlanError::NoCounter(_) => Self::new(
                error,
                "stop other profilers, or run `sudo sysctl kernel.nmi_watchdog=0`",
            ),
            PlanError::NoFlops => Self::without_remedy(error),
        }
    }

    pub(super) fn of_opening_uncore(name: &str, error: std::io::Error) -> Self {
        let why = format!("{name} could not be opened: {error}");
        match is_refusal(&error) {
            true => Self::new(
                why,
                Privileges::of_this_process().remedy_for_events(PARANOID_FOR_SOCKETS),
            ),
            false => Self::without_remedy(why),
        }
    }
}

impl fmt::Display for Obstacle {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}.", self.why)?;
        self.remedy
            .iter()
            .try_for_each(|remedy| write!(f, " To get them, {remedy}."))
    }
}
