//! The sentences that open a report.

use super::{Entry, Summary};
use crate::model::{Advice, Bound, Interval, Knowledge, ROUGH, Roof, Stage};
use crate::report::limit::share_of_run;
use crate::report::note::Note;
use crate::report::ranks::slowest;
use crate::report::text::{fit_words, shortened};
use crate::report::{Style, number};

const WIDEST_NAME: usize = 44;
const LONGEST_ADVICE: usize = 400;

/// The rows that the sentence on time names, at most.
const MOST_NAMED: usize = 3;

/// A program with a lower rate does other work than arithmetic.
const LEAST_GFLOPS: f64 = 1e-4;

/// A smaller lead of the slowest rank over the mean is not worth a sentence.
const NOTABLE_IMBALANCE: f64 = 0.1;

/// A figure in a sentence, with no more confidence than it deserves.
fn in_words(figure: Interval, format: fn(f64) -> String) -> Option<String> {
    Some(match figure.knowledge() {
        Knowledge::About(value) if figure.error() > ROUGH => format!("about {}", format(value)),
        Knowledge::About(value) => format(value),
        Knowledge::Below(high) => format!("at most {}", format(high)),
        Knowledge::Above(low) => format!("at least {}", format(low)),
        Knowledge::Nothing => return None,
    })
}

