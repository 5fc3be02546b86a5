//! The trials that move data.

use std::time::Duration;

use super::sizes::{BLOCK, WorkingSet};
use super::trial::{Bench, Figure, Queue, Schedule, Trial};
use crate::kernel::{Isa, Kernel, Pattern, Prefetch, Stream};
use crate::system::arena::Placement;
use crate::work::{LINE, PAGE};

const SHORT_STRIDE: u64 = 256;

/// With `few`, only the patterns that set the roof on some CPU, or that a reference kernel has.
pub fn roofs(bench: &Bench, few: bool) -> Vec<Trial> {
    let mut trials = Vec::new();
    for &set in &bench.sets {
        for (suffix, stream) in patterns(bench.processor.widest(), set) {
            let pattern = format!("{}{suffix}", stream.pattern.name());
            let is_essential = match (set.level, pattern.as_str()) {
                (_, "load" | "update" | "triad") => true,
                ("DRAM", pattern) => {
                    matches!(
                        pattern,
                        "store" | "copy" | "store-nt" | "copy-nt" | "triad-nt"
                    )
                }
                _ => !stream.streaming,
            };
            if few && !is_essential {
                continue;
            }
            let figure = Figure::Bandwidth { set, pattern };
            for variant in variants(stream, set) {
                let mut trial = walk(bench, figure.clone(), set, variant);
                if is_essential && trial.schedule.queue == Queue::Brief {
                    trial.schedule.queue = Queue::Roof;
                }
                trials.push(trial);
            }
        }
    }
    trials
}

fn patterns(isa: Isa, set: WorkingSet) -> Vec<(&'static str, Stream)> {
    let plain = Pattern::ALL.map(|pattern| Stream::new(pattern, isa, set.bytes));
    let mut patterns = plain.map(|stream| ("", stream)).to_vec();
    for &stream in &plain[1..] {
        let streaming = true;
        patterns.push((
            "-nt",
            Stream {
                streaming,
                ..stream
            },
        ));
    }
    // Beyond L1 a line counts in full however little of it is used, so these can be the highest.
    if set.level != "L1" {
        for pattern in [Pattern::Load, Pattern::Update] {
            patterns.push(("-line", strided(pattern, LINE, set)));
        }
    }
    patterns
}

/// Ways to run one pattern, of which the fastest differs from CPU to CPU.
fn variants(stream: Stream, set: WorkingSet) -> Vec<Stream> {
    // Hardware prefetchers keep more lines in flight for several streams than for one.
    let with = |streams: u64, prefetch| Stream {
        ways: streams / stream.pattern.arrays().min(2),
        prefetch,
        ..stream
    };
    // A Xeon core needs this many to fill its queue of misses.
    let crowd = Stream {
        ways: 16,
        elements: 32,
        prefetch: Some(Prefetch::Near),
        ..stream
    };
    // The stride of each load instruction decides how far ahead the L1 prefetcher runs.
    let short_loop = |stream| Stream {
        elements: 4,
        ..stream
    };
    let mut variants = vec![stream];
    // Ice Lake stores two halves of a line a cycle, but a whole line only every second cycle.
    let halves = Stream::new(stream.pattern, Isa::Avx2, stream.bytes);
    let halves = (stream.isa == Isa::Avx512 && stream.pattern != Pattern::Load).then_some(halves);
    match set.level {
        "DRAM" if stream.streaming => variants.extend([with(4, Some(Prefetch::Near)), crowd]),
        "DRAM" => variants.extend([with(4, Some(Prefetch::Near)), with(8, None), crowd]),
        _ if stream.streaming => {}
        "L3" => variants = vec![short_loop(stream), with(2, Some(Prefetch::Near))],
        "L2" => variants.extend(halves.into_iter().chain([short_loop(stream)])),
        _ => variants.extend(halves),
    }
    variants
}

fn strided(pattern: Pattern, stride: u64, set: WorkingSet) -> Stream {
    Stream {
        stride,
        ..Stream::new(pattern, Isa::Scalar, set.bytes)
    }
}

