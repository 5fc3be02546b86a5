//! Findings about a row as a whole: its loops together, its threads and its kernel time.

use super::finding::{Finding, place};
use crate::model::runtime::rates::Rates;
use crate::model::runtime::results::Stage;
use crate::model::runtime::split::{Slice, Split};
use crate::model::runtime::times::Resource;
use crate::model::time::{LEAST_ACCOUNTED_SECONDS, is_faulting};
use crate::model::{Interval, Roof, Verdict};
use crate::profile::Level;
use crate::profile::detail::Part;
use crate::words::number::{percent, rough};

/// Code this near the limit that its necessary work sets has little left to gain.
const NEAR_THE_ROOF: f64 = 0.7;

/// It must come this near even at the low end of its traffic's error bar.
const SURELY_NEAR: f64 = 0.5;

const LEAST_IMBALANCE: f64 = 1.15;

/// The mean thread then has under 80% of the busiest one's work.
const PLAIN_IMBALANCE: f64 = 1.25;

/// Loops are likely to follow each other only if they make most of the row's traffic.
const FUSED_TRAFFIC: f64 = 0.6;
/// A block this near the start of a loop is taken to be of that loop.
const LOOP_BYTES: u64 = 1024;

/// Whether the lines that `other` shares were last fetched by `slice`.
fn is_partner(slice: &Slice, other: &Slice) -> bool {
    let partner = other
        .part
        .and_then(|it| it.memory.as_ref())
        .map(|it| &it.partner);
    let both = partner
        .filter(|it| it.count > 0)
        .zip(slice.part.and_then(|it| it.offset));
    both.is_some_and(|(partner, offset)| offset.abs_diff(partner.offset) < LOOP_BYTES)
}

pub fn fuse_loops<'a>(split: &'a Split) -> Option<Finding<'a>> {
    let level = split.busiest_level()?;
    let bytes = |slice: &Slice, level| slice.work.amount_at(level, |it| it.bytes);
    let most = |amount: &dyn Fn(&Slice) -> f64| {
        (split.sound_slices()).max_by(|a, b| amount(a).total_cmp(&amount(b)))
    };
    let second = most(&|it| it.work.amount_at(level, |it| it.shared))?;
    let first = most(&|it| {
        if std::ptr::eq(it, second) {
            -1.0
        } else {
            bytes(it, level)
        }
    })?;
    let loops = Vec::from_iter(split.sound_slices().filter(|&it| {
        let is_sibling = it
            .part
            .zip(second.part)
            .is_some_and(|(a, b)| a.function.is_some() && a.function == b.function);
        let shares = || {
            it.work.amount_at(level, |it| it.share(it.shared)) > 0.1
                || split.sound_slices().any(|other| is_partner(it, other))
        };
        std::ptr::eq(it, first) || std::ptr::eq(it, second) || is_sibling && shares()
    }));
    let all = |level| loops.iter().map(|it| bytes(it, level)).sum::<f64>();
    let partner = &second.part?.memory.as_ref()?.partner;
    // The lines may come from a loop that is in another row.
    let has_partner = partner.count == 0 || loops.iter().any(|it| is_partner(it, second));
    if loops.len() < 2
        || !has_partner
        || all(level) < FUSED_TRAFFIC * split.traffic(level, |it| it.bytes)
    {
        return None;
    }
    let savings = Level::ALL.map(|level| {
        // An array that one loop only hands to the next need not be allocated or written either, and
        // one that both update is written once.
        let spared = loops.iter().map(|slice| {
            slice.work.amount_at(level, |it| {
                it.shared + (2.0 * it.produced).max(it.shared.min(it.written.unwrap_or(0.0)))
            })
        });
        let largest = loops.iter().map(|it| bytes(it, level)).fold(0.0, f64::max);
        spared.sum::<f64>().min(all(level) - largest) / all(level).max(1.0)
    });
    let saved = |slice: &Slice| {
        let after = slice.times.scaled(|resource| match resource {
            Resource::Level(level) => 1.0 - savings[level as usize],
            _ => 1.0,
        });
        slice.share * (1.0 - after.together() / slice.times.together())
    };
    let other = match partner.line {
        Some(_) => format!(
            "the loop at {}",
            place("", partner.file.as_deref(), partner.line)
        ),
        None => "another loop".into(),
    };
    let (share, level) = (percent(savings[level as usize]), level.name());
    let which = match loops.len() {
        2 => "the loops".into(),
        count => format!("the {count} loops that share arrays"),
    };
    Some(Finding {
        kind: "fuse-loops",
        saved: loops.iter().map(|it| saved(it)).sum(),
        is_promised: second.is_explained(),
        place: second.part,
        evidence: format!("fetches what {other} has just had, {share} of their {level} traffic"),
        step: format!("If the order allows, fuse {which} and drop temporary arrays"),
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
        is_promised: true,
        evidence: format!(
            "spends {} of its time in the kernel, on {faults} page faults",
            percent(split.kernel.min(1.0))
        ),
        step: "If memory is freed and allocated again, reuse it, or run with MALLOC_MMAP_MAX_=0 \
            MALLOC_TRIM_THRESHOLD_=4000000000; if not, get huge pages with \
            GLIBC_TUNABLES=glibc.malloc.hugetlb=1"
            .into(),
        next_limit: present_limit(split),
        ..Finding::default()
    })
}

