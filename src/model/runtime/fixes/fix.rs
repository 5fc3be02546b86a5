//! A change to a part's work, and what it gains: the prediction before it over the one after.

use crate::model::runtime::rates::Rates;
use crate::model::runtime::split::{Slice, explains};
use crate::model::runtime::times::Resource;
use crate::model::runtime::work::Work;
use crate::profile::detail::Events;

/// With a smaller gain in the model, a fix does not touch what limits the code.
const LEAST_GAIN: f64 = 1.08;

pub struct Fix<'a> {
    pub kind: &'static str,
    pub after: Work,
    /// The share of the iterations that run as they did.
    pub unchanged: f64,
    /// Code elsewhere that changes with it.
    pub others: Vec<Other<'a>>,
    /// Follows the name of the code.
    pub evidence: String,
    pub step: String,
    /// The line at fault, if that is known more closely than the loop's.
    pub site: Option<&'a Events>,
    /// Resources that stay as busy as they were, whatever `after` says.
    pub untouched: &'static [Resource],
    /// Harder or less direct kinds of fix for the same time.
    pub easier_than: &'static [&'static str],
    /// It is advised only where no other fix gains much.
    pub is_last_resort: bool,
    /// Nothing shows how much of the cause the step can remove, so no gain is promised.
    pub is_open_ended: bool,
}

/// A `share` of a part, of whose time some is `kept`.
#[derive(Clone, Copy)]
pub struct Other<'a> {
    pub slice: &'a Slice<'a>,
    pub share: f64,
    pub kept: f64,
}

#[derive(Clone, Copy)]
pub struct Gain {
    pub speedup: f64,
    /// Shares of the row's time: by the prediction, and if the code then ran at its next limit.
    pub saved: f64,
    pub most_saved: f64,
    pub is_promised: bool,
    pub next_limit: Resource,
}

impl<'a> Fix<'a> {
    pub fn new(kind: &'static str, after: Work, evidence: String, step: impl Into<String>) -> Self {
        Self {
            kind,
            after,
            unchanged: 0.0,
            others: Vec::new(),
            evidence,
            step: step.into(),
            site: None,
            untouched: &[],
            easier_than: &[],
            is_last_resort: false,
            is_open_ended: false,
        }
    }

    pub fn gain(&self, slice: &Slice, rates: &Rates) -> Option<Gain> {
        let with_others = |amount: fn(&Slice) -> f64| {
            let others = self.others.iter().map(|it| it.share * amount(it.slice));
            amount(slice) + others.sum::<f64>()
        };
        let before = with_others(|it| it.times.together());
        let (measured, share) = (with_others(|it| it.cpu_seconds), with_others(|it| it.share));
        // Time that the model misses is most likely traffic, where that was not measured. If it misses
        // nearly all, the code waits for something that no fix here is about.
        let least_explained = if slice.work.has_all_traffic { 0.1 } else { 0.4 };
        if before < least_explained * measured {
            return None;
        }
        let own = (rates.times(&self.after)).keeping(&slice.times, self.untouched);
        let kept = (self.others.iter()).map(|it| it.share * it.kept * it.slice.times.together());
        let kept = kept.sum::<f64>() + self.unchanged * slice.times.together();
        let changed = 1.0 - self.unchanged;
        let (next_limit, least) = own.busiest();
        // Threads may contend far less than the probe's did, and only their time shows it.
        let before = match slice.times.busiest().0 {
            Resource::Sharing => before.min(measured),
            _ => before,
        };
        let speedup = before / (changed * own.together() + kept);
        let most = speedup.max(measured / (changed * least + kept));
        let plausible = [
            with_others(|it| it.times.plausible()[0]),
            with_others(|it| it.times.plausible()[1]),
        ];
        (speedup >= LEAST_GAIN && most.is_finite()).then_some(Gain {
            speedup,
            saved: share * (1.0 - 1.0 / speedup),
            most_saved: share * (1.0 - 1.0 / most),
            is_promised: !self.is_open_ended && explains(plausible, measured, slice.error),
            next_limit,
        })
    }
}

/// The instructions of an increment, and of a compare with its branch.
pub(super) const LOOP_OVERHEAD: f64 = 2.0;

/// Fewer instructions would let the core see more misses at once, but a compiler cannot count on that.
pub(super) const MISSES: &[Resource] = &[Resource::Latency];
