//! A row's own roofline: the ceilings and walls that its run sets, and what a fix can gain.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, PoisonError};

use super::runtime::{self, Rates, Split};
use super::{Roof, Verdict, judge};
use crate::profile::{Level, Profile, Row};

#[derive(Clone, Debug, PartialEq)]
pub struct Analysis {
    pub verdict: Verdict,
    /// Those under one roof are in falling order.
    pub ceilings: Vec<Ceiling>,
    /// From right to left: compulsory traffic first.
    pub walls: Vec<Wall>,
    /// Best first.
    pub advice: Vec<Advice>,
    /// Sentences on time that is not arithmetic, and on what the profile cannot tell.
    pub remarks: Vec<String>,
}

/// A limit under a roof, which follows from what the row itself executed.
#[derive(Clone, Debug, PartialEq)]
pub struct Ceiling {
    pub roof: Roof,
    /// A label for a plot, such as `scalar` or `one chain`.
    pub name: String,
    /// GFLOP/s under the compute roof, and GB/s under a bandwidth roof.
    pub rate: f64,
    /// The least time that it allows the row.
    pub seconds: f64,
    pub evidence: String,
}

/// The intensity that a row would have with only some causes of traffic.
#[derive(Clone, Debug, PartialEq)]
pub struct Wall {
    pub level: Level,
    /// The cause that this wall adds to those on its right.
    pub name: &'static str,
    pub bytes: f64,
    /// `None` for a row without FLOPs.
    pub intensity: Option<f64>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Advice {
    pub kind: &'static str,
    /// The most that the step can give the row.
    pub speedup: f64,
    /// The same for the whole run, by Amdahl's law.
    pub overall_speedup: Option<f64>,
    /// The place, the evidence, the step, the gain and the next limit.
    pub message: String,
    pub file: Option<String>,
    pub line: Option<u32>,
}

/// Analyses the rows of one profile.
pub struct Analyst<'a> {
    profile: &'a Profile,
    /// By thread count.
    rates: Mutex<HashMap<u32, Option<Arc<Rates>>>>,
}

impl<'a> Analyst<'a> {
    pub fn new(profile: &'a Profile) -> Self {
        Self {
            profile,
            rates: Mutex::default(),
        }
    }

    pub fn analyse(&self, row: &Row) -> Analysis {
        let mut analysis = Analysis {
            verdict: judge(row, &self.profile.machine),
            ceilings: Vec::new(),
            walls: Vec::new(),
            advice: Vec::new(),
            remarks: Vec::new(),
        };
        let verdict = &analysis.verdict;
        let rates = self.rates(verdict.threads);
        if let Some(split) = rates
            .as_ref()
            .and_then(|rates| Split::new(row, &self.profile.total, rates))
        {
            let most_threads = self
                .profile
                .machine
                .compute
                .iter()
                .map(|it| it.threads)
                .max();
            // The ranks of a job each have their own part of the machine.
            let all = most_threads
                .filter(|_| self.profile.job.is_none())
                .and_then(|threads| self.rates(threads));
            analysis.ceilings = runtime::ceilings(&split, verdict);
            analysis.walls = runtime::walls(&split, verdict);
            analysis.advice = runtime::advice(&split, verdict, all.as_deref(), &self.profile.total);
            let remarks = runtime::remarks(&split).into_iter();
            analysis.remarks = remarks.map(|it| self.profile.fit_remedy(it)).collect();
        }
        analysis
    }

    fn rates(&self, threads: u32) -> Option<Arc<Rates>> {
        let mut known = self.rates.lock().unwrap_or_else(PoisonError::into_inner);
        let measure = || Rates::of(&self.profile.machine, threads.max(1)).map(Arc::new);
        known.entry(threads).or_insert_with(measure).clone()
    }
}
