//! Reads chunks of records. The target wrote them, so nothing in them is trusted.

use std::sync::Arc;

use super::behaviour::Watcher;
use super::locality::{Localities, Locality, Spacing};
use super::output::Output;
use super::sample::{LINE_BYTES, LineSample, PAGE_BYTES};
use super::short_loops::ShortLoops;
use super::site::{Member, Pattern, Site, Stream};
use super::spans::Spans;
use super::walk::{self, Walk};
use super::{Burst, Observer, Sample, Touch};
use crate::ids::BlockId;
use crate::layout::{CONTEXT_WORDS, WEIGHT_IN_GAP, WEIGHT_OF_ALL, WEIGHT_WHILE_WARMING};
use crate::{AccessKind, Labels, SpaceId};

/// A loop's record ends long before this.
const MAX_ITERATIONS: u64 = 1 << 32;
const MAX_STRING_BYTES: u64 = 1 << 42;
/// The fewest ways that an L1 has. More streams than this may evict each other in every iteration.
const L1_WAYS: usize = 8;
/// Locality is learnt from the start of one burst in this many.
const LEARNING_PERIOD: u32 = 4;
/// So is behaviour, from the whole of it, once a thread has had some.
const WATCHING_PERIOD: u32 = 8;
const WATCHED_AT_FIRST: u32 = 32;

pub struct Expander {
    output: Output,
    walks: Vec<Walk>,
    localities: Localities,
    spans: Spans,
    watcher: Watcher,
    pub short_loops: ShortLoops,
    /// The watcher sees this context's records.
    is_watched: bool,
}

impl Expander {
    pub fn new(space: SpaceId, sample: LineSample, observer: Arc<dyn Observer>) -> Self {
        Self {
            output: Output::new(space, sample, observer),
            walks: Vec::new(),
            localities: Localities::default(),
            spans: Spans::default(),
            watcher: Watcher::default(),
            short_loops: ShortLoops::default(),
            is_watched: false,
        }
    }

    /// Expands the records after the first `skip` words. Returns how many words are done with, which
    /// leaves out a last record whose loop is still running.
    pub fn chunk(&mut self, words: &[u64], skip: usize, sites: &[Arc<Site>]) -> usize {
        self.spans.extend(sites);
        let mut done = 0;
        loop {
            if done >= skip && !self.is_watched && !self.localities.is_learning() {
                done += self.output.touch_spans(&words[done..], &self.spans);
            }
            let Some(&tag) = words.get(done) else { break };
            let Some(index) = (tag as u32 as usize).checked_sub(1) else {
                let Some(context) = words[done..].first_chunk() else {
                    break;
                };
                self.end_context(sites);
                self.begin_context(*context, done >= skip);
                done += CONTEXT_WORDS;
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
                self.record(index as u32, site, record);
            }
            done = end;
        }
        self.end_context(sites);
        done
    }

    /// See `record_context` in the runtime.
    fn begin_context(
        &mut self,
        [labels, window, burst, time, work]: [u64; CONTEXT_WORDS],
        is_new: bool,
    ) {
        let (batch, weight) = (&mut self.output.batch, u64::from(burst as u16));
        batch.labels = Labels::unpack((labels >> 32) as u32);
        (batch.window, batch.thread_index) = (window as u32, (window >> 32) as u32);
        batch.cpu_microseconds = (time >> 32) as u32;
        let stack = Some(time as u32).filter(|&it| it != 0);
        batch.sample = (is_new && work != 0).then_some(Sample { stack, work });
        batch.burst = (weight != WEIGHT_IN_GAP).then(|| Burst {
            number: (burst >> 32) as u32,
            epoch: (burst >> 16) as u16,
            weight: (weight != WEIGHT_WHILE_WARMING).then(|| weight as f32 / WEIGHT_OF_ALL as f32),
        });
        // The first bursts under some labels may be all that a short region has.
        let is_due =
            |it: &Burst| it.number.is_multiple_of(LEARNING_PERIOD) || weight == WEIGHT_OF_ALL;
        let burst = batch.burst.filter(is_due);
        self.is_watched = batch.burst.is_some_and(|it| {
            it.number < WATCHED_AT_FIRST || it.number.is_multiple_of(WATCHING_PERIOD)
        });
        (self.localities).begin(burst.map(|it| (batch.thread_index, it.number)));
    }

    fn end_context(&mut self, sites: &[Arc<Site>]) {
        let strides = &mut self.output.batch.strides;
        self.localities.learn(|site, locality, stride| {
            self.spans.set_locality(site, locality);
            strides.extend(stride.map(|stride| (sites[site as usize].block, stride)));
        });
        self.watcher.drain(&mut self.output.batch.behaviour);
        self.output.flush();
    }

