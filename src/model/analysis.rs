//! A row's own roofline: the ceilings and walls that its run sets, and what a fix can gain.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, PoisonError};

use super::runtime::{self, Rates, Split};
use super::{Bound, Cause, Roof, Verdict, above_roof, judge};
use crate::profile::{Level, Profile, Row};

#[derive(Clone, Debug, PartialEq)]
pub struct Analysis {
    pub verdict: Verdict,
    /// With one, the figures cannot be right, and nothing that rests on them is given.
    pub above_roof: Option<Cause>,
    /// What really holds the row back, if the model can explain its time.
    pub limit: Option<&'static str>,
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
    pub stage: Stage,
    /// It is about one piece of code, so every row that holds that code has it too.
    pub is_local: bool,
    /// The most that the step can give the row.
    pub speedup: f64,
    /// The same for the whole run, by Amdahl's law.
    pub overall_speedup: Option<f64>,
    /// The place, the evidence, the step, the gain and the next limit.
    pub message: String,
    pub file: Option<String>,
    pub line: Option<u32>,
}

/// Advice comes in this order, and by gain within each stage.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Stage {
    /// Work is shared so unevenly that this comes before any change to the code: its cost is
    /// measured and not modelled, its cure is always allowed, and no other fix makes it smaller.
    Imbalance,
    #[default]
    Code,
    /// No step is left to take on these threads.
    AtRoof,
    MoreThreads,
}

impl Analysis {
    fn withhold_if_above_roof(&mut self) {
        let Some(cause) = self.above_roof else { return };
        // What more threads give to pure arithmetic follows from the roofs alone.
        let scales = cause != Cause::UncountedThreads
            && self.verdict.bound() == Some(Bound::Roof(Roof::Compute));
        self.advice
            .retain(|it| scales && it.stage == Stage::MoreThreads);
        self.walls.clear();
        self.remarks = vec!["It lies above a roof, so its code gets no advice.".into()];
    }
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
        let (profile, total) = (self.profile, &self.profile.total);
        let verdict = judge(row, &profile.machine);
        let mut analysis = Analysis {
            above_roof: above_roof(row, &verdict, profile),
            verdict,
            limit: None,
            ceilings: Vec::new(),
            walls: Vec::new(),
            advice: Vec::new(),
            remarks: Vec::new(),
        };
        let verdict = &analysis.verdict;
        let rates = self.rates(verdict.threads);
        let split = rates.as_ref().and_then(|it| Split::new(row, total, it));
        if analysis.above_roof.is_none() {
            analysis.limit = runtime::limit(split.as_ref(), verdict);
        }
        if let Some(split) = split {
            analysis.ceilings = runtime::ceilings(&split, verdict);

            analysis.walls = runtime::walls(&split, verdict);
            analysis.advice = runtime::advice(&split, verdict, self.all().as_deref(), total);
            let remarks = runtime::remarks(&split).into_iter();
            analysis.remarks = remarks.map(|it| profile.fit_remedy(it)).collect();
            analysis.withhold_if_above_roof();
        }
        analysis
    }

    /// The rates with every thread busy. The ranks of a job each have only their part of the machine.
    fn all(&self) -> Option<Arc<Rates>> {
        let probed = self.profile.machine.compute.iter().map(|it| it.threads);
        self.rates(probed.max().filter(|_| self.profile.job.is_none())?)
    }

    fn rates(&self, threads: u32) -> Option<Arc<Rates>> {
        let mut known = self.rates.lock().unwrap_or_else(PoisonError::into_inner);
        let measure = || Rates::of(&self.profile.machine, threads.max(1)).map(Arc::new);
        known.entry(threads).or_insert_with(measure).clone()
    }
}
