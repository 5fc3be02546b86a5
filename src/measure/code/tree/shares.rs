//! The shares of one piece of code's figures that its contexts have.

use super::RegionShare;
use crate::measure::stacks::{OUTER_LEVELS, Weights};
use crate::profile::{Fraction, Portion};

/// Time is taken to follow work until there are more samples of it than this.
const PRIOR_SAMPLES: f64 = 4.0;

#[derive(Clone, Copy, Default)]
pub struct Shares {
    pub time: f64,
    work: f64,
    traffic: [f64; OUTER_LEVELS],
    /// How many samples of time and of work the shares were told from.
    samples: [f64; 2],
    /// The part of the time and of the work that was shared out by them.
    shared_out: [f64; 2],
    pub threads: u64,
}

impl Shares {
    /// Of all the code's `time_samples`, `own` fell in the region.
    pub fn of_region(known: &RegionShare, own: f64, time_samples: f64) -> Self {
        let by_samples = (own + PRIOR_SAMPLES * known.work) / (time_samples + PRIOR_SAMPLES);
        Self {
            time: known.time.unwrap_or(by_samples),
            work: known.work,
            traffic: known.traffic,
            ..Self::default()
        }
    }

    pub fn among(contexts: &[Weights]) -> Vec<Self> {
        let mut all = Weights::default();
        contexts.iter().for_each(|&it| all += it);
        let work = |it: &Weights| match () {
            _ if all.flops > 0.0 => it.flops / all.flops,
            _ if all.instructions > 0.0 => it.instructions / all.instructions,
            _ if all.time_samples > 0.0 => it.time_samples / all.time_samples,
            _ => 1.0 / contexts.len() as f64,
        };
        let traffic = |it: &Weights, level: usize| {
            let traced = if it.traced_work > 0.0 { it } else { &all };
            work(it) * traced.traced_bytes[level] / traced.traced_work
        };
        let all_traffic: [f64; OUTER_LEVELS] =
            std::array::from_fn(|level| contexts.iter().map(|it| traffic(it, level)).sum());
        let time_samples = all.time_samples + PRIOR_SAMPLES;
        let shares = |it: &Weights| Self {
            time: (it.time_samples + PRIOR_SAMPLES * work(it)) / time_samples,
            work: work(it),
            traffic: std::array::from_fn(|level| match all_traffic[level] > 0.0 {
                true => traffic(it, level) / all_traffic[level],
                false => work(it),
            }),
            samples: [time_samples, all.work_samples.max(1.0)],
            shared_out: [1.0; 2],
            threads: it.threads,
        };
        contexts.iter().map(shares).collect()
    }

    /// These are shares of what `outer` has.
    pub fn within(self, outer: &Self) -> Self {
        Self {
            time: self.time * outer.time,
            work: self.work * outer.work,
            traffic: std::array::from_fn(|it| self.traffic[it] * outer.traffic[it]),
            shared_out: [outer.time, outer.work],
            ..self
        }
    }

    /// Takes in another context of the same code.
    pub fn add(&mut self, other: &Self) {
        self.time += other.time;
        self.work += other.work;
        (self.traffic.iter_mut().zip(other.traffic)).for_each(|(own, it)| *own += it);
        self.threads |= other.threads;
        for index in 0..2 {
            self.samples[index] = self.samples[index].max(other.samples[index]);
            self.shared_out[index] = self.shared_out[index].max(other.shared_out[index]);
        }
    }

    /// With the binomial error of each share.
    pub fn portion(&self) -> Portion {
        let fraction = |value: f64, index: usize| {
            let (whole, samples) = (self.shared_out[index], self.samples[index].max(1.0));
            let variance = (value * (whole - value)).max(0.0) / samples;
            Fraction {
                value: if value > 1.0 - 1e-9 { 1.0 } else { value },
                error: 2.0 * variance.sqrt(),
            }
        };
        Portion {
            time: fraction(self.time, 0),
            work: fraction(self.work, 1),
            traffic: self.traffic.map(|it| fraction(it, 1)),
        }
    }
}