impl Summary<'_> {
    pub(super) fn speed(&self) -> String {
        let Entry { row, analysis, .. } = &self.total;
        let verdict = &analysis.verdict;
        let team = match &self.profile.job {
            Some(job) if job.rank.is_none() => number::counted(job.ranks.into(), "rank"),
            _ => number::counted(verdict.threads.into(), "thread"),
        };
        let subject = match self.profile.job.as_ref().and_then(|it| it.rank.as_ref()) {
            Some(rank) => format!("Rank {}", rank.number),
            None if self.profile.window.is_some() => "The measured part".into(),
            None => "The program".into(),
        };
        let mut text = match Interval::own_seconds(row).and_then(|it| in_words(it, number::seconds))
        {
            Some(time) => format!("{subject} ran for {time} on {team}"),
            None => format!("{subject} was not timed"),
        };
        let rate = verdict.gflops.filter(|it| it.value >= LEAST_GFLOPS);
        let rate = rate.and_then(|it| in_words(it, number::plain));
        match (row.flops.value(), rate) {
            (None, _) => text += ", and its floating-point work was not counted",
            (Some(0), _) => text += ", and did no floating-point work",
            (Some(flops), None) => {
                text += &format!(", and did {} FLOPs", number::count(flops as f64))
            }
            (Some(_), Some(rate)) => {
                text += &format!(
                    " and reached {rate} GFLOP/s{}",
                    self.against_roof().unwrap_or_default()
                )
            }
        }
        match verdict.elsewhere {
            Some((Bound::Kernel, share)) => {
                text + &format!(
                    "; {} of its CPU time was in the operating system.",
                    number::percent(share)
                )
            }
            Some((_, share)) => {
                text + &format!("; it waited for {} of that time.", number::percent(share))
            }
            None => text + ".",
        }
    }

    /// What the nearest roof allows a program with this much work and traffic.
    fn against_roof(&self) -> Option<String> {
        let analysis = &self.total.analysis;
        let binding =
            (analysis.verdict.binding.as_ref()).filter(|_| analysis.above_roof.is_none())?;
        let share = binding.share.at_least().filter(|&it| it > 0.0)?;
        let allowed =
            Some(analysis.verdict.gflops?.estimate()? / share).filter(|it| it.is_finite())?;
        let roof = match binding.roof {
            Roof::Compute => "the processor's peak".into(),
            Roof::Bandwidth(level) => format!("{} bandwidth", level.name()),
        };
        let allowed = number::rough(allowed);
        Some(match binding.blind || share > 1.0 {
            true => format!(", where {roof} allows this code at most {allowed} GFLOP/s"),
            false => format!(
                ", {} of the {allowed} GFLOP/s that {roof} allows this code",
                number::percent(share)
            ),
        })
    }

    pub(super) fn hot_spots(&self, style: &Style) -> Option<String> {
        let share = |entry: &Entry| share_of_run(entry.row, self.total.row)?.estimate();
        let first = share(self.longest.first()?).filter(|&it| it > 0.0)?;
        let notable = self.longest.iter().take(MOST_NAMED).map_while(|entry| {
            let share = share(entry).filter(|&it| it >= first / 4.0)?;
            let name = shortened(&entry.label.name, WIDEST_NAME, style) + &entry.label.place(false);
            Some(match self.profile.regions.is_empty() {
                true => (name, number::percent(share)),
                false => (format!("\"{name}\""), number::percent(share)),
            })
        });
        let mut notable = notable.collect::<Vec<_>>().into_iter();
        let (name, share) = notable.next()?;
        let others: Vec<_> = notable
            .map(|(name, share)| format!("{name} ({share})"))
            .collect();
        let noun = match self.profile.regions.len() {
            0 => "The most time went to",
            1 => "Its marked region is",
            _ => "Its longest region is",
        };
        let mut text = format!("{noun} {name} ({share} of the run)");
        if !others.is_empty() {
            text += &format!(", then {}", others.join(" and "));
        }
        Some(text + ".")
    }

    pub(super) fn slowest_rank(&self) -> Option<String> {
        // Ranks wait for each other before they end, so the total seldom shows a difference.
        let (entry, spread) =
            self.longest
                .iter()
                .take(1)
                .chain([&self.total])
                .find_map(|entry| {
                    let spread = entry.row.ranks.as_ref()?.seconds?;
                    slowest(spread).filter(|_| spread.imbalance >= NOTABLE_IMBALANCE)?;
                    Some((entry, spread))
                })?;
        let place = match std::ptr::eq(entry, &self.total) {
            true => "",
            false => " in the first",
        };
        let lead = number::percent(spread.imbalance);
        Some(format!(
            "Rank {} took {lead} longer than the mean{place}.",
            spread.max_rank
        ))
    }

    pub(super) fn next_step(&self, style: &Style) -> Note {
        let Some((entry, advice)) = self.best_advice() else {
            let text = match self.longest.iter().any(|it| it.analysis.limit.is_some()) {
                true => "rprof found no change with a clear gain.",
                false if self.profile.machine.compute.is_empty() => {
                    "this profile has no roofs; give some with `--machine FILE`."
                }
                false => "rprof cannot tell from this profile what would make it faster.",
            };
            return Note::plain("Next step:", text);
        };
        let message = fit_words(&advice.message, LONGEST_ADVICE, style);
        let name = shortened(&entry.label.name, WIDEST_NAME, style);
        let text = match std::ptr::eq(entry, &self.total) || message.starts_with(&name) {
            true if message.starts_with("total ") => message.replacen("total", "the program", 1),
            true => message,
            false if self.profile.regions.is_empty() => format!("in {name}, {message}"),
            false => format!("in \"{name}\", {message}"),
        };
        Note::plain("Next step:", text)
    }

    /// The step that gains most for the whole run. More threads come only when the code has none left.
    pub(super) fn best_advice(&self) -> Option<(&Entry<'_>, &Advice)> {
        // The total's advice on code is that of its places again, and lies outside any regions.
        let of_total = self.total.analysis.advice.iter().filter(|it| {
            self.longest.is_empty() || !it.is_local && self.profile.regions.is_empty()
        });
        let of_rows = self.longest.iter().flat_map(|entry| {
            let advice = &entry.analysis.advice;
            advice
                .iter()
                .filter(|it| it.stage == advice[0].stage)
                .map(move |it| (entry, it))
        });
        let order = |(entry, advice): &(&Entry, &Advice)| match advice.stage {
            Stage::Imbalance | Stage::Code if advice.gain_for_the_run() >= LEAST_GAIN => {
                (3, advice.gain_for_the_run())
            }
            Stage::Imbalance | Stage::Code => (1, advice.gain_for_the_run()),
            Stage::AtRoof if std::ptr::eq(*entry, self.longest.first().unwrap_or(&self.total)) => {
                (2, 0.0)
            }
            Stage::AtRoof | Stage::MoreThreads => (0, advice.gain_for_the_run()),
        };
        let all = of_total.map(|it| (&self.total, it)).chain(of_rows);
        all.max_by(|a, b| {
            order(a)
                .0
                .cmp(&order(b).0)
                .then(order(a).1.total_cmp(&order(b).1))
        })
    }
}

/// A step that gains less for the run says less than that its longest row is at a roof.
const LEAST_GAIN: f64 = 1.03;
