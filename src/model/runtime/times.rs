//! The CPU seconds that each of a core's resources needs for some work.

use super::bandwidths::Bandwidth;
use super::core_rates::{CoreRates, Operation};
use super::work::{Arithmetic, LINE_BYTES, Traffic, Work};
use crate::profile::detail::{Chain, Placement};
use crate::profile::{Level, Machine};

/// Instructions that can wait for their operands, and that can be under way behind a miss.
const SCHEDULER_ENTRIES: f64 = 128.0;
const REORDER_ENTRIES: f64 = 256.0;
/// Of a load from L1, and of one that reads what was just stored.
const LOAD_CYCLES: f64 = 5.0;
const INTEGER_DIVIDE_CYCLES: f64 = 6.0;
const CALL_CYCLES: f64 = 1.5;
const TLB_PAGES: f64 = 2048.0;
/// What a page walk for data in cache adds, as a share of the latency of one for DRAM.
const CACHED_WALK: f64 = 0.07;
/// Resources overlap well but not wholly: two that are equally busy take 2^(1/4) times as long.
const OVERLAP: i32 = 4;

pub struct Rates {
    pub threads: u32,
    pub core: CoreRates,
    levels: [Option<Bandwidth>; 4],
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Resource {
    Arithmetic,
    Divider,
    Issue,
    Chain,
    Level(Level),
    Latency,
}

impl Resource {
    const ALL: [Self; 9] = [
        Self::Arithmetic,
        Self::Divider,
        Self::Issue,
        Self::Chain,
        Self::Level(Level::L1),
        Self::Level(Level::L2),
        Self::Level(Level::L3),
        Self::Level(Level::Dram),
        Self::Latency,
    ];

    pub fn name(self) -> &'static str {
        match self {
            Self::Arithmetic => "arithmetic",
            Self::Divider => "the divider",
            Self::Issue => "instruction issue",
            Self::Chain => "a dependency chain",
            Self::Level(level) => level.name(),
            Self::Latency => "memory latency",
        }
    }
}

#[derive(Clone, Copy, Debug)]
pub struct Times([f64; Resource::ALL.len()]);

impl Times {
    pub fn of(&self, resource: Resource) -> f64 {
        let mut all = Resource::ALL.into_iter().zip(self.0);
        all.find(|it| it.0 == resource).map_or(0.0, |it| it.1)
    }

    pub fn together(&self) -> f64 {
        let sum: f64 = self.0.iter().map(|it| it.powi(OVERLAP)).sum();
        sum.powf(1.0 / f64::from(OVERLAP))
    }

    pub fn busiest(&self) -> (Resource, f64) {
        let all = Resource::ALL.into_iter().zip(self.0);
        all.max_by(|a, b| a.1.total_cmp(&b.1))
            .unwrap_or((Resource::Issue, 0.0))
    }

    pub fn scaled(self, factor: impl Fn(Resource) -> f64) -> Self {
        Self(std::array::from_fn(|index| {
            self.0[index] * factor(Resource::ALL[index])
        }))
    }

    /// No resource can have been busy for longer than the code ran. Where `before` says that one
    /// was, the model is too gloomy about it, and these times are scaled down alike.
    pub fn corrected(self, before: &Self, measured: f64) -> Self {
        self.scaled(|resource| measured / before.of(resource).max(measured))
    }

    /// These times, but those of `before` for the resources in `kept`.
    pub fn keeping(self, before: &Self, kept: &[Resource]) -> Self {
        Self(Resource::ALL.map(|it| {
            if kept.contains(&it) {
                before.of(it)
            } else {
                self.of(it)
            }
        }))
    }
}

/// The seconds at one level, with one more handicap at each step.
#[derive(Clone, Copy, Default)]
pub struct LevelTimes {
    pub mix: f64,
    pub pattern: f64,
    pub pages: f64,
    pub nodes: f64,
}