/// A trial of `stream` over `set`.
fn walk(bench: &Bench, figure: Figure, set: WorkingSet, mut stream: Stream) -> Trial {
    let schedule = match set.level {
        "DRAM" => {
            // A stride that skips lines starts one line later on each lap, and needs room for it.
            stream.bytes = BLOCK - if stream.stride > LINE { PAGE } else { 0 };
            Schedule {
                blocks: set.bytes / BLOCK,
                // Until the caches are full of dirty lines, stores cause no write-backs.
                warm_passes: set.capacity.min(set.bytes).div_ceil(BLOCK),
                ..Schedule::slow(Duration::from_millis(3))
            }
        }
        "L3" => Schedule {
            warm_passes: 3,
            ..Schedule::slow(Duration::from_millis(1))
        },
        _ => Schedule::BRIEF,
    };
    bench.trial(figure, Kernel::Stream(stream), schedule)
}

pub fn ceilings(bench: &Bench) -> Vec<Trial> {
    let mut trials = Vec::new();
    for &set in &bench.sets {
        let figure = |pattern: Pattern, condition| Figure::Ceiling {
            level: set.level,
            pattern: pattern.name(),
            condition,
        };
        for (condition, stream) in access_conditions(bench, set) {
            trials.push(walk(bench, figure(stream.pattern, condition), set, stream));
        }
        if set.level != "L1" {
            let figure = figure(Pattern::Load, "random".into());
            trials.push(scatter(bench, figure, set, false));
        }
        if bench.is_first() {
            trials.push(chase(bench, set, None));
        }
        if set.is_dram() {
            if bench.is_first() {
                let figure = figure(Pattern::Copy, "string instruction".into());
                trials.push(Trial {
                    kernel: Kernel::StringCopy { bytes: BLOCK },
                    ..walk(bench, figure, set, plain(bench, Pattern::Copy, set))
                });
            }
            for &placement in &bench.placements {
                trials.extend(elsewhere(bench, set, placement));
            }
            trials.extend(intensity_sweep(bench, set));
            if bench.is_first() {
                trials.extend(size_sweep(bench, set));
            }
        }
    }
    trials
}

/// The ceilings that a quick probe has too: accesses by width, and plain, strided and scattered ones.
pub fn for_the_model(bench: &Bench) -> Vec<Trial> {
    let mut trials = ceilings(bench);
    trials.retain(|trial| match (&trial.figure, trial.kernel) {
        (Figure::Ceiling { level: "L1", .. }, Kernel::Stream(it)) => it.pattern != Pattern::Triad,
        (Figure::Ceiling { .. }, Kernel::Stream(it)) => {
            it.prefetch.is_none() && it.stride <= SHORT_STRIDE
        }
        (_, kernel) => matches!(kernel, Kernel::Scatter { .. } | Kernel::StringCopy { .. }),
    });
    trials
}

fn access_conditions(bench: &Bench, set: WorkingSet) -> Vec<(String, Stream)> {
    let mut streams = Vec::new();
    if set.level == "L1" {
        for pattern in [Pattern::Load, Pattern::Store, Pattern::Triad] {
            for &isa in &bench.processor.isas {
                let condition = format!("{}-byte accesses", isa.bytes());
                streams.push((condition, Stream::new(pattern, isa, set.bytes)));
            }
        }
        return streams;
    }
    for pattern in [Pattern::Load, Pattern::Triad] {
        streams.push(("no prefetch".into(), plain(bench, pattern, set)));
        for prefetch in [Prefetch::Near, Prefetch::Far].map(Some) {
            let stream = Stream::new(pattern, bench.processor.widest(), set.bytes);
            streams.push(("prefetch".into(), Stream { prefetch, ..stream }));
        }
    }
    for stride in [SHORT_STRIDE, 1024] {
        let stream = strided(Pattern::Load, stride, set);
        streams.push((format!("stride {stride}"), stream));
    }
    streams
}

/// A loop as short as a compiler makes it, where the level is slow enough to hide its instructions.
fn plain(bench: &Bench, pattern: Pattern, set: WorkingSet) -> Stream {
    let stream = Stream::new(pattern, bench.processor.widest(), set.bytes);
    let elements = if set.is_dram() { 2 } else { stream.elements };
    Stream { elements, ..stream }
}

