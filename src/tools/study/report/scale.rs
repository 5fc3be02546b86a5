//! A region's speed-up, as a table and as curves.

use super::part::Part;
use super::path;
use super::scaling_notes::{notes, share, threads};
use super::table::column;
use crate::report::number::{percent, plain};
use crate::report::plot::{Curves, Sample, Series};
use crate::tools::study::findings::{Scaling, Step};
use crate::tools::study::{Study, Track};

pub fn axes(study: &Study) -> Curves {
    let name = if study.is_weak() {
        "scaled speed-up"
    } else {
        "speed-up"
    };
    Curves {
        shows_ideal: true,
        ..Curves::new("threads", name)
    }
}

pub fn part<'a>(track: &Track<'a>, study: &Study) -> Part<'a> {
    let scaling = Scaling::of(track, study);
    let steps = || scaling.steps.iter();
    let lines: Vec<_> = steps()
        .map(|step| (threads(step.threads), track.steps[step.place].1))
        .collect();
    let dots: Vec<_> = (lines.iter().zip(steps()))
        .filter(|(_, step)| !step.oversubscribed)
        .map(|(line, step)| (format!("{} threads={}", track.name, step.threads), line.1))
        .collect();
    let serial = |step: &Step| match step.serial_fraction {
        _ if step.oversubscribed => String::new(),
        Some(..0.0) => "<0".into(),
        Some(1.005..) => ">100%".into(),
        fraction => fraction.map(share).unwrap_or_default(),
    };
    Part {
        region: track.name,
        columns: vec![
            column("speed-up", steps().map(|step| plain(step.speedup))),
            column("effic.", steps().map(|step| percent(step.efficiency))),
            column("serial", steps().map(serial)),
        ],
        path: path(&dots, study, |_| false),
        steps: dots.iter().map(|dot| dot.1).collect(),
        headline: headline(&scaling, study),
        lines,
        omitted: None,
        notes: notes(&scaling, study),
        series: series(&scaling),
    }
}

fn headline(scaling: &Scaling, study: &Study) -> Option<String> {
    let last = scaling
        .steps
        .iter()
        .skip(1)
        .rfind(|it| !it.oversubscribed)?;
    Some(format!(
        "From {} to {}, \"{}\" has a {} of {}: an efficiency of {}.",
        threads(scaling.steps[0].threads),
        threads(last.threads),
        scaling.region,
        axes(study).y_name,
        plain(last.speedup),
        percent(last.efficiency)
    ))
}

fn series(scaling: &Scaling) -> Vec<Series> {
    const SEGMENTS: u32 = 32;
    let sample = |it: &Step| {
        Some(Sample::of_speed(
            it.threads.into(),
            it.speedup,
            it.summary.seconds?,
        ))
    };
    let measured = Series::measured(&scaling.region, scaling.steps.iter().filter_map(sample));
    let fitted = || {
        let fit = scaling.fit.as_ref()?;
        let first = f64::from(scaling.steps.first()?.threads);
        let last = f64::from(scaling.steps.iter().rfind(|it| !it.oversubscribed)?.threads);
        // On to the peak, if that is near.
        let peak = Some(1.5 * fit.best_threads.value).filter(|&peak| peak < 8.0 * last);
        let span = peak.unwrap_or(last).max(last) / first;
        let counts = (0..=SEGMENTS).map(|i| first * span.powf(f64::from(i) / f64::from(SEGMENTS)));
        let line = counts.map(|n| (n, fit.law.speedup(n) / fit.law.speedup(first)));
        Some(Series::model("fitted", line))
    };
    [measured].into_iter().chain(fitted()).collect()
}