impl Rates {
    pub fn of(machine: &Machine, threads: u32) -> Option<Self> {
        Some(Self {
            threads,
            core: CoreRates::of(machine, threads)?,
            levels: Level::ALL.map(|level| Bandwidth::of(machine, level, threads)),
        })
    }

    pub fn level(&self, level: Level) -> Option<&Bandwidth> {
        self.levels[level as usize].as_ref()
    }

    pub fn times(&self, work: &Work) -> Times {
        Times(Resource::ALL.map(|resource| match resource {
            Resource::Arithmetic => self.arithmetic(work),
            Resource::Divider => self.divider(work),
            Resource::Issue => self.issue(work),
            Resource::Chain => self.chain(work),
            Resource::Level(Level::L1) => self.accesses(work),
            Resource::Level(level) => self.traffic(work, level).nodes,
            Resource::Latency => self.latency(work),
        }))
    }

    /// As if every FLOP were half of an FMA of its own width.
    pub fn at_own_widths(&self, work: &Work) -> f64 {
        let seconds =
            |it: &Arithmetic| it.flops() / (2.0 * it.lanes()) / self.core.unit(it.bytes).fmas;
        work.arithmetic.iter().map(seconds).sum()
    }

    fn arithmetic(&self, work: &Work) -> f64 {
        let (mut adds, mut products, mut mixed) = (0.0, 0.0, 0.0);
        for kind in &work.arithmetic {
            let unit = self.core.unit(kind.bytes);
            *(if kind.operation == Operation::Add {
                &mut adds
            } else {
                &mut products
            }) += kind.count / unit.fmas;
            mixed += kind.count / unit.mixed;
        }
        f64::max(adds, products).max(mixed)
    }

    fn divider(&self, work: &Work) -> f64 {
        let seconds = |kind: &Arithmetic| {
            let (unit, precision) = (self.core.unit(kind.bytes), usize::from(kind.lane_bytes < 8));
            match kind.operation {
                Operation::Divide => kind.count / unit.divides[precision],
                Operation::Sqrt => kind.count / unit.roots[precision],
                _ => 0.0,
            }
        };
        work.arithmetic.iter().map(seconds).sum::<f64>()
            + work.integer_divides * INTEGER_DIVIDE_CYCLES / self.core.own_hertz
    }

    fn issue(&self, work: &Work) -> f64 {
        // A core takes one branch a cycle, and passes two that it does not take.
        let jumps = (work.branches + work.iterations.min(work.branches)) / 2.0;
        let cycles = (work.issued / self.core.issue_width)
            .max(jumps)
            .max(work.shuffles / 1.5);
        (cycles + work.calls * CALL_CYCLES) / self.core.own_hertz
    }

    pub fn cycles(&self, chain: &Chain, work: &Work) -> f64 {
        let core = &self.core;
        let unit = core.unit(work.usual_arithmetic().map_or(8, |it| it.bytes));
        f64::from(chain.adds) * core.add_cycles
            + f64::from(chain.multiplies) * core.multiply_cycles
            + f64::from(chain.fmas) * core.fma_cycles
            + f64::from(chain.divides) * unit.divide_cycles
            + (f64::from(chain.loads) + f64::from(chain.reloads)) * LOAD_CYCLES
            + f64::from(chain.other_cycles)
    }

    /// The cycles of the carried and of the inner chains. Each of the first ends with its loop and
    /// each of the second with its iteration, and the core overlaps as many as it can see at once.
    pub fn chain_cycles(&self, work: &Work) -> [f64; 2] {
        let chains = [
            (&work.carried, work.entries.unwrap_or(1.0)),
            (&work.inner, work.iterations),
        ];
        chains.map(|(chain, separate)| {
            let overlapped = 1.0 + SCHEDULER_ENTRIES * separate / work.issued.max(1.0);
            self.cycles(chain, work) * work.iterations / overlapped
        })
    }

    fn chain(&self, work: &Work) -> f64 {
        let [carried, inner] = self.chain_cycles(work);
        carried.max(inner) / self.core.hertz
    }

