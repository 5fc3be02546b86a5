//! The ratio estimator, with its error by the method of random groups.
//!
//! Observations are dealt into a few groups. Each group is a sample of its own, so their spread
//! gives the error of the whole. Deviations add up group by group, so the error of a sum of
//! estimates takes in whatever they have in common.

use rprof_translator::LineSample;

pub const GROUPS: usize = LineSample::SUBSAMPLES;
/// Student's t at 95%, for 2 to [`GROUPS`] groups.
const STUDENT: [f64; GROUPS - 1] = [12.71, 4.30, 3.18, 2.78, 2.57, 2.45, 2.36];

/// The bytes that some executions moved, and the operand bytes of those executions.
#[derive(Clone, Copy, Debug, Default)]
pub struct Observation {
    pub moved: f64,
    pub executed: f64,
}

impl Observation {
    pub fn add(&mut self, other: Self, weight: f64) {
        self.moved += weight * other.moved;
        self.executed += weight * other.executed;
    }

    pub fn rate(self) -> Option<f64> {
        (self.executed > 0.0).then(|| self.moved / self.executed)
    }
}

/// By group. The root of the sum of their squares is the error at 95%.
#[derive(Clone, Copy, Debug, Default)]
pub struct Deviations([f32; GROUPS]);

impl Deviations {
    /// From the residuals of the `count` groups that have observations.
    pub fn of_residuals(residuals: [f64; GROUPS], count: usize) -> Self {
        let factor = STUDENT[count - 2] * (count as f64 / (count - 1) as f64).sqrt();
        Self(residuals.map(|residual| (factor * residual) as f32))
    }

    /// For a lone observation, which says nothing of how far the rest may differ from it.
    pub fn of_one(group: usize, error: f64) -> Self {
        let mut deviations = Self::default();
        deviations.0[group] = error as f32;
        deviations
    }

    pub fn add(&mut self, other: Self, times: f64) {
        (self.0.iter_mut().zip(other.0)).for_each(|(own, other)| *own += times as f32 * other);
    }

    pub fn squared_error(self) -> f64 {
        self.0.iter().map(|&it| f64::from(it).powi(2)).sum()
    }
}

#[derive(Clone, Copy, Debug, Default)]
pub struct Ratio {
    pub groups: [Observation; GROUPS],
}

impl Ratio {
    pub fn add(&mut self, other: &Self, weight: f64) {
        (self.groups.iter_mut().zip(other.groups)).for_each(|(own, other)| own.add(other, weight));
    }

    pub fn sum(&self) -> Observation {
        let mut sum = Observation::default();
        self.groups.iter().for_each(|group| sum.add(*group, 1.0));
        sum
    }

    pub fn groups_used(&self) -> usize {
        self.groups.iter().filter(|it| it.executed > 0.0).count()
    }

    /// The bytes that all of `executed` moved, when `unseen_share` of it was not observed.
    pub fn estimate(&self, executed: f64, unseen_share: f64) -> Option<(f64, Deviations)> {
        let sum = self.sum();
        let rate = sum.rate()?;
        let deviations = match self.groups_used() {
            1 => {
                let group = self.groups.iter().position(|it| it.executed > 0.0)?;
                Deviations::of_one(group, rate * executed * unseen_share)
            }
            count => {
                let scale = executed / sum.executed * unseen_share.sqrt();
                let residual = |it: Observation| (it.moved - rate * it.executed) * scale;
                Deviations::of_residuals(self.groups.map(residual), count)
            }
        };
        Some((rate * executed, deviations))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn ratio(rates: impl IntoIterator<Item = f64>) -> Ratio {
        let mut ratio = Ratio::default();
        for (index, moved) in rates.into_iter().enumerate() {
            let executed = 1.0;
            ratio.groups[index % GROUPS].add(Observation { moved, executed }, 1.0);
        }
        ratio
    }

    fn estimate(rates: &[f64], unseen_share: f64) -> (f64, f64) {
        let found = ratio(rates.iter().copied()).estimate(100.0, unseen_share);
        found.map(|it| (it.0, it.1.squared_error().sqrt())).unwrap()
    }

    #[test]
    fn the_error_is_students_interval_of_the_mean() {
        let (bytes, error) = estimate(&[1.0, 2.0, 3.0], 1.0);
        assert_eq!(bytes, 200.0);
        assert!(
            (error - 100.0 * 4.30 / 3_f64.sqrt()).abs() < 0.01,
            "{error}"
        );
    }

    #[test]
    fn what_was_all_seen_has_no_error_and_what_was_seen_once_is_unsure_of_the_rest() {
        assert_eq!(estimate(&[1.0, 2.0, 3.0], 0.0), (200.0, 0.0));
        assert_eq!(estimate(&[2.0], 0.25), (200.0, 50.0));
    }

    #[test]
    fn intervals_hold_the_truth_19_times_in_20() {
        let mut random = fastrand::Rng::with_seed(1);
        let covers = |_: &u32| {
            let rates: Vec<_> = (0..20).map(|_| random.f64()).collect();
            let (bytes, error) = estimate(&rates, 1.0);
            (bytes - 50.0).abs() <= error
        };
        let covered = (0..2000).filter(covers).count();
        assert!((1860..1940).contains(&covered), "{covered}");
    }
}
