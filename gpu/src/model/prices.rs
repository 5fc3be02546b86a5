//! The price of each cause, how they add up to a time, and how they are fitted.

use std::collections::BTreeMap;

use rprof_kernels::sparse::fit::{self, median};

use super::Hardware;
use super::work::{CAUSES, FIRST_SERIAL, Work};

const OVERLAP: &str = "overlap";

/// Of one kernel: seconds for each of [`CAUSES`], and then how far its serial part hides behind
/// the rest, from 0 for not at all.
#[derive(Clone, Debug, PartialEq)]
pub struct Prices(Vec<f64>);

/// One matrix: for each kernel its work and its seconds, if it ran.
pub type Sample = Vec<Option<(Work, f64)>>;

impl Prices {
    /// Where a fit starts, and where a price stays that no sample shows.
    fn typical(hardware: Hardware) -> Vec<f64> {
        let byte = 1e-9 / hardware.gbytes_per_s;
        let in_bytes = [0.5, 1.1, 1.0, 2.0, 10.0, 1.0, 2.0, 1.0, 8.0, 1.0, 8.0, 1.0];
        let busy = in_bytes.map(|bytes| bytes * byte);
        [&[1e-5][..], &busy, &[5e-8, 1e-7, 1e-10], &[1.0]].concat()
    }

    pub fn seconds(&self, work: &Work) -> f64 {
        seconds(&self.0, work)
    }

    pub fn saved(&self) -> BTreeMap<String, f64> {
        let names = CAUSES.into_iter().chain([OVERLAP]).map(String::from);
        names.zip(self.0.iter().copied()).collect()
    }

    /// `None` unless every price is there, and could be one.
    pub fn from_saved(saved: &BTreeMap<String, f64>) -> Option<Self> {
        let price = |name| {
            saved
                .get(name)
                .copied()
                .filter(|it| (1e-40..1e20).contains(it))
        };
        let prices = CAUSES.into_iter().chain([OVERLAP]).map(price);
        prices.collect::<Option<_>>().map(Self)
    }

    /// For each of so many `kernels`.
    ///
    /// A matrix that is slow for a reason that the statistics miss is slow in every kernel. That
    /// changes no pick, but each kernel's fit would blame other causes. So a second fit leaves out
    /// what a matrix's errors have in common.
    pub fn fit(kernels: usize, samples: &[Sample], hardware: Hardware) -> Vec<Self> {
        let fit_all = |common: &[f64]| {
            let fit = |kernel| Self::fit_one(kernel, samples, common, hardware);
            Vec::from_iter((0..kernels).map(fit))
        };
        let first = fit_all(&vec![1.0; samples.len()]);
        let common = samples.iter().map(|sample| median(ratios(&first, sample)));
        fit_all(&Vec::from_iter(common))
    }

    fn fit_one(kernel: usize, samples: &[Sample], common: &[f64], hardware: Hardware) -> Self {
        const STEPS: usize = 30;
        let (mut runs, mut weights) = (Vec::new(), Vec::new());
        for (sample, common) in samples.iter().zip(common) {
            if let Some((work, seconds)) = &sample[kernel] {
                runs.push((work, seconds * common));
                // Picks are decided among the kernels that are nearly the fastest.
                let times = sample.iter().flatten().map(|run| run.1);
                weights.push(times.fold(*seconds, f64::min) / seconds);
            }
        }
        let ratios = |prices: &[f64]| -> Vec<f64> {
            (runs.iter().map(|(work, time)| seconds(prices, work) / time)).collect()
        };
        Self(fit::fit(&Self::typical(hardware), &weights, STEPS, ratios))
    }
}

/// Predicted over measured, for each kernel that ran.
pub fn ratios(prices: &[Prices], sample: &Sample) -> impl Iterator<Item = f64> {
    let runs = prices.iter().zip(sample);
    runs.filter_map(|(prices, run)| run.map(|(work, seconds)| prices.seconds(&work) / seconds))
}

fn seconds(prices: &[f64], work: &Work) -> f64 {
    let cost = |cause: usize| prices[cause] * work.0[cause];
    let busy: f64 = (1..FIRST_SERIAL).map(cost).sum();
    let serial: f64 = (FIRST_SERIAL..CAUSES.len()).map(cost).sum();
    let (longer, power) = (busy.max(serial), 1.0 + prices[CAUSES.len()]);
    let shorter = busy.min(serial) / longer.max(f64::MIN_POSITIVE);
    cost(0) + longer * (1.0 + shorter.powf(power)).powf(1.0 / power)
}
