//! How one region scales.

use schemars::JsonSchema;
use serde::Serialize;

use super::summary::{Summary, work_ratio};
use crate::model::scaling::{Fit, Limit, NoFit, Shape, Timing, fit, limit, serial_fraction};
use crate::model::spread::error_of_median;
use crate::profile::Warning;
use crate::tools::study::{Point, Study, Timed, Track};

#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct Scaling {
    pub region: String,
    /// The fewest threads first. The others are compared with it.
    pub steps: Vec<Step>,
    pub fit: Option<Fit>,
    pub no_fit: Option<NoFit>,
    /// At the most threads that had enough CPUs.
    pub limit: Option<Limit>,
}

#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct Step {
    pub threads: u32,
    #[serde(flatten)]
    pub summary: Summary,
    /// Under weak scaling, the scaled speed-up.
    pub speedup: f64,
    pub efficiency: f64,
    pub serial_fraction: Option<f64>,
    /// Its FLOPs over those of the first step.
    pub work: Option<f64>,
    /// Its threads took turns on the CPUs, so it is left out of the fit.
    pub oversubscribed: bool,
    /// An index into the track's steps.
    #[serde(skip)]
    pub place: usize,
}

impl Scaling {
    pub fn of(track: &Track, study: &Study) -> Self {
        let mut timings: Vec<_> = (track.steps.iter().enumerate())
            .filter_map(|(place, &(point, timed))| Some((place, timing(point, timed)?)))
            .collect();
        timings.sort_by_key(|(_, timing)| timing.threads);
        timings.dedup_by_key(|(_, timing)| timing.threads);
        let steps: Vec<_> = (timings.iter())
            .map(|&own| Step::new(own, timings[0], track, study))
            .collect();

        let fair = || (steps.iter().zip(&timings)).filter(|(step, _)| !step.oversubscribed);
        let fair_timings: Vec<_> = fair().map(|(_, timing)| timing.1).collect();
        let fitted = fit(&fair_timings, &study.laws);
        let limit = fair().skip(1).last().map(|(last, _)| {
            limit(
                &track.steps[last.place].1.row,
                (steps[0].threads, last.threads),
                last.speedup,
                fitted.as_ref().ok().map(|fit| &fit.law),
                &study.machine,
            )
        });
        let is_busy = study
            .warnings
            .iter()
            .any(|it| it.kind == Warning::MACHINE_BUSY);
        Self {
            region: track.name.into(),
            no_fit: fitted.as_ref().err().copied(),
            fit: fitted.ok(),
            limit: limit.map(|limit| match limit {
                Limit::Serial | Limit::Overhead | Limit::Unknown if is_busy => Limit::Busy,
                other => other,
            }),
            steps,
        }
    }
}

fn timing(point: &Point, timed: &Timed) -> Option<Timing> {
    Some(Timing {
        threads: point.value().parse().ok().filter(|&threads| threads > 0)?,
        seconds: timed.seconds()?,
        error: error_of_median(&timed.runs),
    })
}

impl Step {
    /// Each timing comes with its place in the track.
    fn new(own: (usize, Timing), base: (usize, Timing), track: &Track, study: &Study) -> Self {
        let ((point, timed), (base_point, base_timed)) = (track.steps[own.0], track.steps[base.0]);
        let (threads, base_threads) = (f64::from(own.1.threads), f64::from(base.1.threads));
        let ideal = threads / base_threads;
        let (shape, growth) = match study.is_weak() {
            true => (Shape::Gustafson, ideal),
            false => (Shape::Amdahl, 1.0),
        };
        let speedup = growth * base.1.seconds / own.1.seconds;
        let ideal_seconds = base_point.total.seconds().map(|it| it * growth / ideal);
        Self {
            threads: own.1.threads,
            summary: Summary::of(timed, &study.machine),
            speedup,
            efficiency: speedup / ideal,
            serial_fraction: serial_fraction(shape, base_threads, threads, speedup),
            work: work_ratio(timed, base_timed),
            oversubscribed: own.1.threads > study.cpus
                && !hardly_computes(point, study.cpus, ideal_seconds),
            place: own.0,
        }
    }
}

/// A program that waits, or that launches work on other machines, does not lack CPUs here.
fn hardly_computes(point: &Point, cpus: u32, ideal_seconds: Option<f64>) -> bool {
    const LITTLE: f64 = 0.1;
    let cpu_seconds = point.total.row.cpu_seconds;
    (cpu_seconds.zip(ideal_seconds))
        .is_some_and(|(used, ideal)| used < LITTLE * ideal * f64::from(cpus))
}
