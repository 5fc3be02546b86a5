//! Joins the predictions to what the trial's regions measured.

use rprof_kernels::sparse::model::{MOST_FILL, Prediction, Skip};
use rprof_kernels::sparse::{Block, Candidate, Format, PACE_REGION, Trial};

use crate::profile::{
    Figure, MatrixSummary, Profile, Row, RowBlock, Source, SparseFormat, Warning,
};
use crate::report::number;

/// Leaves one region for each format: the counts of `profile`, with the times of the fastest round
/// in `timed`.
pub fn annotate(
    profile: &mut Profile,
    matrix: MatrixSummary,
    predictions: &[Prediction],
    trial: &Trial,
    timed: &Profile,
) {
    let counted = std::mem::take(&mut profile.regions);
    for prediction in predictions {
        let mut format = predicted(prediction, matrix.entries);
        if let Some(candidate) = trial.candidates.iter().find(|it| it.name == format.name) {
            let round = |round| find(&timed.regions, candidate, round);
            let mut rounds: Vec<_> = (0..trial.rounds).filter_map(round).collect();
            rounds.sort_by(|a, b| b.longest_first(a));
            let product =
                |rank: usize| Some(rounds.get(rank)?.seconds.value()? / trial.repeats as f64);
            (format.seconds, format.median_seconds) = (product(0), product(rounds.len() / 2));
            format.products = Some(trial.repeats);
            if let (Some(counted), Some(fastest)) = (find(&counted, candidate, 0), rounds.first()) {
                profile.regions.push(region(candidate, counted, fastest));
            }
        }
        profile.formats.push(format);
    }
    profile.passes.splice(0..0, timed.passes.iter().cloned());
    profile.warnings.extend(slowed(trial, timed));
    profile.total.detail = None;
    profile.matrix = Some(matrix);

    let chosen = predictions.iter().min_by(|a, b| a.fastest_first(b));
    profile.chosen = chosen.map(|chosen| chosen.name().into());
    // The plot shows the pick as the step from CSR.
    let mut path = vec![Format::Csr.name().to_owned()];
    path.extend(profile.chosen.clone());
    path.dedup();
    profile.paths = vec![path];
}

fn predicted(prediction: &Prediction, entries: u64) -> SparseFormat {
    let reason = |skip| match skip {
        Skip::Padding => too_padded(prediction.values, entries),
        Skip::Memory => too_large(prediction.bytes),
    };
    let block = |block: &Block| RowBlock {
        first_row: block.rows.start as u64,
        rows: block.rows.len() as u64,
        name: block.layout.format().name().into(),
        parameters: block.layout.to_string(),
    };
    let (parameters, blocks) = split(prediction.blocks.iter().map(block).collect());
    SparseFormat {
        name: prediction.name().into(),
        parameters,
        blocks,
        index_bits: prediction.index_bits,
        stored_values: prediction.values,
        stored_bytes: prediction.bytes,
        predicted_seconds: prediction.seconds.ok(),
        skipped: prediction.seconds.err().map(reason),
        ..SparseFormat::default()
    }
}

pub fn too_padded(values: u64, entries: u64) -> String {
    let fill = number::plain(values as f64 / entries as f64);
    format!("padding would store {fill} values for each entry, and the limit is {MOST_FILL}")
}

pub fn too_large(bytes: u64) -> String {
    let bytes = number::bytes(bytes as f64);
    format!("it would take {bytes}, which is more memory than is free")
}

/// A format's `parameters` and `blocks`. One block is no split.
pub fn split(mut blocks: Vec<RowBlock>) -> (String, Vec<RowBlock>) {
    match blocks.len() {
        0 | 1 => (blocks.pop().unwrap_or_default().parameters, blocks),
        count => (format!("in {count}"), blocks),
    }
}

fn find<'a>(rows: &'a [Row], candidate: &Candidate, round: u32) -> Option<&'a Row> {
    let name = candidate.region(round);
    rows.iter().find(|row| row.name == name)
}

fn region(candidate: &Candidate, counted: &Row, fastest: &Row) -> Row {
    Row {
        id: candidate.name.clone(),
        name: candidate.name.clone(),
        seconds: Figure::from(fastest.seconds.value()).with_source(Source::Native),
        cpu_seconds: fastest.cpu_seconds,
        system_seconds: fastest.system_seconds,
        marker_seconds: fastest.marker_seconds,
        cycles: None.into(),
        distorted: false,
        // It would give advice on rprof's own loops, which no user can follow.
        detail: None,
        ..counted.clone()
    }
}

fn slowed(trial: &Trial, timed: &Profile) -> Option<Warning> {
    const NOTICEABLE: f64 = 1.3;
    let paces = (timed.regions.iter()).filter(|row| row.name.starts_with(PACE_REGION));
    let slowdown = trial.slowdown(
        paces
            .filter_map(|row| row.seconds.value())
            .reduce(f64::min)?,
    )?;
    (slowdown > NOTICEABLE).then(|| Warning {
        kind: "cores-slowed".into(),
        message: format!(
            "In every round, a fixed piece of work took at least {} times as long as in the \
             calibration, so the measured times are too long. Run again on an idle machine.",
            number::plain(slowdown)
        ),
    })
}
