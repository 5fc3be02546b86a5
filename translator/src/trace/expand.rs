//! Reads chunks of records. The target wrote them, so nothing in them is trusted.

use std::sync::Arc;

use rustc_hash::FxHashMap;

use super::gait::{Gait, Gaits, Spacing};
use super::leaning::Leaning;
use super::sample::{self, LINE_BYTES, PERIOD};
use super::site::{AccessKind, Pattern, Site, Stream};
use super::{Batch, Observer, Skew, Touch};
use crate::catalog::BlockId;
use crate::layout::IN_BURST;
use crate::{Labels, SpaceId};

const BATCH_TOUCHES: usize = 4096;
/// Polls end a loop's record long before this.
const MAX_ITERATIONS: u64 = 1 << 32;
const MAX_STRING_BYTES: u64 = 1 << 42;
/// The fewest ways that an L1 has.
const L1_WAYS: usize = 8;

/// What a touch says of the instruction that made it.
#[derive(Clone, Copy)]
struct Origin {
    block: BlockId,
    kind: AccessKind,
    gait: Gait,
}

/// A stream, with its formulas worked out.
#[derive(Clone, Copy)]
struct Walk {
    address: u64,
    stride: i64,
    bytes: u64,
    origin: Origin,
    /// It skips no line, so a run of iterations is one range.
    dense: bool,
}

/// Moves a loop's strided accesses into the sampled sets, if they keep missing them. A column of a
/// matrix may lie in one set alone, and it behaves the same in any.
#[derive(Default)]
struct Aim {
    /// Lines touched while none had been sampled.
    unseen: u64,
    /// It never changes once set, or different columns would meet on the same lines.
    shift: Option<u64>,
}

impl Aim {
    fn adjust(&mut self, walk: &mut Walk, iterations: u64) -> Skew {
        const PATIENCE: u64 = 1 << 12;
        if self.shift.is_none() {
            let skew = walk.skew(iterations);
            self.unseen += skew.lines;
            if skew.sampled > 0 {
                self.shift = Some(0);
            } else if self.unseen > PATIENCE {
                self.shift = Some(sample::distance_to_sampled_line(walk.address));
            }
        }
        walk.address = walk.address.wrapping_add(self.shift.unwrap_or(0));
        walk.skew(iterations)
    }
}

pub struct Expander {
    observer: Arc<dyn Observer>,
    batch: Batch,
    walks: Vec<Walk>,
    aims: FxHashMap<(Labels, BlockId), Aim>,
    leaning: Leaning,
    gaits: Gaits,
    in_burst: bool,
}

impl Expander {
    pub fn new(space: SpaceId, observer: Arc<dyn Observer>) -> Self {
        Self {
            observer,
            batch: Batch {
                space,
                ..Batch::default()
            },
            walks: Vec::new(),
            aims: FxHashMap::default(),
            leaning: Leaning::default(),
            gaits: Gaits::default(),
            in_burst: false,
        }
    }

    pub fn chunk(&mut self, mut words: &[u64], sites: &[Arc<Site>]) {
        while let [tag, second, ..] = *words {
            let Some(index) = (tag as u32 as usize).checked_sub(1) else {
                self.end_context(sites);
                self.in_burst = second as u32 & IN_BURST != 0;
                self.batch.labels = Labels::unpack((tag >> 32) as u32);
                (self.batch.window, self.batch.lane) =
                    (second as u32 & !IN_BURST, (second >> 32) as u32);
                words = &words[2..];
                continue;
            };
            let Some(site) = sites.get(index) else { break };
            let Some((record, rest)) = words.split_at_checked(site.pattern.record_words()) else {
                break;
            };
            self.record(index, site, &record[1..]);
            words = rest;
        }
        self.end_context(sites);
    }

    fn end_context(&mut self, sites: &[Arc<Site>]) {
        self.leaning.report(self.batch.labels, |site, sampled| {
            self.batch.skews.push(Skew {
                block: sites[site as usize].block,
                site: Some(site),
                lines: 0,
                sampled,
            });
        });
        self.gaits.learn(|site, stride| {
            self.batch
                .strides
                .push((sites[site as usize].block, stride))
        });
        self.flush();
    }

