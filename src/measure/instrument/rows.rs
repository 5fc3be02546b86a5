//! Turns an account into a row of the profile.

use super::accounting::Counts;
use crate::measure::overhead::unpriced_error;
use crate::measure::work::work_row;
use crate::profile::detail::Detail;
use crate::profile::{Figure, Level, Row, Source};

pub fn row(named: Row, account: &Counts, levels: &[Level], seconds_per_marker: f64) -> Row {
    let timing = (account.timeline).timing(seconds_per_marker, unpriced_error(&account.cost));
    Row {
        id: named.id,
        name: named.name,
        threads: Some(timing.threads),
        seconds: Figure::new(timing.seconds, Source::Instrumented).with_error(timing.error),
        cpu_seconds: Some(timing.cpu_seconds),
        system_seconds: Some(timing.system_seconds),
        marker_seconds: Some(timing.marker_seconds).filter(|&seconds| seconds > 0.0),
        distorted: timing.distorted,
        detail: Some(Box::new(Detail {
            parts: Vec::new(),
            team: timing.team,
            starved_seconds: timing.starved_seconds,
            taken_cpus: 0.0,
            page_faults: Some(account.page_faults).filter(|_| timing.system_seconds > 0.0),
            system_calls: Some(account.cost.system_calls.max(0) as u64),
        })),
        ..work_row(&account.cost, &account.traffic, named.calls, levels)
    }
}
