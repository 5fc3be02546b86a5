//! The ladder of ceilings that a row's own instructions and accesses set.

use super::rates::LevelTimes;
use super::results::Ceiling;
use super::split::{Slice, Split};
use super::times::Resource;
use super::work::Operation::{Add, Fma, Multiply};
use super::work::chain::links;
use super::work::{Traffic, Work};
use crate::model::{Interval, Roof, Verdict};
use crate::profile::Level;
use crate::words::number::{percent, rough};

/// A step is shown if it is this many times lower than the one above.
const NOTABLY_LOWER: f64 = 1.1;
const MODEL_ERROR: f64 = 1.1;

/// The steps under one roof.
struct CeilingStack {
    roof: Roof,
    /// Billions of FLOPs or bytes.
    amount: f64,
    /// The seconds of the lowest step so far.
    seconds: f64,
    /// A step that takes longer than the row did is the model's mistake.
    longest: f64,
    steps: Vec<Ceiling>,
}

impl CeilingStack {
    fn new(split: &Split, roof: Roof, amount: f64, at_roof: f64) -> Self {
        let longest = Interval::seconds(split.row).map_or(0.0, |it| it.high);
        Self {
            roof,
            amount: amount / 1e9,
            seconds: at_roof,
            longest,
            steps: Vec::new(),
        }
    }

    fn of_level(split: &Split, level: Level, bytes: f64) -> Option<Self> {
        let roof = split.rates.level(level)?.roof * f64::from(split.rates.threads);
        Some(Self::new(
            split,
            Roof::Bandwidth(level),
            bytes,
            bytes / roof,
        ))
    }

    fn step(&mut self, name: &str, seconds: f64, evidence: impl FnOnce() -> String) {
        if self.amount > 0.0
            && seconds > NOTABLY_LOWER * self.seconds
            && seconds <= self.longest * MODEL_ERROR
        {
            self.seconds = seconds;
            self.steps.push(Ceiling {
                roof: self.roof,
                name: name.into(),
                rate: self.amount / seconds,
                seconds,
                evidence: evidence(),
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
        .flat_map(|ladder| ladder.steps)
        .collect()
}

fn in_core(split: &Split, longest: &Slice) -> CeilingStack {
    const STEPS: [Resource; 4] = [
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
    let mut ladder = CeilingStack::new(split, Roof::Compute, flops, at_roof);
    let down_to = |steps: usize| {
        split.elapsed(|slice| {
            STEPS[..steps]
                .iter()
                .map(|&it| slice.times.of(it))
                .fold(0.0, f64::max)
        })
    };
    let arithmetic = split.sum(|it| it.work.arithmetic_count());
    let share_of = |operation| percent(split.sum(|it| it.work.count(operation)) / arithmetic);

    let at_own_widths = split.elapsed(|it| rates.at_own_widths(&it.work));
    ladder.step(&longest.work.width(), at_own_widths, || {
        let lanes = |work: &Work| work.arithmetic.iter().map(|it| it.count * it.lanes()).sum();
        let mean = split.sum(|it| lanes(&it.work)) / arithmetic;
        format!("{} lanes an instruction", rough(mean))
    });
    ladder.step("FMA share", down_to(1), || {
        let [fmas, adds, multiplies] = [Fma, Add, Multiply].map(share_of);
        format!("{fmas} FMAs, {adds} adds, {multiplies} multiplies")
    });
    ladder.step("divides", down_to(2), || {
        "divides and roots share one slow unit".into()
    });
    ladder.step("FP fraction", down_to(3), || {
        let share = percent(arithmetic / split.sum(|it| it.work.issued));
        let width = rough(rates.core.issue_width);
        format!("{share} of the instructions, issued {width} a cycle")
    });
    ladder.step("dependency chain", down_to(4), || {
        let (chain, _) = rates.slower_chain(&longest.work);
        format!("{} in each iteration", links(chain))
    });
    for (name, stall, why) in [
        (
            "mispredictions",
            Resource::Branches,
            "each empties the pipeline",
        ),
        ("subnormals", Resource::Subnormals, "they take a slow path"),
        (
            "sharing",
            Resource::Sharing,
            "atomics, or lines that threads contend for",
        ),
    ] {
        let seconds = ladder.seconds + split.elapsed(|it| it.times.of(stall));
        ladder.step(name, seconds, || why.into());
    }
    let imbalance = split.team().map_or(1.0, |team| team.busiest_over_mean);
    ladder.step("imbalance", ladder.seconds * imbalance, || {
        format!(
            "the busiest thread does {} times the mean",
            rough(imbalance)
        )
    });
    ladder
}

fn l1(split: &Split) -> Option<CeilingStack> {
    let bytes = split.sum(|it| it.work.l1_bytes());
    let mut ladder = CeilingStack::of_level(split, Level::L1, bytes)?;
    let seconds = split.elapsed(|it| it.times.of(Resource::Level(Level::L1)));
    ladder.step("access width", seconds, || {
        let size = rough(bytes / split.sum(|it| it.work.accesses()));
        format!("{size} bytes a load or store")
    });
    Some(ladder)
}

fn beyond_l1(split: &Split, longest: &Slice, level: Level) -> Option<CeilingStack> {
    let bytes = split.traffic(level, |it| it.bytes);
    let mut ladder = CeilingStack::of_level(split, level, bytes)?;
    let with = |handicap: fn(LevelTimes) -> f64| {
        split.elapsed(|it| handicap(split.rates.traffic(&it.work, level)))
    };
    let share_of = |amount: fn(&Traffic) -> f64| split.traffic(level, amount) / bytes;
    let (strided, scattered) = (share_of(|it| it.strided), share_of(|it| it.scattered));

    ladder.step("read/write mix", with(|it| it.mix), || {
        let written = percent(share_of(|it| it.written.unwrap_or(0.0)));
        format!("{written} of the bytes are written")
    });
    ladder.step("hardware prefetch", with(|it| it.plain), || {
        "the roof is of loops that prefetch in software".into()
    });
    let pattern = if strided > scattered {
        "strided"
    } else {
        "random"
    };
    ladder.step(pattern, with(|it| it.pattern), || {
        let (share, used) = (percent(strided + scattered), percent(longest.work.line_use));
        format!("{share} of the bytes skip lines, and {used} of a line is used")
    });
    ladder.step("small pages", with(|it| it.pages), || {
        "the TLB and the prefetchers do not reach far".into()
    });
    ladder.step("NUMA placement", with(|it| it.nodes), || {
        "pages are not where their threads are".into()
    });
    let waiting = split.elapsed(|Slice { times, .. }| {
        times
            .of(Resource::Latency)
            .max(times.of(Resource::Level(level)))
    });
    ladder.step("latency", waiting, || "few misses overlap".into());
    Some(ladder)
}
