//! A row's own roofline: the ceilings and walls that its run sets, and what a fix can gain.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, PoisonError};

use super::runtime::{self, Rates, Split};
use super::{Bound, Cause, Roof, Verdict, above_roof, judge};
use crate::profile::detail::Part;
use crate::profile::{Level, Profile, Row};

#[derive(Clone, Debug, PartialEq)]
pub struct Analysis {
    pub verdict: Verdict,
    /// With one, the figures cannot be right, and nothing that rests on them is given.
    pub above_roof: Option<Cause>,
    /// What really holds the row back, if the model can explain its time.
    pub limit: Option<&'static str>,
    /// The model's time for the row's own code, worked out without any measured time.
    pub predicted_seconds: Option<f64>,
    /// A sentence on what keeps the row's longest loop from being vectorised.
    pub why_scalar: Option<String>,
    /// Those under one roof are in falling order.
    pub ceilings: Vec<Ceiling>,
    /// From right to left: compulsory traffic first.
    pub walls: Vec<Wall>,
    /// Best first.
    pub advice: Vec<Advice>,
    /// Sentences on time that is not arithmetic, and on what the profile cannot tell.
    pub notes: Vec<String>,
}

/// The model's cycles for one iteration of a loop.
#[derive(Clone, Debug, PartialEq)]
pub struct Cycles {
    pub together: f64,
    /// The busiest first.
    pub by_resource: Vec<(&'static str, f64)>,
    /// The slower chain is the one from iteration to iteration.
    pub is_chain_carried: bool,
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
    /// The likely gain: the model's time over its time after the step. `None` if it promises none.
    pub expected_speedup: Option<f64>,
    pub expected_overall_speedup: Option<f64>,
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

impl Advice {
    /// What the advice of different rows is ranked by.
    pub fn gain_for_the_run(&self) -> f64 {
        self.expected_overall_speedup.unwrap_or(1.0)
    }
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
        self.notes = vec!["It lies above a roof, so its code gets no advice.".into()];
    }
}

/// Analyses the rows of one profile.
pub struct Analyser<'a> {
    profile: &'a Profile,
    /// By thread count.
    rates: Mutex<HashMap<u32, Option<Arc<Rates>>>>,
}

impl<'a> Analyser<'a> {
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
            predicted_seconds: None,
            why_scalar: None,
            ceilings: Vec::new(),
            walls: Vec::new(),
            advice: Vec::new(),
            notes: Vec::new(),
        };
        let verdict = &analysis.verdict;
        let rates = self.rates(verdict.threads);
        analysis.predicted_seconds =
            (rates.as_ref()).and_then(|it| runtime::predicted_seconds(row, it));
        let split = rates.as_ref().and_then(|it| Split::new(row, total, it));
        if analysis.above_roof.is_none() {
            analysis.limit = runtime::limit(split.as_ref(), verdict);
        }
        if let Some(split) = split {
            analysis.ceilings = runtime::ceilings(&split, verdict);
            analysis.why_scalar = runtime::why_scalar(&split);
            analysis.walls = runtime::walls(&split, verdict);
            analysis.advice = runtime::advice(&split, verdict, self.all().as_deref(), total);
            let notes = runtime::notes(&split).into_iter();
            analysis.notes = notes.map(|it| profile.fit_remedy(it)).collect();
            analysis.withhold_if_above_roof();
        }
        analysis
    }

    /// `None` unless this part of `row` is an innermost loop.
    pub fn cycles(&self, part: &Part, row: &Row) -> Option<Cycles> {
        let rates = self.rates(judge(row, &self.profile.machine).threads)?;
        runtime::cycles(part, row, &rates)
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
