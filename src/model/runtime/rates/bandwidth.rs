//! What one level of memory gives one thread of a team, by mix and pattern of accesses. Usual
//! ratios stand in for those not measured.

use rprof_machine::roof_at;

use crate::model::Roof;
use crate::model::above_roof::noise;
use crate::model::limits::pattern_roof;
use crate::model::spread::median;
use crate::profile::{Level, Machine};

/// The share of each probe's bytes that is written.
const CACHED: [(&str, f64); 5] = [
    ("load", 0.0),
    ("triad", 0.25),
    ("copy", 0.33),
    ("update", 0.5),
    ("store", 0.5),
];
const STREAMING: [(&str, f64); 4] = [
    ("load", 0.0),
    ("triad-nt", 0.33),
    ("copy-nt", 0.5),
    ("store-nt", 1.0),
];

pub struct Bandwidth {
    pub roof: f64,
    /// How many times longer than at its best the level usually takes, since others share it.
    pub typical: f64,
    /// No thread moves more, even while the rest of its team is idle.
    pub fastest: f64,
    /// Bytes a second against the share written, in rising order of that.
    cached: Vec<(f64, f64)>,
    streaming: Vec<(f64, f64)>,
    /// The seconds for a byte that one core fetches with only its prefetchers' help: in huge and in
    /// small pages, and each for one stream and for a triad's three.
    prefetched: [[f64; 2]; 2],
    /// The seconds for each byte that a string instruction copies, or 0 if that is unknown.
    pub string_copy: f64,
    /// How many times longer a line takes than in a stream.
    pub strided: f64,
    pub scattered: f64,
    pub remote: f64,
    /// How many times longer a scattered line takes in small pages than in huge ones.
    pub small_pages: f64,
    /// In seconds: in huge pages, and what small ones add.
    pub latency: f64,
    pub page_walk: f64,
}

impl Bandwidth {
    pub fn of(machine: &Machine, level: Level, threads: u32) -> Option<Self> {
        let (name, each) = (level.name(), 1e9 / f64::from(threads));
        let pattern = |pattern: &str, threads| pattern_roof(machine, level, pattern, threads);
        let curve = |patterns: &[(&str, f64)]| {
            let points = patterns
                .iter()
                .filter_map(|&(name, written)| Some((written, pattern(name, threads)? * each)));
            points.collect()
        };
        let alone =
            || (machine.bandwidth_ceilings.iter()).filter(|it| it.level == name && it.threads == 1);
        let typical = match level {
            Level::L1 | Level::L2 => 1.0,
            // Each probe has only a few repeats, so the median of them all stands for each.
            _ => median(&Vec::from_iter(
                alone().filter_map(|it| it.typical_slowdown),
            ))
            .map_or(1.0, |it| it.max(1.0)),
        };
        let ceiling_of = |pattern: &str, condition: &str| {
            let found = alone().filter(|it| it.pattern == pattern && it.condition == condition);
            roof_at(found.map(|it| (1, it.gbytes_per_s / typical)), 1)
        };
        let ceiling = |condition| ceiling_of("load", condition);
        let ratio = |fast: Option<f64>, slow: Option<f64>| Some((fast? / slow?).max(1.0));
        let handicap = |condition| ratio(pattern("load", 1), ceiling(condition));
        let latency = |condition: Option<&str>| {
            let found = machine
                .latencies
                .iter()
                .find(|it| it.level == name && it.condition.as_deref() == condition);
            found
                .map(|it| it.nanoseconds * 1e-9 * typical)
                .filter(|&it| it > 0.0)
        };
        let (usual_scattered, usual_latency) = match level {
            Level::Dram => (2.5, 100e-9),
            Level::L3 => (1.0, 20e-9),
            Level::L1 | Level::L2 => (1.0, 4e-9),
        };
        let own_latency = latency(None).unwrap_or(usual_latency);
        // Probes that got no huge pages cannot show what they give.
        let had_huge_pages = machine.conditions.as_ref().is_some_and(|it| it.huge_pages);
        let small_pages =
            ratio(ceiling("random"), ceiling("random, small pages")).filter(|_| had_huge_pages);
        let roof = machine.bandwidth_roof(name, threads)? * each;
        let fastest = roof.max(machine.bandwidth_roof(name, 1)? * 1e9);
        let prefetched = |condition| {
            [CACHED[0], CACHED[1]].map(|(pattern, written)| {
                let rate = ceiling_of(pattern, condition).or(ceiling_of(pattern, "no prefetch"));
                rate.map_or(0.0, |it| 1e-9 / it / (1.0 - written))
            })
        };
        Some(Self {
            prefetched: ["no prefetch", "small pages"].map(prefetched),
            string_copy: ceiling_of("copy", "string instruction").map_or(0.0, |it| 2e-9 / it),
            roof,
            typical,
            fastest: fastest * (1.0 + noise(machine, Roof::Bandwidth(level), threads)),
            cached: curve(&CACHED),
            streaming: curve(&STREAMING),
            strided: handicap("stride 256").unwrap_or(2.0),
            scattered: handicap("random").unwrap_or(usual_scattered),
            remote: handicap("remote node").unwrap_or(1.6),
            small_pages: small_pages.unwrap_or(2.5),
            latency: own_latency,
            page_walk: latency(Some("small pages"))
                .map_or(0.7 * own_latency, |it| (it - own_latency).max(0.0)),
        })
    }

    /// Bytes a second for streams of which a share is written, between the nearest probes.
    pub fn for_mix(&self, written: f64, is_streaming: bool) -> f64 {
        let has_probes = self.streaming.len() > 1;
        match is_streaming && has_probes {
            true => self.on_curve(&self.streaming, written),
            false => self.on_curve(&self.cached, written),
        }
    }

    /// The seconds for each byte that a loop without software prefetches fetches. Prefetchers run
    /// only so far ahead in each stream, and stop at the edge of a page, so a few streams keep more
    /// lines on their way than one does. Write-backs hold nothing up.
    pub fn prefetched(&self, streams: u32, small_page_share: f64) -> f64 {
        let towards_one = match streams {
            1..=3 => (3.0 / f64::from(streams) - 1.0) / 2.0,
            _ => 0.0,
        };
        let [huge, small] =
            (self.prefetched).map(|[one, three]| three + (one - three) * towards_one);
        // Small pages cost this much where they lie apart in memory, and nothing where the kernel
        // had them in a row. Only root can see which, so the middle is taken.
        huge + (small - huge).max(0.0) / 2.0 * small_page_share
    }

    fn on_curve(&self, curve: &[(f64, f64)], written: f64) -> f64 {
        let below = curve.iter().rfind(|point| point.0 <= written);
        let above = curve.iter().find(|point| point.0 > written);
        match (below, above) {
            (Some(low), Some(high)) => {
                low.1 + (high.1 - low.1) * (written - low.0) / (high.0 - low.0)
            }
            // One probe says nothing of other mixes.
            _ if curve.len() < 2 => self.roof,
            (only, None) | (None, only) => only.map_or(self.roof, |point| point.1),
        }
    }
}