pub fn balance_threads<'a>(split: &'a Split) -> Option<Finding<'a>> {
    let team = split
        .team()
        .filter(|team| team.busiest_over_mean >= LEAST_IMBALANCE)?;
    // Spinning has other causes too, such as a busy machine, so only the work itself is proof.
    let is_plain = split.parallel_team()?.busiest_over_mean >= PLAIN_IMBALANCE;
    let (times, threads) = (rough(team.busiest_over_mean), team.threads);
    Some(Finding {
        kind: "balance-threads",
        stage: if is_plain {
            Stage::Imbalance
        } else {
            Stage::Code
        },
        saved: (1.0 - split.asleep) * (1.0 - 1.0 / team.busiest_over_mean),
        is_promised: split.parallel_team()?.busiest_over_mean >= LEAST_IMBALANCE,
        place: main_part(split),
        evidence: format!("has the busiest of {threads} threads do {times} times the mean work"),
        step:
            "Share the work evenly, as schedule(dynamic) does, and leave none to one thread alone"
                .into(),
        next_limit: present_limit(split),
        ..Finding::default()
    })
}

/// `all` are the rates with every thread of the machine busy.
pub fn use_more_threads<'a>(split: &'a Split, all: &Rates) -> Option<Finding<'a>> {
    let used = split
        .recorded_team
        .map_or(0, |team| team.threads)
        .max(split.rates.threads);
    let more = Some(f64::from(all.threads) / f64::from(used)).filter(|&it| it > 1.0)?;
    let saved = |slice: &Slice| {
        let slower = (all.times(&slice.work).together() / slice.times.together()).clamp(1.0, more);
        slice.share * (1.0 - slower / more)
    };
    let longest = split.longest()?;
    let may_wait_unseen = split.is_untraced() && !longest.work.has_all_traffic;
    let is_busy = split.taken_cpus > 0.0;
    let step = match is_busy {
        true => format!(
            "Run it on all, once they are free: other work kept {} of them busy",
            rough(split.taken_cpus)
        ),
        false => "Run it on all".into(),
    };
    Some(Finding {
        kind: "use-more-threads",
        stage: Stage::MoreThreads,
        saved: split.sound_slices().map(saved).sum(),
        is_promised: !is_busy && split.explained_share() >= 0.5,
        place: main_part(split),
        evidence: format!("uses {used} of the machine's {} threads", all.threads),
        step,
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
    (share >= NEAR_THE_ROOF && (share * 100.0).is_finite()).then(|| Finding {
        kind: "at-roof",
        stage: Stage::AtRoof,
        is_local: true,
        saved: 1.0 - share.min(1.0),
        place: main_part(split),
        evidence: format!("reaches {} of {limit}", percent(share)),
        step: step.into(),
        ..Finding::default()
    })
}

/// The time at a level if every line were moved once and used whole.
fn necessary_seconds(split: &Split, level: Level) -> f64 {
    split.elapsed(|Slice { work, .. }| {
        let spare = work.amount_at(level, |it| it.share(it.repeated()));
        split.rates.traffic(work, level).mix * (1.0 - spare) * work.line_use
    })
}

/// The part that can stand for the row, if one has most of its time.
fn main_part<'a>(split: &'a Split) -> Option<&'a Part> {
    let longest = split.longest().filter(|it| it.work.flops() > 0.0)?;
    (longest.part).filter(|_| longest.share >= 0.5 * split.sum(|it| it.share))
}

/// What limits the longest part, and so the row once the time around that is gone.
fn present_limit(split: &Split) -> Option<Resource> {
    let longest = split.longest().filter(|it| !it.is_overstated)?;
    Some(longest.times.busiest().0)
}
