//! The gates of `rprof check`. Nothing passes for want of a figure.

use super::outcome::Outcome;
use super::{Change, Growth, Pair, Quantity, Share, same_cache_model, same_caches};
use crate::model::{above_roof, judge};
use crate::profile::{Level, Profile, Row};

/// Limits are in per cent.
#[derive(Clone, Copy, Default)]
pub struct Gates<'a> {
    pub baseline: Option<&'a Profile>,
    pub max_flops_growth: Option<f64>,
    pub max_bytes_growth: Option<f64>,
    pub min_roof: Option<f64>,
    /// The rows to judge. If there are none, every region and the total.
    pub names: &'a [String],
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Subject {
    Profile,
    Baseline,
}

#[derive(Debug)]
pub enum Finding<'a> {
    Exited(Subject, i32),
    Partial(Subject),
    LacksRanks(Subject),
    Window(Subject),
    OtherCaches,
    OtherCacheModel,
    Missing(Subject, &'a str),
    NotMeasured(Subject, &'a Row, Quantity),
    OtherSource(&'a Row, Quantity),
    Growth(&'a Row, Growth),
    NoRoof(&'a Row),
    Share(&'a Row, Share),
}

impl Finding<'_> {
    pub fn outcome(&self) -> Outcome {
        match self {
            Self::Growth(_, growth) => growth.outcome(),
            Self::Share(_, share) => share.outcome(),
            _ => Outcome::Unknown,
        }
    }
}

impl<'a> Gates<'a> {
    pub fn check(&self, profile: &'a Profile) -> Vec<Finding<'a>> {
        let baseline = self.baseline.map(|it| (Subject::Baseline, it));
        let runs = std::iter::once((Subject::Profile, profile)).chain(baseline);
        let mut findings: Vec<_> = runs
            .filter_map(|(subject, run)| self.flaw(subject, run))
            .collect();
        if !findings.is_empty() {
            return findings;
        }
        let difference = self.baseline.and_then(|it| unlike_traffic(it, profile));
        let other_caches = difference.is_some();
        findings.extend(difference.filter(|_| self.max_bytes_growth.is_some()));
        for pair in self.pairs(profile, &mut findings) {
            let Some(row) = pair.new else {
                findings.push(Finding::Missing(Subject::Profile, &pair.latest().name));
                continue;
            };
            match pair.old {
                Some(old) => {
                    let levels = pair
                        .levels()
                        .filter(|&level| level == Level::L1 || !other_caches);
                    let gates =
                        Quantity::all(levels).filter_map(|it| Some((it, self.tolerance(it)?)));
                    let negligible = judge(row, &profile.machine).negligible;
                    findings.extend(gates.map(|gate| growth(old, row, gate, &negligible)));
                }
                None if self.baseline.is_some() => {
                    findings.push(Finding::Missing(Subject::Baseline, &row.name))
                }
                None => {}
            }
            // Around marked regions there is start-up and I/O, which no roof is meant for.
            let is_surroundings = std::ptr::eq(row, &profile.total)
                && self.names.is_empty()
                && !profile.regions.is_empty();
            if let Some(limit) = self.min_roof.filter(|_| !is_surroundings) {
                findings.push(share(row, profile, limit));
            }
        }
        findings
    }

    /// Why none of a run's figures can be trusted.
    fn flaw(&self, subject: Subject, run: &Profile) -> Option<Finding<'a>> {
        match run.exit_code {
            Some(0) if run.partial => Some(Finding::Partial(subject)),
            Some(0) if run.job.as_ref().is_some_and(|job| job.lacks_ranks()) => {
                Some(Finding::LacksRanks(subject))
            }
            // How much work falls inside a window depends on the speed.
            Some(0) => run
                .window
                .and(self.baseline)
                .map(|_| Finding::Window(subject)),
            Some(code) => Some(Finding::Exited(subject, code)),
            None => Some(Finding::Partial(subject)),
        }
    }

    fn tolerance(&self, quantity: Quantity) -> Option<f64> {
        match quantity {
            Quantity::Seconds => None,
            Quantity::Flops => self.max_flops_growth,
            Quantity::Bytes(_) => self.max_bytes_growth,
        }
    }

    /// The rows to judge. A name that matches none becomes a finding.
    fn pairs(&self, profile: &'a Profile, findings: &mut Vec<Finding<'a>>) -> Vec<Pair<'a>> {
        let of = |rows: fn(&Profile) -> &[Row]| {
            Pair::all(self.baseline.map_or(&[], rows), rows(profile))
        };
        let total = vec![Pair {
            old: self.baseline.map(|it| &it.total),
            new: Some(&profile.total),
        }];
        let regions = of(|it| &it.regions);
        if self.names.is_empty() {
            return [total, regions].concat();
        }
        let (functions, loops) = match self.baseline {
            Some(old) => (
                Pair::of_functions(old, profile),
                Pair::of_loops(old, profile),
            ),
            None => (of(|it| &it.functions), of(|it| &it.loops)),
        };
        let kinds = [regions, total, functions, loops];
        let mut pairs = Vec::new();
        for name in self.names {
            let is_named =
                |pair: &&Pair| pair.rows().any(|row| row.name == *name || row.id == *name);
            match kinds
                .iter()
                .find(|kind| kind.iter().any(|pair| is_named(&pair)))
            {
                Some(kind) => pairs.extend(kind.iter().filter(is_named)),
                None => findings.push(Finding::Missing(Subject::Profile, name)),
            }
        }
        pairs
    }
}

/// Why traffic beyond L1 would differ between the two runs, even of the same program.
fn unlike_traffic<'a>(baseline: &Profile, profile: &Profile) -> Option<Finding<'a>> {
    if !same_cache_model(baseline, profile) {
        return Some(Finding::OtherCacheModel);
    }
    (!same_caches(&baseline.machine, &profile.machine)).then_some(Finding::OtherCaches)
}

fn growth<'a>(
    old: &Row,
    row: &'a Row,
    (quantity, limit): (Quantity, f64),
    negligible: &[Level],
) -> Finding<'a> {
    match Change::of(quantity, old, row) {
        None if quantity.of(row).is_none() => Finding::NotMeasured(Subject::Profile, row, quantity),
        None => Finding::NotMeasured(Subject::Baseline, row, quantity),
        Some(_) if !quantity.has_one_source(old, row) => Finding::OtherSource(row, quantity),
        Some(change) => Finding::Growth(row, Growth::of(change, quantity, row, limit, negligible)),
    }
}

fn share<'a>(row: &'a Row, profile: &Profile, limit: f64) -> Finding<'a> {
    if let Some(quantity) = Quantity::all(row.levels()).find(|it| it.of(row).is_none()) {
        return Finding::NotMeasured(Subject::Profile, row, quantity);
    }
    let verdict = judge(row, &profile.machine);
    let above_roof = above_roof(row, &verdict, profile);
    match verdict.binding {
        Some(binding) => Finding::Share(
            row,
            Share {
                binding,
                above_roof,
                limit,
            },
        ),
        None => Finding::NoRoof(row),
    }
}