    fn accesses(&self, work: &Work) -> f64 {
        let loads = work
            .loads
            .iter()
            .map(|&(bytes, count)| count / self.core.unit(bytes).loads);
        let stores = work
            .stores
            .iter()
            .map(|&(bytes, count)| count / self.core.unit(bytes).stores);
        let at_roof = self
            .level(Level::L1)
            .map_or(0.0, |it| work.l1_bytes() / it.roof);
        at_roof.max(loads.sum()).max(stores.sum())
    }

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
        let (bytes, is_streaming) = (
            (traffic.bytes - passing).max(0.0),
            traffic.streamed - passing > traffic.written.unwrap_or(0.0) / 2.0,
        );
        let rate = traffic.written.map_or(rates.roof, |written| {
            rates.for_mix((written - passing).max(0.0) / bytes.max(1.0), is_streaming)
        });
        let unforeseen = work.unforeseen(traffic);
        let strided = traffic.strided + traffic.scattered - unforeseen;
        let mix = bytes / rate;
        let pattern =
            mix + (strided * (rates.strided - 1.0) + unforeseen * (rates.scattered - 1.0)) / rate;
        let walk = match (level, self.level(Level::Dram)) {
            (Level::Dram, _) => (rates.small_pages - 1.0) * rates.scattered * LINE_BYTES / rate,
            (_, dram) => dram.map_or(0.0, |it| it.page_walk * CACHED_WALK),
        };
        let pages = pattern + self.page_walks(work, traffic) * walk * unforeseen / LINE_BYTES;
        let placement = work.placement.as_ref().filter(|_| level == Level::Dram);
        let nodes = pages * placement.map_or(1.0, |it| misplacement(it, rates.remote));
        LevelTimes {
            mix,
            pattern,
            pages,
            nodes,
        }
    }

    /// The share of a level's unforeseen accesses that miss the TLB, which reaches about 8 MB of
    /// small pages. Scattered data is that large when L2 holds little of it.
    fn page_walks(&self, work: &Work, traffic: &Traffic) -> f64 {
        const BEYOND_REACH: f64 = 0.85;
        let Some(from_l1) = work.traffic.first() else {
            return 0.0;
        };
        let fetched = from_l1.strided * (1.0 - from_l1.share(from_l1.written.unwrap_or(0.0)));
        let is_beyond = match traffic.level {
            Level::Dram => true,
            _ if traffic.strided > traffic.scattered => {
                fetched / LINE_BYTES / work.entries.unwrap_or(1.0) > TLB_PAGES
            }
            Level::L3 => traffic.scattered > BEYOND_REACH * from_l1.scattered,
            Level::L1 | Level::L2 => false,
        };
        if is_beyond {
            work.small_page_share()
        } else {
            0.0
        }
    }

    /// The lines that each level fetches with no prefetcher's help, and the seconds for one.
    fn waits<'a>(&'a self, work: &'a Work) -> impl Iterator<Item = (f64, f64)> + 'a {
        work.traffic.iter().filter_map(|traffic| {
            let fetched = 1.0 - traffic.share(traffic.written.unwrap_or(0.0));
            let rates = self.level(traffic.level)?;
            let seconds = rates.latency + rates.page_walk * self.page_walks(work, traffic);
            Some((work.unforeseen(traffic) * fetched / LINE_BYTES, seconds))
        })
    }

    /// Misses overlap only as far as the core sees ahead, and not at all if each gives the next
    /// one's address.
    fn latency(&self, work: &Work) -> f64 {
        let seconds = |(lines, each): (f64, f64)| {
            let at_once = match work.carried.loads {
                0 => (REORDER_ENTRIES * lines / (work.issued + work.interleaved).max(1.0)).max(1.0),
                loads => (lines / (f64::from(loads) * work.iterations)).max(1.0),
            };
            (lines - work.prefetches).max(0.0) * each / at_once
        };
        self.waits(work).map(seconds).fold(0.0, f64::max)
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