    #[inline]
    fn record(&mut self, index: u32, site: &Site, words: &[u64]) {
        let (block, locality) = (site.block, self.localities.of(index));
        let origin = |kind| Touch::by(block, kind, locality);
        if self.is_watched {
            self.watch(index, site, words);
        }
        let times = match site.pattern {
            Pattern::Values { kind, .. } => return self.watcher.operands(block, kind, words),
            Pattern::Frame { ref members } if members.is_empty() => return,
            Pattern::Group { ref members } => {
                for (number, member) in members.iter().enumerate() {
                    let (address, bytes) = (self.address_of(member, words[0]), member.bytes);
                    (self.localities).add((number == 0).then_some(index), address, bytes);
                    self.output
                        .touch(origin(member.kind), address, bytes.into());
                }
                1
            }
            Pattern::Frame { ref members } if self.output.batch.burst.is_some() => {
                for member in members {
                    let address = self.address_of(member, words[0]);
                    (self.output).touch(origin(member.kind), address, member.bytes.into());
                }
                1
            }
            Pattern::Frame { .. } => return,
            Pattern::Gather {
                lanes,
                index_bytes,
                scale,
                bytes,
                kind,
            } => {
                let mut active = 0;
                for lane in (0..lanes as usize).filter(|lane| words[1] >> lane & 1 != 0) {
                    let offset = match index_bytes {
                        8 => words[2 + lane],
                        _ => (words[2 + lane / 2] >> (lane % 2 * 32)) as i32 as u64,
                    };
                    let address = words[0].wrapping_add(offset.wrapping_mul(scale.into()));
                    self.localities.add(Some(index), address, bytes);
                    self.output.touch(origin(kind), address, bytes.into());
                    active += 1;
                }
                active
            }
            Pattern::String {
                bytes,
                kind,
                downwards,
            } => {
                let origin = Touch {
                    locality: Locality::WHOLE_LINES,
                    ..origin(kind)
                };
                let most = MAX_STRING_BYTES / u64::from(bytes);
                let elements = words[1].wrapping_sub(words[2]).min(most);
                self.string(origin, words[0], elements, bytes.into(), downwards);
                elements
            }
            Pattern::Loop { ref streams, .. } => {
                let Some(iterations @ ..=MAX_ITERATIONS) = site.pattern.iterations(words) else {
                    return;
                };
                self.affine_loop(block, streams, words, iterations);
                self.short_loops.add(index, block, iterations);
                iterations
            }
        };
        self.output.executed(block, times * site.operand_bytes);
    }

    fn watch(&mut self, index: u32, site: &Site, words: &[u64]) {
        let (thread, iterations) = (
            self.output.batch.thread_index,
            site.pattern.iterations(words),
        );
        if !matches!(site.pattern, Pattern::Values { .. }) {
            self.watcher.visit(site.block, index, iterations);
        }
        match &site.pattern {
            Pattern::Group { members } | Pattern::Frame { members } => {
                for member in members {
                    let address = self.address_of(member, words[0]);
                    if member.loads {
                        self.watcher.load(address);
                    }
                    if member.kind == AccessKind::Store {
                        self.watcher.store(thread, address, member.bytes, 1);
                    }
                }
            }
            Pattern::Loop { streams, .. } => {
                let (watcher, times) = (&mut self.watcher, iterations.unwrap_or(0));
                for stream in streams {
                    let address = stream.start.value(words);
                    if stream.loads {
                        watcher.load(address);
                    }
                    match (stream.kind, stream.stride.value(words)) {
                        (AccessKind::Store, 0) => {
                            watcher.store(thread, address, stream.bytes, times)
                        }
                        (AccessKind::Store, _) => watcher.store_once_each(times),
                        _ => {}
                    }
                }
            }
            _ => {}
        }
    }

    #[inline]
    fn address_of(&self, member: &Member, recorded: u64) -> u64 {
        // The thread pointer is not recorded. Any base that keeps threads apart will do.
        let thread = (u64::from(self.output.batch.thread_index) + 1) << 48;
        (member.offset as u64)
            .wrapping_add(if member.is_fixed { 0 } else { recorded })
            .wrapping_add(if member.thread_local { thread } else { 0 })
    }

    fn string(&mut self, origin: Touch, after: u64, elements: u64, bytes: u64, downwards: bool) {
        let len = elements * bytes;
        if !downwards {
            return self.output.touch(origin, after.wrapping_sub(len), len);
        }
        let lowest = after.wrapping_add(bytes);
        for offset in (0..len.div_ceil(LINE_BYTES))
            .rev()
            .map(|it| it * LINE_BYTES)
        {
            let part = LINE_BYTES.min(len - offset);
            self.output.touch(origin, lowest.wrapping_add(offset), part);
        }
    }

    fn affine_loop(&mut self, block: BlockId, streams: &[Stream], words: &[u64], iterations: u64) {
        let Self { output, walks, .. } = self;
        walks.clear();
        walks.extend(streams.iter().map(|it| Walk::new(block, it, words)));
        for walk in walks.iter() {
            let stride = (block, walk.stride.unsigned_abs());
            if walk.origin.locality.spacing == Spacing::Strided
                && output.batch.strides.last() != Some(&stride)
            {
                output.batch.strides.push(stride);
            }
        }
        let turn_lines = match output.batch.burst {
            Some(_) => u64::from(walks.len() <= L1_WAYS),
            None => PAGE_BYTES / LINE_BYTES,
        };
        walk::interleave(walks, iterations, turn_lines, output);
    }
}

#[cfg(test)]
mod tests;