    fn record(&mut self, index: usize, site: &Site, words: &[u64]) {
        let (block, gait) = (site.block, self.gaits.of(index));
        match site.pattern {
            Pattern::Single {
                bytes,
                kind,
                thread_local,
            } => {
                if self.in_burst {
                    self.leaning.add_to_burst(index as u32, words[0]);
                    self.gaits.add_to_burst(index as u32, words[0], bytes);
                }
                if !self.in_burst || sample::is_sampled(words[0], bytes) {
                    self.leaning.add_touch(index as u32);
                }
                // The thread pointer is not recorded. Any base that keeps threads apart will do.
                let base = if thread_local {
                    (u64::from(self.batch.lane) + 1) << 48
                } else {
                    0
                };
                self.touch(
                    Origin { block, kind, gait },
                    words[0].wrapping_add(base),
                    bytes.into(),
                );
            }
            Pattern::Gather {
                lanes,
                index_bytes,
                scale,
                bytes,
                kind,
            } => {
                for lane in (0..lanes as usize).filter(|lane| words[1] >> lane & 1 != 0) {
                    let offset = match index_bytes {
                        8 => words[2 + lane],
                        _ => (words[2 + lane / 2] >> (lane % 2 * 32)) as i32 as u64,
                    };
                    let address = words[0].wrapping_add(offset.wrapping_mul(scale.into()));
                    if self.in_burst {
                        self.gaits.add_to_burst(index as u32, address, bytes);
                    }
                    self.touch(Origin { block, kind, gait }, address, bytes.into());
                }
            }
            Pattern::String {
                bytes,
                kind,
                downwards,
            } => {
                let len = words[1]
                    .wrapping_sub(words[2])
                    .saturating_mul(bytes.into())
                    .min(MAX_STRING_BYTES);
                let origin = Origin {
                    block,
                    kind,
                    gait: Gait::WHOLE_LINES,
                };
                if !downwards {
                    return self.touch(origin, words[0].wrapping_sub(len), len);
                }
                let lowest = words[0].wrapping_add(bytes.into());
                for offset in (0..len.div_ceil(PERIOD)).rev().map(|part| part * PERIOD) {
                    self.touch(
                        origin,
                        lowest.wrapping_add(offset),
                        PERIOD.min(len - offset),
                    );
                }
            }
            Pattern::Loop {
                registers,
                ref streams,
            } => {
                let iterations = words[registers + 1].wrapping_sub(words[registers]);
                if iterations <= MAX_ITERATIONS {
                    self.affine_loop(block, streams, words, iterations);
                }
            }
        }
    }

    /// Advances all streams together, in steps short enough that each meets about one sampled line.
    fn affine_loop(
        &mut self,
        block: BlockId,
        streams: &[Stream],
        registers: &[u64],
        iterations: u64,
    ) {
        let mut walks = std::mem::take(&mut self.walks);
        walks.clear();
        for stream in streams {
            let mut walk = Walk::new(block, stream, registers);
            let stride = (block, walk.stride.unsigned_abs());
            if walk.origin.gait.spacing == Spacing::Strided
                && self.batch.strides.last() != Some(&stride)
            {
                self.batch.strides.push(stride);
            }
            if !walk.dense && walk.stride % 128 == 0 {
                let aim = self.aims.entry((self.batch.labels, block)).or_default();
                self.batch.skews.push(aim.adjust(&mut walk, iterations));
            }
            if walk.stride % PERIOD as i64 != 0 || sample::is_sampled(walk.address, stream.bytes) {
                walks.push(walk);
            }
        }
        let longest_stride = walks.iter().map(|walk| walk.stride.unsigned_abs()).max();
        let step = match longest_stride {
            None | Some(0) => iterations,
            // Here lines are evicted between one iteration and the next.
            _ if thrashes_a_set(&walks) => 1,
            Some(stride) => (PERIOD / stride).max(1),
        };
        let mut left = iterations;
        while left > 0 {
            let now = step.min(left);
            left -= now;
            for walk in &mut walks {
                self.advance(walk, now);
            }
        }
        self.walks = walks;
    }

    #[inline]
    fn advance(&mut self, walk: &mut Walk, iterations: u64) {
        if walk.dense {
            let reach = walk.stride.wrapping_mul(iterations as i64 - 1);
            let lowest = walk.address.wrapping_add_signed(reach.min(0));
            self.touch(walk.origin, lowest, reach.unsigned_abs() + walk.bytes);
            walk.address = walk.address.wrapping_add_signed(reach + walk.stride);
            return;
        }
        for _ in 0..iterations {
            self.touch(walk.origin, walk.address, walk.bytes);
            walk.address = walk.address.wrapping_add_signed(walk.stride);
        }
    }

    #[inline]
    fn touch(&mut self, Origin { block, kind, gait }: Origin, start: u64, len: u64) {
        for (line, bytes) in sample::lines(start, len) {
            self.batch.touches.push(Touch {
                line,
                block,
                kind,
                bytes,
                gait,
            });
            if self.batch.touches.len() == BATCH_TOUCHES {
                self.flush();
            }
        }
    }

