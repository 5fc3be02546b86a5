//! A row's own roofline: the ceilings and walls that its run sets, and what a fix can gain.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, PoisonError};

use super::runtime::{self, Advice, Ceiling, Cycles, Rates, Split, Stage, Wall};
use super::{Bound, Cause, Roof, Verdict, above_roof, judge};
use crate::profile::detail::Part;
use crate::profile::{Profile, Row};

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
