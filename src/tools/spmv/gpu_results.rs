//! Turns a GPU's predictions and times into a profile's formats and regions.

use rprof_gpu::model::{MOST_DIAGONALS, Prediction, Skip};
use rprof_gpu::{Block, Timing};

use super::results::{split, too_large, too_padded};
use crate::profile::{Figure, Level, Profile, Row, RowBlock, Source, SparseFormat, Warning};
use crate::tools::gpu::Fault;

pub const CUSPARSE: &str = "cusparse";

pub struct Outcome {
    pub prediction: Prediction,
    /// `None` if it was not tried.
    pub timing: Option<Result<Timing, Fault>>,
}

impl Outcome {
    /// It has the size of rprof's own `csr`, and no predicted time.
    pub fn of_cusparse(csr: &Prediction, timing: Result<Timing, Fault>) -> Self {
        Self {
            prediction: Prediction {
                name: CUSPARSE,
                blocks: Vec::new(),
                seconds: Err(Skip::Uncalibrated),
                ..csr.clone()
            },
            timing: Some(timing),
        }
    }
}

pub fn fill(profile: &mut Profile, outcomes: &[Outcome], cache_bytes: f64) {
    let entries = profile.matrix.as_ref().map_or(0, |matrix| matrix.entries);
    let region = |it: &Prediction, seconds, source| region(it, seconds, source, cache_bytes);
    for outcome @ Outcome { prediction, timing } in outcomes {
        profile.formats.push(format(outcome, entries));
        match (timing, prediction.seconds) {
            (Some(Ok(timing)), _) => {
                (profile.regions).push(region(prediction, timing.seconds, Source::Events));
            }
            (Some(Err(error)), _) => {
                let message = format!("{} has no time, since {error}.", prediction.name);
                (profile.warnings).push(Warning::new("gpu-format-failed", message));
            }
            (None, Ok(seconds)) => {
                (profile.regions).push(region(prediction, seconds, Source::Predicted));
            }
            (None, Err(_)) => {}
        }
    }
    // One that failed is no choice.
    let usable = outcomes
        .iter()
        .filter(|it| !matches!(it.timing, Some(Err(_))));
    let times = usable.filter_map(|it| Some((it.prediction.seconds.ok()?, it)));
    let chosen = times.min_by(|a, b| a.0.total_cmp(&b.0));
    profile.chosen = chosen.map(|it| it.1.prediction.name.into());
    // The whole run stands for one product in the chosen format.
    let is_chosen = |row: &&Row| Some(&row.id) == profile.chosen.as_ref();
    profile.total = Row {
        id: "total".into(),
        name: "total".into(),
        ..(profile.regions.iter().find(is_chosen).cloned()).unwrap_or_default()
    };
    let Some((seconds, chosen)) = chosen else {
        return;
    };
    let name = chosen.prediction.name;
    let mut path = vec![name.to_owned()];
    if chosen.timing.is_some() {
        // The plot shows the step from the pick's prediction to its measurement.
        let mut predicted = region(&chosen.prediction, seconds, Source::Predicted);
        predicted.id = format!("{name}, predicted");
        predicted.name = predicted.id.clone();
        path.insert(0, predicted.id.clone());
        profile.regions.push(predicted);
    }
    profile.paths = vec![path];
}

fn format(Outcome { prediction, timing }: &Outcome, entries: u64) -> SparseFormat {
    let (values, bytes) = (
        prediction.size.values as u64,
        prediction.size.stored_bytes as u64,
    );
    let skipped = match (timing, prediction.seconds) {
        (Some(Err(error)), _) => Some(error.to_string()),
        (Some(Ok(_)), _) | (None, Ok(_)) => None,
        (None, Err(Skip::Padding)) => Some(too_padded(values, entries)),
        (None, Err(Skip::Memory)) => Some(too_large(bytes)),
        (None, Err(Skip::Diagonals)) => Some(format!("there are over {MOST_DIAGONALS} diagonals")),
        (None, Err(Skip::Uncalibrated)) => Some("its kernel failed in the calibration".into()),
    };
    let block = |block: &Block| RowBlock {
        first_row: block.rows.start as u64,
        rows: block.rows.len() as u64,
        name: block.kernel.format.name().into(),
        parameters: block.shape(),
    };
    let (parameters, blocks) = split(prediction.blocks.iter().map(block).collect());
    let timing = timing.clone().and_then(Result::ok);
    SparseFormat {
        name: prediction.name.into(),
        parameters,
        blocks,
        index_bits: 32,
        stored_values: values,
        stored_bytes: bytes,
        predicted_seconds: prediction.seconds.ok(),
        seconds: timing.map(|it| it.seconds),
        median_seconds: timing.map(|it| it.median_seconds),
        products: timing.map(|_| 1),
        skipped,
    }
}

/// One product, with the least traffic that its structure allows.
fn region(prediction: &Prediction, seconds: f64, timed: Source, cache_bytes: f64) -> Row {
    let size = prediction.size;
    let flops = 2.0 * size.multiplied;
    let once = size.read_bytes + prediction.vector_bytes;
    let bytes = [
        (Level::L1, once.max(size.read_bytes + 8.0 * size.multiplied)),
        (Level::L2, once),
        // Products repeat, so the cache may keep as much as it holds.
        (Level::Dram, (once - cache_bytes).max(0.0)),
    ];
    let declared = |amount: f64| Figure::new(amount as u64, Source::Declared);
    Row {
        id: prediction.name.into(),
        name: prediction.name.into(),
        calls: Some(1),
        threads: Some(1),
        seconds: Figure::new(seconds, timed),
        flops: declared(flops),
        flops_by_precision: [("f64".into(), flops as u64)].into(),
        bytes: bytes.map(|(level, bytes)| (level, declared(bytes))).into(),
        ..Row::default()
    }
}
