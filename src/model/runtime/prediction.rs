//! A row's time from its instructions, its traces and the probes. No measured time comes into it.

use super::rates::Rates;
use super::results::Cycles;
use super::work::Work;
use crate::model::waiting::waits_for;
use crate::profile::Row;
use crate::profile::detail::Part;

/// The parts must hold this share of a row's instructions. The rest are taken to be like them.
const LEAST_DESCRIBED: f64 = 0.8;

/// Elapsed seconds in user code. `None` unless the mix and the traffic are known without samples.
pub fn predicted_seconds(row: &Row, rates: &Rates) -> Option<f64> {
    let instructions = |parts: &[&Part]| parts.iter().map(|it| it.mix.instructions as f64).sum();
    let (waiting, working): (Vec<_>, Vec<_>) =
        row.parts().iter().partition(|it| waits_for(it).is_some());
    let [waiting, described]: [f64; 2] = [&waiting, &working].map(|it| instructions(it));
    let executed = row.instructions.value()? as f64 - waiting;
    let is_known = |part: &&Part| part.source.is_none() && part.memory.is_some();
    if described < LEAST_DESCRIBED * executed || !working.iter().all(is_known) {
        return None;
    }
    let seconds = |part: &&Part| rates.times(&Work::within(part, row)).together();
    let cpu_seconds = working.iter().map(seconds).sum::<f64>() * executed / described;
    let at_once = match row.detail.as_ref()?.team.as_ref() {
        Some(team) => f64::from(team.threads) / team.busiest_over_mean.max(1.0),
        None => f64::INFINITY,
    };
    let at_once = at_once.clamp(1.0, f64::from(rates.threads));
    Some(cpu_seconds / at_once).filter(|it| it.is_normal())
}

pub fn cycles(part: &Part, row: &Row, rates: &Rates) -> Option<Cycles> {
    const NOTABLE_SHARE: f64 = 0.25;
    let work = Some(Work::within(part, row)).filter(|it| it.iterations > 0.0)?;
    let (times, scale) = (rates.times(&work), rates.core.hertz / work.iterations);
    let notable = times.all().filter(|it| times.share(it.0) >= NOTABLE_SHARE);
    let mut by_resource = Vec::from_iter(notable.map(|it| (it.0.name(), it.1 * scale)));
    by_resource.sort_by(|a, b| b.1.total_cmp(&a.1));
    Some(Cycles {
        together: times.together() * scale,
        by_resource,
        is_chain_carried: rates.slower_chain(&work).1,
    })
}
