//! In words: the law that fits a region, what it predicts, and what limits the region.

use crate::model::scaling::{Fit, Interval, Limit, NoFit, Shape};
use crate::report::note::Note;
use crate::report::number;
use crate::report::number::{percent, plain};
use crate::tools::study::Study;
use crate::tools::study::findings::{Scaling, Step};

pub fn notes(scaling: &Scaling, study: &Study) -> Vec<Note> {
    let fair: Vec<_> = scaling
        .steps
        .iter()
        .filter(|it| !it.oversubscribed)
        .collect();
    let mut notes = Vec::new();
    notes.extend(
        scaling
            .no_fit
            .map(|why| Note::plain("no fit:", no_fit(why))),
    );
    if let (Some(fit), Some(last)) = (&scaling.fit, fair.last()) {
        notes.push(Note::plain("fit:", law(fit)));
        let best = prediction(fit, fair[0].threads, last.threads);
        notes.extend(best.map(|it| Note::plain("best:", it)));
    }
    if let (Some(found), Some(last)) = (&scaling.limit, fair.last()) {
        notes.extend(limit(found, last).map(|it| Note::plain("limit:", it)));
    }
    if let Some(crowded) = scaling.steps.iter().find(|step| step.oversubscribed) {
        let text = format!(
            "with {}, {} or more take turns. Those points are left out of the fit.",
            number::counted(study.cpus.into(), "CPU"),
            threads(crowded.threads)
        );
        notes.push(Note::alert("warning:", text));
    }
    notes.extend(wrong_work(&scaling.steps, study.is_weak()).map(|it| Note::alert("warning:", it)));
    notes
}

fn no_fit(why: NoFit) -> String {
    match why {
        NoFit::TooFewPoints { found, needed } => {
            format!("too few points: it takes {needed} thread counts, and has {found}.")
        }
        NoFit::Poor { misfit } => format!(
            "the law misses these times by {}, so it would predict nothing.",
            percent(misfit)
        ),
    }
}

fn law(Fit { law, serial, .. }: &Fit) -> String {
    let name = match law.shape {
        Shape::Gustafson => "Gustafson's",
        _ => "Amdahl's",
    };
    let overhead = match law.shape {
        Shape::AmdahlLinear => format!(" and an overhead of {} (n - 1)", plain(law.overhead)),
        Shape::AmdahlLog => format!(" and an overhead of {} ln n", plain(law.overhead)),
        _ => String::new(),
    };
    let [value, low, high] = [serial.value, serial.low, serial.high].map(share);
    format!("{name} law, with {value} serial ({low} to {high}){overhead}.")
}

/// Over `base` threads, as the table is.
fn prediction(fit: &Fit, base: u32, most_measured: u32) -> Option<String> {
    let (law, peak, half) = (&fit.law, fit.best_threads, fit.half_efficiency_threads);
    if law.shape == Shape::Gustafson {
        return None;
    }
    let mut text = if peak.value.is_finite() {
        let speedup = plain(law.speedup(peak.value.round()) / law.speedup(base.into()));
        let base = if base == 1 {
            "one".into()
        } else {
            base.to_string()
        };
        format!(
            "{}, at {speedup} times the speed of {base}.",
            thread_range(peak)
        )
    } else if peak.low.is_finite() {
        format!(
            "no peak shows, and one below {} is unlikely.",
            threads(peak.low.round() as u32)
        )
    } else {
        "no peak shows.".into()
    };
    let mut named = vec![peak.value];
    if half.value.is_finite() && half.value < peak.value {
        text += &format!(" Efficiency falls to 50% at {}.", thread_range(half));
        named.push(half.value);
    }
    if named
        .iter()
        .any(|it| it.is_finite() && it.round() > most_measured.into())
    {
        text += &format!(" Beyond {most_measured}, this is extrapolated.");
    }
    Some(text)
}

fn thread_range(Interval { value, low, high }: Interval) -> String {
    let [value, from, to] = [value, low, high].map(|it| it.round() as u32);
    match high.is_finite() {
        true if from == to => threads(value),
        true => format!("{} ({from} to {to})", threads(value)),
        false => format!("{} ({from} or more)", threads(value)),
    }
}

fn limit(limit: &Limit, last: &Step) -> Option<String> {
    let at = threads(last.threads);
    Some(match *limit {
        Limit::None => return None,
        Limit::Bandwidth {
            level,
            share,
            roof_growth,
        } => format!(
            "{level} bandwidth, not serial code. With {at} it is at {} of a roof that has grown \
             only {} times, so the serial fraction is only apparent. Move fewer bytes.",
            percent(share),
            plain(roof_growth)
        ),
        Limit::OneThread => format!("one thread did its work even with {at}."),
        Limit::Overhead => "an overhead that grows with the threads, such as barriers, locks or \
                            shared cache lines. Bandwidth is not saturated."
            .into(),
        Limit::Serial => "serial code or uneven work. Bandwidth is not saturated.".into(),
        Limit::Busy => "perhaps only the other work on this machine.".into(),
        Limit::Unknown => format!(
            "serial code or saturated bandwidth. Telling which takes traffic, and roofs measured \
             with {at}."
        ),
    })
}

/// Each law assumes how the work grows.
fn wrong_work(steps: &[Step], is_weak: bool) -> Option<String> {
    let (first, last) = (steps.first()?, steps.last()?);
    let (expected, advice) = match is_weak {
        true => (
            f64::from(last.threads) / f64::from(first.threads),
            "--weak assumes that they grow as the threads do",
        ),
        false => (
            1.0,
            "these figures assume the same work, unless --weak is given",
        ),
    };
    let work = last
        .work
        .filter(|work| !(0.8..1.25).contains(&(work / expected)))?;
    let (most, fewest) = (threads(last.threads), first.threads);
    Some(format!(
        "{most} do {} times the FLOPs of {fewest}, but {advice}.",
        plain(work)
    ))
}

pub fn threads(count: u32) -> String {
    number::counted(count.into(), "thread")
}

/// With a decimal, since 1% and 1.4% serial are far apart.
pub fn share(fraction: f64) -> String {
    match fraction * 100.0 {
        percent @ 0.005..0.095 => format!("{percent:.2}%"),
        percent @ ..9.95 => format!("{percent:.1}%"),
        _ => number::percent(fraction),
    }
}
