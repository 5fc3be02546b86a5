//! Reads chunks of records. The target wrote them, so nothing in them is trusted.

use std::sync::Arc;

use rustc_hash::FxHashMap;

use super::gait::{Gait, Gaits, Spacing};
use super::leaning::Leaning;
use super::pieces::Pieces;
use super::sample::{self, PERIOD};
use super::site::{AccessKind, Pattern, Site, Stream};
use super::walk::{self, Aim, Origin, Walk};
use super::{Batch, Observer, Skew, Touch};
use crate::catalog::BlockId;
use crate::layout::IN_BURST;
use crate::{Labels, SpaceId};

const BATCH_TOUCHES: usize = 4096;
/// Polls end a loop's record long before this.
const MAX_ITERATIONS: u64 = 1 << 32;
const MAX_STRING_BYTES: u64 = 1 << 42;

pub struct Expander {
    observer: Arc<dyn Observer>,
    batch: Batch,
    walks: Vec<Walk>,
    aims: FxHashMap<(Labels, BlockId), Aim>,
    leaning: Leaning,
    pieces: Pieces,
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
            pieces: Pieces::default(),
            gaits: Gaits::default(),
            in_burst: false,
        }
    }

    /// Expands the records after the first `skip` words. Returns how many words are done with, which
    /// leaves out a last record whose loop is still running.
    pub fn chunk(&mut self, words: &[u64], skip: usize, sites: &[Arc<Site>]) -> usize {
        let mut done = 0;
        while let [tag, second, ..] = words[done..] {
            let Some(index) = (tag as u32 as usize).checked_sub(1) else {
                self.end_context(sites);
                self.in_burst = second as u32 & IN_BURST != 0;
                self.batch.labels = Labels::unpack((tag >> 32) as u32);
                (self.batch.window, self.batch.lane) =
                    (second as u32 & !IN_BURST, (second >> 32) as u32);
                done += 2;
                continue;
            };
            let Some(site) = sites.get(index) else { break };
            let end = done + site.pattern.record_words();
            let Some(record) = words.get(done + 1..end) else {
                break;
            };
            if end == words.len() && site.pattern.iterations(record) == Some(0) {
                break;
            }
            if done >= skip {
                self.record(index, site, record);
            }
            done = end;
        }
        self.end_context(sites);
        done
    }

    fn end_context(&mut self, sites: &[Arc<Site>]) {
        self.leaning
            .report(self.batch.labels, |labels, site, of, sampled| {
                let skew = Skew {
                    block: sites[site as usize].block,
                    of,
                    lines: 0,
                    sampled,
                };
                self.batch.skews.push((labels, skew));
            });
        self.pieces.report(|site, number, tally| {
            self.batch.pieces.push((sites[site].block, number, tally))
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
                // The thread pointer is not recorded. Any base that keeps threads apart will do.
                let base = u64::from(thread_local) * ((u64::from(self.batch.lane) + 1) << 48);
                self.note_single(index as u32, words[0], bytes);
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
                let gait = Gait::WHOLE_LINES;
                self.string(
                    index,
                    Origin { block, kind, gait },
                    words,
                    bytes.into(),
                    downwards,
                );
            }
            Pattern::Loop { ref streams, .. } => {
                if let Some(iterations @ ..=MAX_ITERATIONS) = site.pattern.iterations(words) {
                    self.affine_loop(index, block, streams, words, iterations);
                }
            }
        }
    }

    #[inline]
    fn note_single(&mut self, site: u32, address: u64, bytes: u32) {
        if self.in_burst {
            self.leaning.add_to_burst(site, address, bytes);
            self.gaits.add_to_burst(site, address, bytes);
        }
        // The access that finds a burst's chunk full is recorded in the next, unfiltered.
        if let Some((line, _)) = sample::lines(address, bytes.into()).next() {
            self.leaning.add_touch(site);
            self.pieces.add_single(line);
        }
    }

    fn string(&mut self, site: usize, origin: Origin, words: &[u64], bytes: u64, downwards: bool) {
        let elements = words[1].wrapping_sub(words[2]);
        let len = elements.saturating_mul(bytes).min(MAX_STRING_BYTES);
        let lowest = match downwards {
            true => words[0].wrapping_add(bytes),
            false => words[0].wrapping_sub(len),
        };
        let stream = usize::from(origin.kind != AccessKind::Load);
        self.pieces.add(site, [(stream, (lowest, len))].into_iter());
        if !downwards {
            return self.touch(origin, lowest, len);
        }
        for offset in (0..len.div_ceil(PERIOD)).rev().map(|part| part * PERIOD) {
            self.touch(
                origin,
                lowest.wrapping_add(offset),
                PERIOD.min(len - offset),
            );
        }
    }

    fn affine_loop(
        &mut self,
        site: usize,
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
                let skew = aim.adjust(&mut walk, iterations);
                self.batch.skews.push((self.batch.labels, skew));
            }
            walks.push(walk);
        }
        let dense = walks.iter().enumerate().filter(|(_, walk)| walk.dense);
        let runs = dense.map(|(stream, walk)| (stream, walk.span(iterations)));
        self.pieces.add(site, runs);
        walks.retain(|walk| {
            walk.stride % PERIOD as i64 != 0 || sample::is_sampled(walk.address, walk.bytes as u32)
        });
        let step = walk::step(&walks, iterations);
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
            let (lowest, len) = walk.span(iterations);
            self.touch(walk.origin, lowest, len);
            let reach = walk.stride.wrapping_mul(iterations as i64);
            walk.address = walk.address.wrapping_add_signed(reach);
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
        let Batch {
            touches,
            skews,
            pieces,
            ..
        } = &self.batch;
        if !(touches.is_empty() && skews.is_empty() && pieces.is_empty()) {
            self.observer.observe(&self.batch);
            self.batch.touches.clear();
            self.batch.skews.clear();
            self.batch.pieces.clear();
        }
        self.batch.strides.clear();
    }
}

#[cfg(test)]
mod tests;
