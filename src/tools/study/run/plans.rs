//! Which points a study measures: all in turn, or those that a search asks for.

use std::time::{Duration, Instant};

use super::{LONG_TIMEOUT, Runner};
use crate::model::{Bound, Interval, judge};
use crate::tools::study::findings::Ranking;
use crate::tools::study::search::{Bench, Halt, Tuning, search};
use crate::tools::study::{Ending, Setting, Timed};

/// A candidate that takes this many times as long as the quickest has lost, hanging or not.
const PATIENCE: u32 = 10;
/// Counting gets one part in so many of a budget, and the winner as much again afterwards.
const COUNTING_SHARE: u32 = 5;
const LEAST_TIMEOUT: Duration = Duration::from_secs(10);

/// For a study of one parameter. It ends at a failure, since what follows is larger still.
pub fn each_point(runner: &mut Runner, repeat: usize) -> Result<Ending, Halt> {
    let limit = runner.recipe.timeout.unwrap_or(Duration::MAX);
    for index in 0..runner.journal.study.parameters[0].values.len() {
        let setting = vec![index];
        for _ in 0..repeat {
            if runner.time(&setting, limit)?.is_none() {
                return Ok(Ending::Failed);
            }
        }
        runner.count(&setting)?;
    }
    Ok(Ending::Complete)
}

pub fn tune(runner: &mut Runner, tuning: &Tuning) -> Result<Ending, Halt> {
    let (started, sizes) = (Instant::now(), runner.journal.study.sizes());
    runner.deadline = tuning.budget.and_then(|it| started.checked_add(it));
    let allowance = tuning.budget.map(|budget| budget / COUNTING_SHARE);
    let mut tuner = Tuner {
        allowance,
        runner,
        tuning,
        started,
        quickest: None,
        counted: Vec::new(),
    };
    let ending = search(&mut tuner, &sizes, tuning.strategy, tuning.repeat)?;
    (tuner.runner.deadline, tuner.allowance) = (None, allowance);
    let ranking = Ranking::of(&tuner.runner.journal.study);
    let Some(best) = (ranking.best()).and_then(|it| tuner.runner.journal.setting_of(it.point))
    else {
        return Ok(Ending::Failed);
    };
    tuner.count(&best)?;
    if !tuner.counted.contains(&best) {
        let message = "The budget left no time to count the best's FLOPs and bytes. \
                       Give a larger --budget.";
        runner.journal.warn("not-counted", message);
    }
    // The user is left with the winner built.
    if let Some(failure) = runner.build(&best)? {
        let message = format!("The best is not left built; {}.", failure.message);
        runner.journal.warn("not-built", &message);
    }
    Ok(ending)
}

struct Tuner<'a, 'b> {
    runner: &'a mut Runner<'b>,
    tuning: &'a Tuning,
    started: Instant,
    /// The least wall time of a whole run.
    quickest: Option<Duration>,
    counted: Vec<Setting>,
    /// Under a budget, the time that is left for counting.
    allowance: Option<Duration>,
}

impl Tuner<'_, '_> {
    fn timeout(&self) -> Duration {
        let automatic = match self.quickest {
            Some(quickest) => (quickest * PATIENCE).max(LEAST_TIMEOUT),
            None => LONG_TIMEOUT,
        };
        // One that hangs must leave some of the budget for the others.
        let most = self.tuning.budget.map_or(automatic, |budget| budget / 2);
        self.runner.recipe.timeout.unwrap_or(automatic.min(most))
    }

    fn timed(&self, setting: &Setting) -> Option<&Timed> {
        let journal = &self.runner.journal;
        journal
            .find(setting)?
            .timed(journal.study.region.as_deref())
    }

    /// Of the roof that binds it.
    fn share(&self, setting: &Setting) -> Option<Interval> {
        let verdict = judge(
            &self.timed(setting)?.row,
            &self.runner.journal.study.machine,
        );
        verdict.bound().filter(|it| matches!(it, Bound::Roof(_)))?;
        Some(verdict.binding?.share)
    }

    /// Counting costs several runs. A slight gain that cannot reach the roof does not repay them.
    fn is_worth_counting(&self, setting: &Setting) -> bool {
        const NOTABLE_GAIN: f64 = 1.1;
        let seconds = |setting| self.timed(setting)?.seconds();
        let compared = |last| Some((seconds(last)? / seconds(setting)?, self.share(last)));
        self.counted
            .last()
            .and_then(compared)
            .is_none_or(|(gain, share)| {
                let may_reach = |(share, goal): (Interval, f64)| share.value * gain >= goal;
                gain >= NOTABLE_GAIN || share.zip(self.tuning.stop_at).is_some_and(may_reach)
            })
    }

    fn count(&mut self, setting: &Setting) -> Result<(), Halt> {
        if self.counted.contains(setting) || self.allowance == Some(Duration::ZERO) {
            return Ok(());
        }
        let (started, deadline) = (Instant::now(), self.runner.deadline);
        let sooner = self.allowance.and_then(|left| started.checked_add(left));
        self.runner.deadline = deadline.into_iter().chain(sooner).min();
        let result = self.runner.count(setting);
        self.runner.deadline = deadline;
        self.allowance = self
            .allowance
            .map(|left| left.saturating_sub(started.elapsed()));
        match result {
            Ok(()) => self.counted.push(setting.clone()),
            Err(Halt::Ended(Ending::OutOfTime)) => {}
            Err(halt) => return Err(halt),
        }
        Ok(())
    }
}

impl Bench for Tuner<'_, '_> {
    fn time(&mut self, setting: &Setting) -> Result<Option<f64>, Halt> {
        let seconds = self.runner.time(setting, self.timeout())?;
        let wall = seconds.map(|_| self.runner.wall);
        self.quickest = self.quickest.into_iter().chain(wall).min();
        Ok(seconds)
    }

    fn is_at_roof(&mut self, setting: &Setting) -> Result<bool, Halt> {
        /// Further above a roof, it is the roof that is wrong.
        const HIGHEST_SHARE: f64 = 1.15;
        if self.is_worth_counting(setting) {
            self.count(setting)?;
        }
        let reached =
            |(share, goal): (Interval, f64)| share.low >= goal && share.value <= HIGHEST_SHARE;
        Ok((self.share(setting).zip(self.tuning.stop_at)).is_some_and(reached))
    }

    fn spent(&self) -> f64 {
        let share = |budget| self.started.elapsed().div_duration_f64(budget);
        self.tuning.budget.map_or(0.0, share)
    }
}
