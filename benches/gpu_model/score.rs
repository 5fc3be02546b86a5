//! Fits the model to some matrices of a data set, and scores its predictions for others.

use std::collections::{BTreeMap, BTreeSet};

use rprof_gpu::model::{Prices, Sample};
use rprof_kernels::sparse::fit::median;

use super::data::{Data, DataSet};

/// Below it, the cost of launching decides the ranking.
const LEAST_NONZEROS: f64 = 1e6;
const FOLDS: usize = 5;

/// For each format, the microseconds of each matrix.
pub type Predictions = BTreeMap<String, Vec<Option<f64>>>;

/// For every matrix of `test`, from those of `fit` that `is_used` admits. No time of `test` is read.
pub fn predict(
    name: &str,
    fit: &Data,
    is_used: impl Fn(usize) -> bool,
    test: &Data,
) -> Predictions {
    let set = &fit.datasets[name];
    let (formats, device) = (set.formats(), fit.devices[&set.device]);
    let sample = |at: usize| -> Sample {
        let run = |format| {
            Some((
                fit.described[at].work(format, device),
                set.seconds(format, at)?,
            ))
        };
        formats.iter().copied().map(run).collect()
    };
    let samples = Vec::from_iter(
        (0..fit.described.len())
            .filter(|&at| is_used(at))
            .map(sample),
    );
    let prices = Prices::fit(formats.len(), &samples, device.hardware());
    let predict = |(at, (format, prices)): (usize, (&&str, Prices))| {
        let has_run = samples.iter().any(|sample| sample[at].is_some());
        let times =
            (test.described.iter()).map(|it| 1e6 * prices.seconds(&it.work(format, device)));
        (
            format.to_string(),
            times.map(|it| has_run.then_some(it)).collect(),
        )
    };
    formats
        .iter()
        .zip(prices)
        .enumerate()
        .map(predict)
        .collect()
}

/// Predicts each matrix from a fit that saw none of its group. `seed` deals out the groups.
pub fn cross_validate(name: &str, data: &Data, seed: u64) -> Predictions {
    let groups = BTreeSet::from_iter(data.described.iter().map(|it| it.group()));
    let mut groups = Vec::from_iter(groups);
    fastrand::Rng::with_seed(seed).shuffle(&mut groups);
    let folds = BTreeMap::from_iter(groups.into_iter().zip((0..FOLDS).cycle()));
    let fold_of = |at: usize| folds[data.described[at].group()];
    let without = |fold| predict(name, data, |at| fold_of(at) != fold, data);
    let fits = Vec::from_iter((0..FOLDS).map(without));
    let join = |format: &String| {
        let times = (0..data.described.len()).map(|at| fits[fold_of(at)][format][at]);
        (format.clone(), times.collect())
    };
    fits[0].keys().map(join).collect()
}

pub struct Score {
    pub matrices: usize,
    /// The median of all, relative.
    pub error: f64,
    pub errors: BTreeMap<String, f64>,
    /// The share of matrices whose pick is within 10% of the best.
    pub good_picks: f64,
    /// The same, if one format were used for all: the best for that.
    pub one_format: f64,
}

impl Score {
    /// A pick is among the formats that ran. `None` if no large matrix has a time.
    pub fn of(predictions: &Predictions, data: &Data, set: &DataSet) -> Option<Self> {
        let mut errors = BTreeMap::<String, Vec<f64>>::new();
        let (mut matrices, mut good_picks, mut good) = (0, 0, BTreeMap::<&str, usize>::new());
        for at in (0..data.described.len()).filter(|&at| data.described[at].nnz >= LEAST_NONZEROS) {
            let runs = predictions.iter().filter_map(|(format, times)| {
                Some((format, 1e-6 * times[at]?, set.seconds(format, at)?))
            });
            let Some((_, _, picked)) = runs.clone().min_by(|a, b| a.1.total_cmp(&b.1)) else {
                continue;
            };
            let is_good = |seconds: f64| runs.clone().all(|run| seconds <= 1.1 * run.2);
            matrices += 1;
            good_picks += usize::from(is_good(picked));
            for (format, predicted, measured) in runs.clone() {
                let error = (predicted / measured - 1.0).abs();
                errors.entry(format.clone()).or_default().push(error);
                *good.entry(format).or_default() += usize::from(is_good(measured));
            }
        }
        Some(Self {
            matrices,
            one_format: *good.values().max()? as f64 / matrices as f64,
            good_picks: good_picks as f64 / matrices as f64,
            error: median(errors.values().flatten().copied()),
            errors: (errors
                .into_iter()
                .map(|(format, all)| (format, median(all))))
            .collect(),
        })
    }

    pub fn meets_targets(&self) -> bool {
        self.error <= 0.1 && self.good_picks >= 0.9
    }
}
