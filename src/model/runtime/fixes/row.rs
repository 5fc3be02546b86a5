//! Findings about a row as a whole: its loops together, its threads and its kernel time.

use super::Finding;
use crate::model::runtime::rates::Rates;
use crate::model::runtime::split::{Slice, Split};
use crate::model::runtime::times::Resource;
use crate::model::time::{LEAST_ACCOUNTED_SECONDS, is_faulting};
use crate::model::{Interval, Roof, Stage, Verdict};
use crate::profile::Level;
use crate::words::number::{percent, rough};

/// Code this near the limit that its necessary work sets has little left to gain.
const AT_THE_ROOF: f64 = 0.7;

/// It must come this near even at the low end of its traffic's error bar.
const SURELY_NEAR: f64 = 0.5;

/// The mean thread then has under 80% of the busiest one's work.
const PLAIN_IMBALANCE: f64 = 1.25;

pub fn fuse_loops<'a>(split: &'a Split) -> Option<Finding<'a>> {
    let saving = |level: Level| {
        let bytes = |slice: &Slice| slice.work.amount_at(level, |it| it.bytes);
        // An array that one loop only hands to the next need not be allocated or written either, and
        // one that both update is written once.
        let spared = split.sum(|slice| {
            slice.work.amount_at(level, |it| {
                it.shared + (2.0 * it.produced).max(it.shared.min(it.written.unwrap_or(0.0)))
            })
        });
        let all = split.sum(bytes);
        let largest = split.slices.iter().map(bytes).fold(0.0, f64::max);
        spared.min(all - largest) / all.max(1.0)
    };
    let savings = Level::ALL.map(saving);
    let saved = |slice: &Slice| {
        let before = slice.times.corrected(&slice.times, slice.cpu_seconds);
        let after = before.scaled(|resource| match resource {
            Resource::Level(level) => 1.0 - savings[level as usize],
            _ => 1.0,
        });
        slice.share * (1.0 - after.together() / before.together())
    };
    let level = split.busiest_level()?;
    let shared = |slice: &Slice| slice.work.amount_at(level, |it| it.shared);
    let consumer = split
        .slices
        .iter()
        .max_by(|a, b| shared(a).total_cmp(&shared(b)))?;
    let share = percent(savings[level as usize]);
    Some(Finding {
        kind: "fuse-loops",
        saved: split.sum(saved),
        place: consumer.part,
        evidence: format!(
            "fetches what another loop has just had, which costs {share} of the {} traffic",
            level.name()
        ),
        step: "Fuse the loops, and drop temporary arrays",
        ..Finding::default()
    })
}

pub fn avoid_page_faults<'a>(split: &'a Split) -> Option<Finding<'a>> {
    let faults = split.row.detail.as_ref()?.page_faults?;
    if split.row.system_seconds? < LEAST_ACCOUNTED_SECONDS || !is_faulting(split.row)? {
        return None;
    }
    Some(Finding {
        kind: "avoid-page-faults",
        saved: split.kernel.min(0.98),

        evidence: format!(
            "spends {} of its time in the kernel, on {faults} page faults",
            percent(split.kernel.min(1.0))
        ),
        step: "Allocate memory once and reuse it, or use huge pages",
        next_limit: present_limit(split),
        ..Finding::default()
    })
}

pub fn balance_threads<'a>(split: &'a Split) -> Option<Finding<'a>> {
    let team = split.team().filter(|team| team.busiest_over_mean >= 1.15)?;
    // Spinning has other causes too, such as a busy machine, so only the work itself is proof.
    let is_plain = split.recorded_team?.busiest_over_mean >= PLAIN_IMBALANCE;
    let (times, threads) = (rough(team.busiest_over_mean), team.threads);
    Some(Finding {
        kind: "balance-threads",
        stage: if is_plain {
            Stage::Imbalance
        } else {
            Stage::Code
        },
        saved: (1.0 - split.asleep) * (1.0 - 1.0 / team.busiest_over_mean),
        place: split
            .longest()
            .filter(|it| it.work.flops() > 0.0)
            .and_then(|it| it.part),
        evidence: format!("has the busiest of {threads} threads do {times} times the mean work"),
        step: "Share the work evenly, as schedule(dynamic) does, and leave none to one thread alone",
        next_limit: present_limit(split),
        ..Finding::default()
    })
}

/// `all` are the rates with every thread of the machine busy.
pub fn use_more_threads<'a>(split: &'a Split, all: &Rates) -> Option<Finding<'a>> {
    let used = split
        .team()
        .map_or(0, |team| team.threads)
        .max(split.rates.threads);
    let more = Some(f64::from(all.threads) / f64::from(used)).filter(|&it| it > 1.0)?;
    let saved = |slice: &Slice| {
        let slower = (all.times(&slice.work).together() / slice.times.together()).clamp(1.0, more);
        slice.share * (1.0 - slower / more)
    };
    let longest = split.longest()?;
    let may_wait_unseen = split.is_untraced() && !longest.work.has_all_traffic;
    Some(Finding {
        kind: "use-more-threads",
        stage: Stage::MoreThreads,
        saved: split.sound_slices().map(saved).sum(),
        place: longest.part,
        evidence: format!("uses {used} of the machine's {} threads", all.threads),
        step: "Run it on all",
        next_limit: (!longest.is_overstated && !may_wait_unseen)
            .then(|| all.times(&longest.work).busiest().0),
        ..Finding::default()
    })
}

/// At the compute roof, or at the bandwidth that its mix allows with no byte to spare.
pub fn at_roof<'a>(split: &'a Split, verdict: &Verdict) -> Option<Finding<'a>> {
    let binding = verdict.binding.as_ref().filter(|it| !it.blind)?;
    let share = match binding.roof {
        Roof::Bandwidth(_) if split.is_untraced() => return None,
        Roof::Compute | Roof::Bandwidth(Level::L1) => binding.share.estimate()?,
        Roof::Bandwidth(level) => {
            let share = necessary_seconds(split, level) / split.seconds;
            let bytes = Interval::bytes(split.row, level)?;
            Some(share).filter(|it| it * bytes.low / bytes.value >= SURELY_NEAR)?
        }
    };
    let (limit, step) = match binding.roof {
        Roof::Compute => (
            "the compute roof".into(),
            "On these threads, only fewer FLOPs or a lower precision can gain more",
        ),
        Roof::Bandwidth(level) => (
            format!(
                "what {} gives its mix of reads and writes, with no traffic to spare",
                level.name()
            ),
            "On these threads, only less data can gain more",
        ),
    };
    (share >= AT_THE_ROOF && (share * 100.0).is_finite()).then(|| Finding {
        kind: "at-roof",
        stage: Stage::AtRoof,
        is_local: true,
        saved: 1.0 - share.min(1.0),
        place: split.longest().and_then(|it| it.part),
        evidence: format!("reaches {} of {limit}", percent(share)),
        step,
        next_limit: None,
    })
}

/// The time at a level if every line were moved once and used whole.
fn necessary_seconds(split: &Split, level: Level) -> f64 {
    split.elapsed(|Slice { work, .. }| {
        let spare = work.amount_at(level, |it| it.share(it.repeated()));
        split.rates.traffic(work, level).mix * (1.0 - spare) * work.line_use
    })
}

/// What limits the longest part, and so the row once the time around that is gone.
fn present_limit(split: &Split) -> Option<Resource> {
    let longest = split.longest().filter(|it| !it.is_overstated)?;
    Some(longest.times.busiest().0)
}