fn scatter(bench: &Bench, figure: Figure, set: WorkingSet, chained: bool) -> Trial {
    let power_of_two_below = |bytes: u64| 1 << bytes.max(LINE).ilog2();
    let (bytes, schedule) = if set.is_dram() {
        let schedule = Schedule {
            evict: set.bytes,
            ..Schedule::slow(Duration::from_millis(2))
        };
        (power_of_two_below(set.bytes / 2), schedule)
    } else {
        // The larger power of two where it fits, to stay well clear of the level before. A chain
        // of loads is too slow to hold that much of an L3 against other guests.
        let larger = power_of_two_below(2 * set.bytes);
        let is_shared = chained && set.level == "L3";
        let room = set.capacity * if is_shared { 1 } else { 7 } / 8;
        let fits = larger <= room && larger <= bench.arena();
        let bytes = if fits { larger } else { larger / 2 };
        let schedule = Schedule {
            warm_passes: 2,
            ..by_size(bytes)
        };
        (bytes, schedule)
    };
    bench.trial(figure, Kernel::Scatter { bytes, chained }, schedule)
}

/// For a kernel that warms up by going over `bytes`.
fn by_size(bytes: u64) -> Schedule {
    match bytes <= 1 << 20 {
        true => Schedule::BRIEF,
        false => Schedule::slow(Duration::from_millis(1)),
    }
}

fn chase(bench: &Bench, set: WorkingSet, condition: Option<&'static str>) -> Trial {
    let level = set.level;
    scatter(bench, Figure::Latency { level, condition }, set, true)
}

/// The same loads as in local huge pages, for comparison.
fn elsewhere(bench: &Bench, dram: WorkingSet, placement: Placement) -> Vec<Trial> {
    let condition = match placement {
        Placement::Node(_) if bench.is_first() => "remote node",
        Placement::Node(_) => "one node",
        _ => "small pages",
    };
    let figure = |pattern: Pattern, condition| Figure::Ceiling {
        level: dram.level,
        pattern: pattern.name(),
        condition,
    };
    let stream = |it| {
        walk(
            bench,
            figure(it, condition.into()),
            dram,
            plain(bench, it, dram),
        )
    };
    let random = figure(Pattern::Load, format!("random, {condition}"));
    let mut trials = vec![stream(Pattern::Load), scatter(bench, random, dram, false)];
    if placement == Placement::SmallPages {
        trials.push(stream(Pattern::Triad));
    }
    if bench.is_first() {
        trials.push(chase(bench, dram, Some(condition)));
    }
    for trial in &mut trials {
        trial.schedule.placement = placement;
    }
    trials
}

/// Updates in place with ever more arithmetic beside them.
fn intensity_sweep(bench: &Bench, dram: WorkingSet) -> Vec<Trial> {
    let update = Stream::new(Pattern::Update, bench.processor.widest(), dram.bytes);
    let mut trials = Vec::new();
    for padding in (0..=8).map(|power| 1 << power) {
        // As many ways as keep the loop in the core's cache of decoded instructions.
        let several = (256 / padding).clamp(4, 16);
        for (ways, prefetch) in [(1, Prefetch::Far), (several, Prefetch::Near)] {
            let stream = Stream {
                padding,
                ways,
                prefetch: Some(prefetch),
                ..update
            };
            let mut trial = walk(bench, Figure::Intensity(padding), dram, stream);
            // Each point leaves the L3 as full of dirty lines as the next one needs.
            if padding > 1 {
                trial.schedule.warm_passes = 1;
            }
            trials.push(trial);
        }
    }
    trials
}

/// Two sizes for each doubling, from 8 KiB to the DRAM working set.
fn size_sweep(bench: &Bench, dram: WorkingSet) -> impl Iterator<Item = Trial> {
    let sizes = (12..48).flat_map(|power| [2 << power, 3 << power]);
    let sizes = sizes.take_while(move |&bytes| bytes <= dram.bytes);
    sizes.map(move |bytes| {
        let stream = Stream::new(Pattern::Load, bench.processor.widest(), bytes);
        let schedule = Schedule {
            // An L3 takes a few passes to settle on what it keeps.
            warm_passes: if bytes <= dram.capacity { 3 } else { 1 },
            ..by_size(bytes)
        };
        bench.trial(Figure::Size(bytes), Kernel::Stream(stream), schedule)
    })
}
