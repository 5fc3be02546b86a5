//! Fixes that move fewer bytes beyond L1.

use super::Fix;
use super::vectors::rebuilt;
use crate::model::runtime::split::{Slice, Split};
use crate::model::runtime::times::Resource;
use crate::model::runtime::work::{LINE_BYTES, Traffic, Work};
use crate::profile::Level;
use crate::profile::detail::Chain;
use crate::words::number::percent;

/// A longer stride is taken to be a row of a matrix, even where no line is seen to come back.
const LARGEST_RECORD: u64 = 512;

/// The level at which `bytes` cost most time, if they are a notable share of its traffic.
pub fn costliest<'a>(slice: &'a Slice, bytes: impl Fn(&Traffic) -> f64) -> Option<&'a Traffic> {
    let seconds = |it: &Traffic| slice.times.of(Resource::Level(it.level)) * it.share(bytes(it));
    let notable = slice
        .work
        .traffic
        .iter()
        .filter(|it| it.share(bytes(it)) >= 0.1);
    notable.max_by(|a, b| seconds(a).total_cmp(&seconds(b)))
}

/// A level moves no more than the one before it.
pub fn with_less_traffic(work: &Work, bytes: impl Fn(&Traffic) -> f64) -> Work {
    let (mut after, mut most) = (work.clone(), f64::INFINITY);
    for traffic in &mut after.traffic {
        traffic.spare(bytes(traffic).max(traffic.bytes - most).max(0.0));
        most = traffic.bytes;
    }
    after
}

pub fn pad_arrays<'a>(slice: &'a Slice<'a>, _: &'a Split<'a>) -> Option<Fix<'a>> {
    let traffic = costliest(slice, |it| it.conflict)?;
    let share = percent(traffic.share(traffic.conflict));
    let level = traffic.level.name();
    let (cause, step) = match slice.work.stride {
        Some(stride) => (
            format!("a stride of {stride} bytes"),
            "Pad each row by a cache line",
        ),
        None => (
            "the distance between its rows or arrays".into(),
            "Pad each row, or offset each array, by a cache line",
        ),
    };
    let evidence =
        format!("owes {share} of its {level} traffic to conflicts: {cause} uses few cache sets");
    let after = with_less_traffic(&slice.work, |it| it.conflict);
    Some(Fix {
        easier_than: &["unit-stride", "block-for-cache"],
        ..Fix::new("pad-arrays", after, evidence, step)
    })
}

/// Whether a loop walks about as much data along rows as down columns, as a transpose does. The
/// farthest level that it draws on shows the sizes of its arrays best.
fn walks_both_ways(work: &Work, fetched: &Traffic) -> bool {
    let farthest = work
        .traffic
        .iter()
        .rfind(|it| it.bytes > 0.05 * fetched.bytes);
    farthest.is_some_and(|it| it.share(it.irregular()) < 0.8)
}

