//! The seconds that traffic beyond L1 takes, by bandwidth and by latency.

use super::Rates;
use crate::model::runtime::work::{LINE_BYTES, Traffic, Work};
use crate::profile::Level;
use crate::profile::detail::Placement;

/// Instructions that can be under way behind a miss.
const REORDER_ENTRIES: f64 = 256.0;
const TLB_PAGES: f64 = 2048.0;

/// The seconds at one level, with one more handicap at each step.
#[derive(Clone, Copy, Default)]
pub struct LevelTimes {
    pub mix: f64,
    pub plain: f64,
    pub pattern: f64,
    pub pages: f64,
    pub nodes: f64,
}

impl Rates {
    pub fn traffic(&self, work: &Work, level: Level) -> LevelTimes {
        let Some((traffic, rates)) = work.at(level).zip(self.level(level)) else {
            return LevelTimes::default();
        };
        // Streaming stores only pass the caches by.
        let passing = if level == Level::Dram {
            0.0
        } else {
            traffic.streamed
        };
        let bytes = (traffic.bytes - passing).max(0.0);
        let is_streaming = traffic.streamed - passing > traffic.written.unwrap_or(0.0) / 2.0;
        let rate = traffic.written.map_or(rates.roof, |written| {
            rates.for_mix((written - passing).max(0.0) / bytes.max(1.0), is_streaming)
        });
        let unprefetched = work.unprefetched(traffic);
        let strided = traffic.irregular() - unprefetched;
        let mix = bytes / rate;
        let dense = (bytes - strided - unprefetched).max(0.0);
        let fetched = match traffic.written {
            Some(written) if work.prefetches == 0.0 => {
                (traffic.bytes - written) * dense / bytes.max(1.0)
            }
            _ => 0.0,
        };
        // What its other instructions cannot have fetched.
        let copied = (fetched - work.l1_bytes()).max(0.0) * work.strings.min(1.0);
        let least = (rates.typical * dense / rate).max(copied * rates.string_copy);
        let prefetching = |small_page_share| {
            (fetched * rates.prefetched(work.streams, small_page_share)).max(least)
        };
        let plain = mix - dense / rate + prefetching(0.0);
        let pattern = plain
            + (strided * (rates.strided - 1.0) + unprefetched * (rates.scattered - 1.0)) / rate;
        let pattern = pattern.max(self.conflicts(traffic));
        let walk = match level {
            Level::Dram => (rates.small_pages - 1.0) * rates.scattered * LINE_BYTES / rate,
            _ => (1.0 - traffic.written_share()) * self.penalties.page_walk / self.core.hertz,
        };
        let pages = pattern
            + self.page_walks(work, traffic) * walk * unprefetched / LINE_BYTES
            + (prefetching(work.small_page_share()) - prefetching(0.0));
        let placement = work.placement.as_ref().filter(|_| level == Level::Dram);
        let nodes = pages * placement.map_or(1.0, |it| misplacement(it, rates.remote));
        LevelTimes {
            mix,
            plain,
            pattern,
            pages,
            nodes,
        }
    }

    /// Misses to one set of L1 wait for each other.
    fn conflicts(&self, traffic: &Traffic) -> f64 {
        let lines = |share: f64| share * traffic.conflict / LINE_BYTES;
        let (written, penalties) = (traffic.written_share(), &self.penalties);
        let cycles = lines(written) * penalties.conflict_update
            + lines(1.0 - 2.0 * written).max(0.0) * penalties.conflict_load;
        match traffic.level {
            Level::L2 => cycles / self.core.hertz,
            _ => 0.0,
        }
    }

    /// The seconds for the lines that a level serves itself. The others' are in the next level's.
    pub(super) fn served(&self, work: &Work, level: Level) -> f64 {
        let Some((own, beyond)) = work
            .at(level)
            .zip(work.traffic.iter().find(|it| it.level > level))
        else {
            return self.traffic(work, level).nodes;
        };
        let passed_on = (self.traffic(work, level).nodes * own.share(beyond.bytes).min(1.0))
            .min(self.traffic(work, beyond.level).nodes);
        self.traffic(work, level).nodes - passed_on
    }

    /// The share of a level's unprefetched accesses that miss the TLB, which reaches about 8 MB of
    /// small pages. Scattered data is that large when L2 holds little of it.
    fn page_walks(&self, work: &Work, traffic: &Traffic) -> f64 {
        const BEYOND_REACH: f64 = 0.85;
        let Some(from_l1) = work.traffic.first() else {
            return 0.0;
        };
        let fetched = from_l1.strided * (1.0 - from_l1.written_share());
        let pages = fetched / LINE_BYTES / work.entries.unwrap_or(1.0);
        let is_strided = traffic.strided > traffic.scattered;
        let missed = match traffic.level {
            // The next walk is over the same pages. They fall unevenly on the TLB's sets, so the
            // first of those overflow when it is half full.
            Level::L2 if is_strided => (pages / TLB_PAGES - 0.5).clamp(0.0, 1.0),
            _ if is_strided => 0.0,
            Level::Dram => 1.0,
            Level::L3 => f64::from(traffic.scattered > BEYOND_REACH * from_l1.scattered),
            Level::L1 | Level::L2 => 0.0,
        };
        missed * work.small_page_share()
    }

    /// Misses that no prefetcher sees coming overlap only as far as the core sees ahead, and not at
    /// all if each gives the next one's address.
    pub(super) fn latency(&self, work: &Work) -> f64 {
        let seconds = |traffic: &Traffic| {
            let rates = self.level(traffic.level)?;
            let each = rates.latency + rates.page_walk * self.page_walks(work, traffic);
            let lines = work.unprefetched(traffic) * (1.0 - traffic.written_share()) / LINE_BYTES;
            // A walk that misses does so at every step, however few of the walks do.
            let close = match traffic.strided > traffic.scattered {
                true => lines.max(work.iterations),
                false => lines,
            };
            let at_once = match work.carried.loads {
                0 => REORDER_ENTRIES * close / (work.issued + work.interleaved).max(1.0),
                loads => lines / (f64::from(loads) * work.iterations),
            };
            Some((lines - work.prefetches).max(0.0) * each / at_once.max(1.0))
        };
        work.traffic.iter().filter_map(seconds).fold(0.0, f64::max)
    }
}

/// How many times longer traffic takes than if each thread's pages were on its own node.
pub fn misplacement(placement: &Placement, remote: f64) -> f64 {
    if placement.threads_by_node.is_empty() {
        return 1.0;
    }
    let threads_on = |node| {
        placement
            .threads_by_node
            .get(node)
            .copied()
            .filter(|&it| it > 0.0)
    };
    let slowdowns = placement
        .pages_by_node
        .iter()
        .map(|(node, pages)| match threads_on(node) {
            // A node serves its pages at about the rate that its own threads would draw.
            Some(threads) => pages / threads.max(1.0 / placement.threads_by_node.len() as f64),
            None => 1.0 + pages * (remote - 1.0),
        });
    slowdowns.fold(1.0, f64::max)
}
