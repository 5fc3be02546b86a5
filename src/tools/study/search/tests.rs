use std::collections::BTreeMap;

use super::Strategy::{Budget, Exhaustive, Greedy};
use super::*;
use crate::model::spread::{clearly_slower, median};

/// Times from a formula, with seeded noise.
struct Mock {
    seconds: fn(&[usize]) -> Option<f64>,
    /// The width of the even noise, and the chance that a run takes three times as long.
    noise: (f64, f64),
    roof: f64,
    budget: f64,
    random: fastrand::Rng,
    clock: f64,
    runs: BTreeMap<Setting, Vec<f64>>,
}

impl Mock {
    fn new(seconds: fn(&[usize]) -> Option<f64>) -> Self {
        Self {
            seconds,
            noise: (0.0, 0.0),
            roof: 0.0,
            budget: f64::INFINITY,
            random: fastrand::Rng::with_seed(0),
            clock: 0.0,
            runs: BTreeMap::new(),
        }
    }

    fn noisy(seconds: fn(&[usize]) -> Option<f64>, seed: u64) -> Self {
        Self {
            noise: (0.1, 0.1),
            random: fastrand::Rng::with_seed(seed),
            ..Self::new(seconds)
        }
    }

    fn search(&mut self, sizes: &[usize], strategy: Strategy) -> (Ending, Setting) {
        let ending = search(self, sizes, strategy, 3).unwrap();
        let timed = (self.runs.iter()).filter_map(|(setting, runs)| Some((median(runs)?, setting)));
        let best = timed.min_by(|a, b| a.0.total_cmp(&b.0));
        (ending, best.map(|best| best.1.clone()).unwrap_or_default())
    }

    fn stands_alone(&self, best: &Setting) -> bool {
        let mut others = self.runs.iter().filter(|(setting, _)| *setting != best);
        others.all(|(_, runs)| clearly_slower(runs, &self.runs[best]))
    }
}

impl Bench for Mock {
    fn time(&mut self, setting: &Setting) -> Result<Option<f64>, Halt> {
        let hiccup = if self.random.f64() < self.noise.1 {
            3.0
        } else {
            1.0
        };
        let factor = hiccup * (1.0 + self.noise.0 * self.random.f64());
        let seconds = (self.seconds)(setting).map(|seconds| seconds * factor);
        self.clock += seconds.unwrap_or(1.0);
        let runs = self.runs.entry(setting.clone()).or_default();
        runs.extend(seconds);
        Ok(seconds)
    }

    fn is_at_roof(&mut self, setting: &Setting) -> Result<bool, Halt> {
        Ok((self.seconds)(setting) <= Some(self.roof))
    }

    fn spent(&self) -> f64 {
        self.clock / self.budget
    }
}

fn bowl(setting: &[usize]) -> Option<f64> {
    let distance = setting.iter().map(|value| value.abs_diff(3)).sum::<usize>();
    Some(1.0 + 0.08 * distance as f64)
}

/// No change to one parameter leads from the first values to the best.
fn trap(setting: &[usize]) -> Option<f64> {
    Some(match setting {
        [0, 0] => 1.0,
        &[a, b] if a.min(b) >= 4 => 0.5,
        _ => 2.0,
    })
}

#[test]
fn exhaustive_tries_everything_and_repeats_losers_least() {
    let mut mock = Mock::new(trap);
    assert_eq!(
        mock.search(&[5, 5], Exhaustive),
        (Ending::Complete, vec![4, 4])
    );
    assert_eq!(mock.runs.len(), 25);
    assert_eq!(mock.runs[&vec![1, 1]].len(), 2);
    assert!(mock.runs[&vec![4, 4]].len() > 3);
}

#[test]
fn greedy_finds_the_bottom_of_a_bowl_in_few_tries() {
    let mut mock = Mock::new(bowl);
    assert_eq!(
        mock.search(&[8; 4], Greedy),
        (Ending::Converged, vec![3; 4])
    );
    assert!(mock.runs.len() <= 57, "{} of 4096", mock.runs.len());
}

#[test]
fn a_budget_escapes_what_traps_greedy_and_is_kept() {
    assert_eq!(Mock::new(trap).search(&[9, 9], Greedy).1, [0, 0]);
    let mut mock = Mock::new(trap);
    mock.budget = 200.0;
    let (ending, best) = mock.search(&[9, 9], Budget);
    assert_eq!((ending, trap(&best)), (Ending::OutOfTime, Some(0.5)));
    assert!(mock.clock <= 200.0, "{}", mock.clock);
    assert_eq!(Mock::new(trap).search(&[3, 3], Budget).0, Ending::Complete);
}

#[test]
fn failures_are_passed_over_and_not_repeated() {
    let mut mock = Mock::new(|setting| bowl(setting).filter(|_| !setting.contains(&0)));
    assert_eq!(mock.search(&[5, 5], Greedy).1, [3, 3]);
    let mut hopeless = Mock::new(|_| None);
    assert_eq!(
        hopeless.search(&[4], Exhaustive),
        (Ending::Complete, vec![])
    );
    assert_eq!(hopeless.clock, 4.0);
}

#[test]
fn the_roof_ends_the_search_unless_a_far_value_is_faster() {
    let mut mock = Mock::new(bowl);
    mock.roof = 1.0;
    assert_eq!(mock.search(&[50], Exhaustive), (Ending::AtRoof, vec![3]));
    assert_eq!(mock.runs.len(), 6);

    // Each is at its own roof, as when blocking lowers the traffic.
    let mut mock = Mock::new(|setting| Some(1.0 / (1 + setting[0]) as f64));
    mock.roof = 1.0;
    assert_eq!(mock.search(&[50], Exhaustive), (Ending::AtRoof, vec![49]));
}

#[test]
fn noise_as_large_as_the_lead_seldom_hides_the_best() {
    let finds_it = |&seed: &u64| Mock::noisy(bowl, seed).search(&[6, 6], Exhaustive).1 == [3, 3];
    let found = (0..100).filter(finds_it).count();
    assert!(found >= 90, "{found} of 100");
}

#[test]
fn equal_candidates_seldom_give_a_clear_winner_and_unequal_ones_do() {
    let clear_wins = |seconds| {
        let is_clear = |&seed: &u64| {
            let mut mock = Mock::noisy(seconds, seed);
            let (_, best) = mock.search(&[2], Exhaustive);
            mock.stands_alone(&best)
        };
        (0..200).filter(is_clear).count()
    };
    let equal = clear_wins(|_| Some(1.0));
    let unequal = clear_wins(|setting| Some(1.0 + 0.15 * setting[0] as f64));
    assert!(
        equal <= 10 && unequal >= 160,
        "{equal} and {unequal} of 200"
    );
}
