//! How far right a row's dot could move.

use super::results::Wall;
use super::split::Split;
use super::work::Traffic;
use crate::model::{Interval, Verdict};
use crate::profile::Level;

/// A cause with less of the traffic gets no wall.
const NOTABLE_SHARE: f64 = 0.03;

pub fn walls(split: &Split, verdict: &Verdict) -> Vec<Wall> {
    let level = split.level(verdict);
    level
        .and_then(|level| walls_at(split, level))
        .unwrap_or_default()
}

fn walls_at(split: &Split, level: Level) -> Option<Vec<Wall>> {
    let bytes = Interval::bytes(split.row, level)?.estimate()?;
    let sum = |amount: fn(&Traffic) -> f64| split.traffic(level, amount);
    let described =
        Some(sum(|it| it.bytes)).filter(|&it| it > bytes / 2.0 && !split.is_untraced())?;
    let causes = [
        (
            "write-allocate",
            sum(|it| it.allocated * (1.0 - it.share(it.repeated()))),
        ),
        ("capacity", sum(|it| it.capacity)),
        ("conflict", sum(|it| it.conflict)),
    ];
    let (mut walls, mut share) = (Vec::new(), 1.0);
    let mut add = |name, share: f64| {
        let flops = split.row.flops.value().filter(|&it| it > 0);
        let bytes = (bytes * share).max(1.0);
        walls.insert(
            0,
            Wall {
                level,
                name,
                bytes,
                intensity: flops.map(|it| it as f64 / bytes),
            },
        );
    };
    for (name, own) in causes
        .into_iter()
        .rev()
        .filter(|it| it.1 >= NOTABLE_SHARE * described)
    {
        add(name, share);
        share -= own / described;
    }
    add("compulsory", share);
    Some(walls)
}
