//! The dots of a region's path on the roofline.

use super::part::named;
use crate::model::{Interval, judge};
use crate::profile::Row;
use crate::tools::study::{Study, Timed};

/// A path on which only the steps that `stand_out`, and the ends, get their labels.
pub fn path(
    steps: &[(String, &Timed)],
    study: &Study,
    stand_out: impl Fn(usize) -> bool,
) -> Vec<Row> {
    /// Of the dots that a chart takes, a part's share.
    const MOST_DOTS: usize = 50;
    let stride = steps.len().div_ceil(MOST_DOTS);
    let (mut rows, mut later) = (Vec::new(), None);
    for (index, (own, timed)) in steps.iter().enumerate().rev() {
        let verdict = judge(&timed.row, &study.machine);
        let has_dot = [verdict.gflops, verdict.intensity]
            .iter()
            .all(|it| it.and_then(Interval::estimate) > Some(0.0));
        // A dot with the name of the next is drawn as an earlier state of it.
        let label = match later.filter(|_| has_dot && index > 0 && !stand_out(index)) {
            Some(_) if index % stride != 0 => continue,
            Some(later) => later,
            None => own,
        };
        later = has_dot.then_some(label);
        rows.push(named(&timed.row, label.clone()));
    }
    rows.reverse();
    rows
}