pub fn unit_stride<'a>(slice: &'a Slice<'a>, split: &'a Split<'a>) -> Option<Fix<'a>> {
    let work = &slice.work;
    let fetched = work.traffic.first().filter(|_| work.line_use <= 0.75)?;
    let is_scattered = fetched.scattered > fetched.bytes / 2.0;
    // Computed addresses cannot be put in order, and sorting updates takes as long as making them.
    let is_update = fetched.written_share() > 0.3;
    let can_be_ordered = (work.indirect && !is_update) || work.carried.loads > 0;
    if is_scattered && !can_be_ordered {
        return None;
    }
    // Lines that come back, or stay in L1, hold the next columns. Others hold fields that go unused.
    let lines = fetched.strided * (1.0 - fetched.written_share()) / LINE_BYTES;
    let is_reused = fetched.share(fetched.repeated()) > 0.5 || lines < 0.5 * work.iterations;
    let is_column_walk = work.stride.is_some() && !is_scattered;
    if is_column_walk && is_reused && walks_both_ways(work, fetched) {
        return None;
    }
    let mut after = with_less_traffic(work, |it| it.bytes - fetched.bytes * work.line_use);
    after
        .traffic
        .iter_mut()
        .for_each(|it| (it.strided, it.scattered) = (0.0, 0.0));
    after.issued -= std::mem::take(&mut after.shuffles).min(work.issued / 2.0);
    after.line_use = 1.0;
    let is_matrix = is_column_walk && (is_reused || work.stride > Some(LARGEST_RECORD));
    if is_matrix {
        // With the loops swapped, each iteration adds to a sum of its own.
        after.carried = Chain::default();
    }
    if let Some(shape) = slice.shape().filter(|_| !is_scattered) {
        after = rebuilt(after, shape, slice, split);
    }
    let (how, step) = match work.stride {
        _ if is_scattered => (
            "jumps about in memory".into(),
            "Sort the indices, or renumber the data in the order of use",
        ),
        Some(stride) if is_matrix => (
            format!("steps {stride} bytes at a time"),
            "Swap the loops or transpose the array, so that the inner loop walks a row",
        ),
        _ => (
            "skips over fields".into(),
            "Keep each field in an array of its own",
        ),
    };
    let evidence = format!(
        "{how} and uses {} of each cache line",
        percent(work.line_use)
    );
    Some(Fix {
        easier_than: match is_scattered {
            true => &["break-dependency", "block-for-cache"],
            false => &["break-dependency", "block-for-cache", "huge-pages"],
        },
        ..Fix::new("unit-stride", after, evidence, step)
    })
}

pub fn block_for_cache<'a>(slice: &'a Slice<'a>, _: &'a Split<'a>) -> Option<Fix<'a>> {
    let fetched = slice.work.traffic.first()?;
    if fetched.scattered > fetched.bytes / 2.0 {
        return None;
    }
    let traffic = costliest(slice, |it| match fetched.strided > 0.0 {
        true => it.repeated(),
        false => it.capacity,
    })?;
    // A tile of columns must fit L1. Otherwise L2 will do, unless that is what costs the time.
    let (home, last_kept) = match traffic.level {
        Level::L3 | Level::Dram if fetched.share(fetched.strided) < 0.5 => ("L2", Level::L2),
        _ => ("L1", Level::L1),
    };
    let mut after = slice.work.clone();
    after.traffic.retain(|it| it.level <= last_kept);
    let seconds = |share: fn(&Traffic) -> f64| {
        let beyond = slice.work.traffic.iter().filter(|it| it.level > last_kept);
        beyond
            .map(|it| slice.times.of(Resource::Level(it.level)) * share(it))
            .sum::<f64>()
    };
    let spared = seconds(|it| it.share(it.repeated())) / seconds(|_| 1.0);
    let (share, level) = (
        percent(traffic.share(traffic.repeated())),
        traffic.level.name(),
    );
    let evidence =
        format!("fetches the same lines again in one pass, {share} of its {level} traffic");
    let step = format!("Work in blocks that stay in {home}");
    Some(Fix {
        // The first sweep over each block waits for memory, and the others do not.
        unchanged: 1.0 - spared,
        easier_than: &["huge-pages"],
        ..Fix::new("block-for-cache", after, evidence, step)
    })
}

pub fn streaming_stores<'a>(slice: &'a Slice<'a>, _: &'a Split<'a>) -> Option<Fix<'a>> {
    let dram = slice.work.at(Level::Dram)?;
    let is_dense = slice.work.line_use > 0.9 && dram.share(dram.irregular()) < 0.25;
    if !is_dense || dram.share(dram.allocated) < 0.05 {
        return None;
    }
    let mut after = slice.work.clone();
    for traffic in &mut after.traffic {
        traffic.bytes = (traffic.bytes - dram.allocated).max(0.0);
        traffic.streamed += dram.allocated;
    }
    let share = percent(dram.share(dram.allocated));
    let evidence = format!("reads lines only to overwrite them, {share} of its DRAM traffic");
    let step = slice.build.streaming_stores()?;
    Some(Fix::new("streaming-stores", after, evidence, step))
}
