//! The ladder of ceilings that a row's own instructions and accesses set.

use super::core_fixes::{links, width};
use super::core_rates::Operation::{Add, Fma, Multiply};
use super::split::{Slice, Split};
use super::times::{LevelTimes, Resource};
use super::{percent, rounded};
use crate::model::{Ceiling, Figure, Roof, Verdict};
use crate::profile::Level;

/// A rung is shown if it is this many times lower than the one above.
const NOTABLY_LOWER: f64 = 1.1;
const MODEL_ERROR: f64 = 1.1;

/// The rungs under one roof.
struct Ladder {
    roof: Roof,
    /// Billions of FLOPs or bytes.
    amount: f64,
    /// The seconds of the lowest rung so far.
    seconds: f64,
    /// A rung that takes longer than the row did is the model's mistake.
    longest: f64,
    rungs: Vec<Ceiling>,
}

impl Ladder {
    fn new(split: &Split, roof: Roof, amount: f64, at_roof: f64) -> Self {
        let longest = Figure::seconds(split.row).map_or(0.0, |it| it.high);
        Self {
            roof,
            amount: amount / 1e9,
            seconds: at_roof,
            longest,
            rungs: Vec::new(),
        }
    }

    fn step(&mut self, seconds: f64, describe: impl FnOnce() -> (String, String)) {
        if self.amount > 0.0
            && seconds > NOTABLY_LOWER * self.seconds
            && seconds <= self.longest * MODEL_ERROR
        {
            let (name, evidence) = describe();
            self.seconds = seconds;
            self.rungs.push(Ceiling {
                roof: self.roof,
                name,
                rate: self.amount / seconds,
                seconds,
                evidence,
            });
        }
    }
}

pub fn ceilings(split: &Split, verdict: &Verdict) -> Vec<Ceiling> {
    let Some(longest) = split.longest() else {
        return Vec::new();
    };
    let level = split.level(verdict);
    let beyond_l1 = level.and_then(|level| beyond_l1(split, longest, level));
    let ladders = [Some(in_core(split, longest)), l1(split), beyond_l1];
    ladders
        .into_iter()
        .flatten()
        .flat_map(|ladder| ladder.rungs)
        .collect()
}

fn in_core(split: &Split, longest: &Slice) -> Ladder {
    const RUNGS: [Resource; 4] = [
        Resource::Arithmetic,
        Resource::Divider,
        Resource::Issue,
        Resource::Chain,
    ];
    let (rates, flops) = (split.rates, split.sum(|it| it.work.flops()));
    let widest = rates.core.widest_bytes;
    let at_roof = split.elapsed(|slice| {
        let kinds = slice.work.arithmetic.iter();
        kinds
            .map(|it| it.flops() * f64::from(it.lane_bytes) / f64::from(2 * widest))
            .sum::<f64>()
            / rates.core.unit(widest).fmas
    });
    let mut ladder = Ladder::new(split, Roof::Compute, flops, at_roof);
    let down_to = |rungs: usize| {
        split.elapsed(|slice| {
            RUNGS[..rungs]
                .iter()
                .map(|&it| slice.times.of(it))
                .fold(0.0, f64::max)
        })
    };
    let arithmetic = split.sum(|it| it.work.arithmetic_count());
    let share_of = |operation| percent(split.sum(|it| it.work.count(&[operation])) / arithmetic);

    ladder.step(split.elapsed(|it| rates.at_own_widths(&it.work)), || {
        let lanes = split.sum(|it| {
            it.work
                .arithmetic
                .iter()
                .map(|it| it.count * it.lanes())
                .sum()
        }) / arithmetic;
        (
            width(&longest.work),
            format!("{} lanes an instruction", rounded(lanes)),
        )
    });
    ladder.step(down_to(1), || {
        let [fmas, adds, multiplies] = [Fma, Add, Multiply].map(share_of);
        (
            "FMA share".into(),
            format!("{fmas} FMAs, {adds} adds, {multiplies} multiplies"),
        )
    });
    ladder.step(down_to(2), || {
        (
            "divides".into(),
            "divides and roots share one slow unit".into(),
        )
    });
    ladder.step(down_to(3), || {
        let share = percent(arithmetic / split.sum(|it| it.work.issued));
        (
            "FP fraction".into(),
            format!(
                "{share} of the instructions, issued {} a cycle",
                rounded(rates.core.issue_width)
            ),
        )
    });
    ladder.step(down_to(4), || {
        let [carried, inner] = rates.chain_cycles(&longest.work);
        let chain = if carried >= inner {
            &longest.work.carried
        } else {
            &longest.work.inner
        };
        (
            "dependency chain".into(),
            format!("{} in each iteration", links(chain)),
        )
    });
    if let Some(team) = split.team() {
        ladder.step(ladder.seconds * team.imbalance, || {
            (
                "imbalance".into(),
                format!(
                    "the busiest thread does {} times the mean",
                    rounded(team.imbalance)
                ),
            )
        });
    }
    ladder
}

fn l1(split: &Split) -> Option<Ladder> {
    let (bytes, roof) = (
        split.sum(|it| it.work.l1_bytes()),
        split.rates.level(Level::L1)?.roof,
    );
    let mut ladder = Ladder::new(
        split,
        Roof::Bandwidth(Level::L1),
        bytes,
        split.elapsed(|it| it.work.l1_bytes() / roof),
    );
    ladder.step(
        split.elapsed(|it| it.times.of(Resource::Level(Level::L1))),
        || {
            let size = rounded(bytes / split.sum(|it| it.work.accesses()));
            (
                "access width".into(),
                format!("{size} bytes a load or store"),
            )
        },
    );
    Some(ladder)
}

fn beyond_l1(split: &Split, longest: &Slice, level: Level) -> Option<Ladder> {
    let bytes_of = |slice: &Slice| slice.work.at(level).map_or(0.0, |it| it.bytes);
    let (bytes, roof) = (split.sum(bytes_of), split.rates.level(level)?.roof);
    let mut ladder = Ladder::new(
        split,
        Roof::Bandwidth(level),
        bytes,
        split.elapsed(|it| bytes_of(it) / roof),
    );
    let with = |handicap: fn(LevelTimes) -> f64| {
        split.elapsed(|it| handicap(split.rates.traffic(&it.work, level)))
    };
    let share_of = |amount: fn(&super::work::Traffic) -> f64| {
        split.sum(|it| it.work.at(level).map_or(0.0, amount)) / bytes
    };
    let (strided, scattered) = (share_of(|it| it.strided), share_of(|it| it.scattered));

    ladder.step(with(|it| it.mix), || {
        let written = percent(share_of(|it| it.written.unwrap_or(0.0)));
        (
            "read/write mix".into(),
            format!("{written} of the bytes are written"),
        )
    });
    ladder.step(with(|it| it.pattern), || {
        let name = if strided > scattered {
            "strided"
        } else {
            "random"
        };
        let (share, used) = (percent(strided + scattered), percent(longest.work.line_use));
        (
            name.into(),
            format!("{share} of the bytes skip lines, and {used} of a line is used"),
        )
    });
    ladder.step(with(|it| it.pages), || {
        (
            "small pages".into(),
            "the data is beyond the TLB's reach".into(),
        )
    });
    ladder.step(with(|it| it.nodes), || {
        (
            "NUMA placement".into(),
            "pages are not where their threads are".into(),
        )
    });
    let waiting = split.elapsed(|it| {
        it.times
            .of(Resource::Latency)
            .max(it.times.of(Resource::Level(level)))
    });
    ladder.step(waiting, || ("latency".into(), "few misses overlap".into()));
    Some(ladder)
}
