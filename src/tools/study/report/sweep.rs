//! A region's speed as one parameter grows.

use super::part::Part;
use super::path;
use crate::model::judge;
use crate::report::note::Note;
use crate::report::plot::{Curves, Sample, Series};
use crate::tools::study::findings::{Outgrown, Sweep};
use crate::tools::study::{Point, Study, Timed, Track};

pub fn axes(study: &Study) -> Curves {
    let name = study.parameters.first().map_or("", |it| &it.name);
    Curves::new(
        name,
        if has_flops(study) {
            "GFLOP/s"
        } else {
            "seconds"
        },
    )
}

fn has_flops(study: &Study) -> bool {
    let totals = study.points.iter().map(|point| &point.total.row);
    totals
        .filter_map(|row| row.flops.value())
        .any(|flops| flops > 0)
}

pub fn part<'a>(track: &Track<'a>, study: &Study) -> Part<'a> {
    let outgrows = Sweep::of(track, study).outgrows;
    let label = |&(point, timed): &(&Point, &'a Timed)| (study.label(point), timed);
    let lines: Vec<_> = track.steps.iter().map(label).collect();
    let dots: Vec<_> = (lines.iter())
        .map(|(label, timed)| (format!("{} {label}", track.name), *timed))
        .collect();
    let is_edge = |index: usize| {
        outgrows
            .iter()
            .any(|it| it.at == track.steps[index].0.value())
    };

    let is_rate = has_flops(study);
    let samples = (track.steps.iter()).filter_map(|step| sample(*step, is_rate, study));
    let mut series = Series::measured(track.name, samples);
    series.marks = outgrows.iter().filter_map(mark).collect();
    Part {
        region: track.name,
        path: path(&dots, study, is_edge),
        steps: dots.iter().map(|dot| dot.1).collect(),
        headline: note(&outgrows).map(|it| format!("\"{}\" outgrows {}", track.name, it.text)),
        lines,
        notes: note(&outgrows).into_iter().collect(),
        series: vec![series],
        ..Part::default()
    }
}

fn sample((point, timed): (&Point, &Timed), is_rate: bool, study: &Study) -> Option<Sample> {
    let (x, time) = (point.value().parse().ok()?, timed.quartiles()?);
    if !is_rate {
        let (y, low, high) = (time.median, time.lower, time.upper);
        return Some(Sample { x, y, low, high });
    }
    let gflops = judge(&timed.row, &study.machine).gflops?.estimate()?;
    Some(Sample::of_speed(x, gflops, time))
}

fn mark(outgrown: &Outgrown) -> Option<(f64, String)> {
    let [after, at] = [&outgrown.after, &outgrown.at].map(|value| value.parse::<f64>().ok());
    Some(((after? * at?).sqrt(), outgrown.cache.into()))
}

fn note(outgrows: &[Outgrown]) -> Option<Note> {
    let clause =
        |Outgrown { cache, after, at }: &Outgrown| format!("{cache} between {after} and {at}");
    let clauses: Vec<_> = outgrows.iter().map(clause).collect();
    (!clauses.is_empty()).then(|| Note::plain("outgrows:", clauses.join(", ") + "."))
}
