//! Fixes that make the same traffic arrive sooner.

use super::Fix;
use super::traffic::{costliest, with_less_traffic};
use crate::model::runtime::rates::misplacement;
use crate::model::runtime::split::{Slice, Split};
use crate::model::runtime::work::{LINE_BYTES, Traffic};
use crate::profile::Level;
use crate::words::number::{percent, rough};

pub fn prefetch<'a>(slice: &'a Slice<'a>, _: &'a Split<'a>) -> Option<Fix<'a>> {
    let work = &slice.work;
    let traffic =
        costliest(slice, |it| work.unprefetched(it)).filter(|_| work.carried.loads == 0)?;
    let apart = rough((work.issued + work.interleaved) * LINE_BYTES / work.unprefetched(traffic));
    // The lines then arrive while the other code runs.
    let hidden = |it: &Traffic| match work.interleaved > work.issued {
        true => work.unprefetched(it),
        false => 0.0,
    };
    let mut after = with_less_traffic(work, hidden);
    after.prefetches = f64::INFINITY;
    let level = traffic.level.name();
    let evidence =
        format!("waits for {level} on misses {apart} instructions apart, too far to overlap");
    Some(Fix {
        easier_than: &["unit-stride"],
        ..Fix::new(
            "prefetch",
            after,
            evidence,
            "Prefetch some iterations ahead",
        )
    })
}

pub fn huge_pages<'a>(slice: &'a Slice<'a>, _: &'a Split<'a>) -> Option<Fix<'a>> {
    let work = &slice.work;
    let mut after = work.clone();
    let placement = after.placement.as_mut().filter(|it| it.huge_pages < 0.5)?;
    placement.huge_pages = 1.0;
    let small = percent(work.small_page_share());
    let jumps = costliest(slice, |it| work.unprefetched(it)).is_some();
    let evidence = match jumps {
        true => format!("jumps between more pages than the TLB holds, {small} of them small"),
        false => format!("streams from memory that is {small} small pages"),
    };
    let step = "Ask for huge pages: run with GLIBC_TUNABLES=glibc.malloc.hugetlb=1, \
        or madvise(MADV_HUGEPAGE) arrays that are aligned to 2 MiB";
    Some(Fix {
        // A stream gains only if its small pages lie apart in memory.
        is_open_ended: !jumps,
        ..Fix::new("huge-pages", after, evidence, step)
    })
}

pub fn numa_placement<'a>(slice: &'a Slice<'a>, split: &'a Split<'a>) -> Option<Fix<'a>> {
    let placement = slice.work.placement.as_ref()?;
    if misplacement(placement, split.rates.level(Level::Dram)?.remote) < 1.2 {
        return None;
    }
    let (node, &pages) = placement
        .pages_by_node
        .iter()
        .max_by(|a, b| a.1.total_cmp(b.1))?;
    let threads = placement.threads_by_node.get(node).copied().unwrap_or(0.0);
    let mut after = slice.work.clone();
    after.placement.as_mut()?.pages_by_node.clear();
    let [pages, threads] = [pages, threads].map(percent);
    let evidence =
        format!("has {pages} of its pages on NUMA node {node}, but {threads} of its threads");
    let step = "Pin the threads, and let each first touch the data that it uses";
    Some(Fix::new("numa-placement", after, evidence, step))
}