    #[cold]
    fn flush(&mut self) {
        if !self.batch.touches.is_empty() || !self.batch.skews.is_empty() {
            self.observer.observe(&self.batch);
            self.batch.touches.clear();
            self.batch.skews.clear();
        }
        self.batch.strides.clear();
    }
}

impl Walk {
    fn new(block: BlockId, stream: &Stream, registers: &[u64]) -> Self {
        let (stride, bytes) = (
            stream.stride.value(registers) as i64,
            u64::from(stream.bytes),
        );
        let dense = match stream.kind {
            // Every byte of these is traffic, so gaps and overlaps matter.
            AccessKind::StreamingStore => stride.unsigned_abs() == bytes,
            _ => stride.unsigned_abs() < bytes + LINE_BYTES,
        };
        Self {
            address: stream.start.value(registers),
            stride,
            bytes,
            origin: Origin {
                block,
                kind: stream.kind,
                gait: Gait::of_stride(stride.unsigned_abs(), bytes),
            },
            dense,
        }
    }

    fn skew(&self, iterations: u64) -> Skew {
        // With a stride of whole pairs of lines, the pattern repeats after 16 iterations.
        const CYCLE: u64 = PERIOD / 128;
        let sampled_in = |iteration: u64| {
            let address = self
                .address
                .wrapping_add_signed(self.stride.wrapping_mul(iteration as i64));
            let repeats = iterations / CYCLE + u64::from(iteration < iterations % CYCLE);
            sample::lines(address, self.bytes).count() as u64 * repeats
        };
        let lines = (self.address % LINE_BYTES + self.bytes).div_ceil(LINE_BYTES) * iterations;
        Skew {
            block: self.origin.block,
            site: None,
            lines,
            sampled: (0..CYCLE).map(sampled_in).sum(),
        }
    }
}

fn thrashes_a_set(walks: &[Walk]) -> bool {
    let set = |walk: &Walk| walk.address / LINE_BYTES % 64;
    walks.len() > L1_WAYS
        && walks
            .iter()
            .any(|one| walks.iter().filter(|other| set(other) == set(one)).count() > L1_WAYS)
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;
    use std::sync::Mutex;

    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::super::site::Formula;
    use super::*;

    #[derive(Default)]
    struct Lines(Mutex<BTreeSet<u64>>);

    impl Observer for Lines {
        fn observe(&self, batch: &Batch) {
            self.0
                .lock()
                .unwrap()
                .extend(batch.touches.iter().map(|touch| touch.line));
        }
    }

    fn lines_of(words: &[u64], pattern: Pattern) -> BTreeSet<u64> {
        let lines = Arc::new(Lines::default());
        let sites = [Arc::new(Site {
            block: BlockId(0),
            pattern,
        })];
        Expander::new(SpaceId::default(), lines.clone()).chunk(words, &sites);
        lines.0.lock().unwrap().clone()
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

        #[test]
        fn a_loop_record_touches_the_lines_that_its_accesses_would(
            start in (1u64 << 30)..(1 << 31),
            stride in prop_oneof![-300i64..300, (-4i64..4).prop_map(|n| n * 1024)],
            bytes in 1u32..200,
            iterations in 0u64..400,
        ) {
            let formula = |register| Formula { terms: vec![(register, 1)], constant: 0 };
            let stream = Stream { start: formula(0), stride: formula(1), bytes, kind: AccessKind::Load };
            let whole = lines_of(&[1, start, stride as u64, 7, 7 + iterations], Pattern::Loop { registers: 2, streams: vec![stream] });
            let records: Vec<_> = (0..iterations as i64).flat_map(|i| [1, start.wrapping_add_signed(i * stride)]).collect();
            let one_by_one = lines_of(&records, Pattern::Single { bytes, kind: AccessKind::Load, thread_local: false });
            prop_assert_eq!(whole, one_by_one);
        }
    }

    #[test]
    fn a_gather_touches_its_active_lanes_only() {
        let pattern = Pattern::Gather {
            lanes: 4,
            index_bytes: 4,
            scale: 8,
            bytes: 8,
            kind: AccessKind::Load,
        };
        let (base, back) = (85 * 64, u64::from(-256i32 as u32));
        let record = [
            1,
            base,
            0b0110,
            back << 32,
            256 | 512 << 32,
            0,
            0,
            0,
            0,
            0,
            0,
        ];
        assert_eq!(lines_of(&record, pattern), BTreeSet::from([53, 117]));
    }
}
