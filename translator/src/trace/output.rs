//! Collects touches into batches, and hands them to the observer.

use std::hint::select_unpredictable;
use std::sync::Arc;

use super::sample::{LINE_BYTES, LineSample, PAGE_BYTES};
use super::spans::{Span, Spans};
use super::{Batch, Observer, Touch};
use crate::ids::BlockId;
use crate::{AccessKind, SpaceId};

const BATCH_TOUCHES: usize = 2048;
/// A record of spans touches up to four lines.
const GATHERED: usize = 1024;
const RECORDS_AT_ONCE: usize = GATHERED / 4;
const PAGE_LINES: usize = (PAGE_BYTES / LINE_BYTES) as usize;

/// The batch's latest line at each offset in a page, above a bit for whether it was stored to.
///
/// Such a line is the most recently used of its set in every cache. Most touches are of one, and
/// would change nothing.
struct Latest([u64; PAGE_LINES]);

impl Latest {
    const NONE: Self = Self([u64::MAX; PAGE_LINES]);

    /// Notes a touch if it `is_wanted`, and returns whether it is and a cache could tell that it
    /// happened. Neither can be predicted, so no branch depends on them.
    #[inline(always)]
    fn keeps(&mut self, line: u64, stores: bool, is_wanted: bool) -> bool {
        let latest = &mut self.0[line as usize % PAGE_LINES];
        let entry = line << 1 | u64::from(stores);
        let is_kept = is_wanted & (*latest & !u64::from(!stores) != entry);
        *latest = select_unpredictable(is_kept, entry, *latest);
        is_kept
    }

    #[inline(always)]
    fn is_changed_by(&mut self, line: u64, kind: AccessKind) -> bool {
        if kind == AccessKind::StreamingStore {
            self.0[line as usize % PAGE_LINES] = u64::MAX;
            return true;
        }
        self.keeps(line, kind != AccessKind::Load, true)
    }
}

pub struct Output {
    observer: Arc<dyn Observer>,
    sample: LineSample,
    pub batch: Batch,
    latest: Latest,
    /// Every touch of a span is written here, and one that is not kept is overwritten by the next.
    gathered: Box<[Touch; GATHERED]>,
    /// By block: its place in `batch.executed`, if the entry there is its own.
    places: Vec<u32>,
}

impl Output {
    pub fn new(space: SpaceId, sample: LineSample, observer: Arc<dyn Observer>) -> Self {
        Self {
            observer,
            sample,
            batch: Batch {
                space,
                ..Batch::default()
            },
            latest: Latest::NONE,
            gathered: Box::new([Touch::default(); GATHERED]),
            places: Vec::new(),
        }
    }

    /// The lines whose touches are kept.
    #[inline]
    pub fn wanted(&self) -> LineSample {
        self.batch
            .burst
            .map_or(self.sample, |_| LineSample::one_in(1))
    }

    #[inline(always)]
    pub fn touch(&mut self, origin: Touch, mut start: u64, mut len: u64) {
        if self.batch.burst.is_none() {
            return (self.sample)
                .for_lines(start, len, |line, bytes| self.add(origin, line, bytes));
        }
        while len > 0 {
            let bytes = len.min(LINE_BYTES - start % LINE_BYTES);
            self.add(origin, start / LINE_BYTES, bytes as u8);
            (start, len) = (start.wrapping_add(bytes), len - bytes);
        }
    }

    #[inline(always)]
    fn add(&mut self, origin: Touch, line: u64, bytes: u8) {
        if !self.latest.is_changed_by(line, origin.kind) {
            return;
        }
        let touches = self.touches();
        touches.push(Touch {
            line,
            bytes,
            ..origin
        });
        if touches.len() >= BATCH_TOUCHES {
            self.flush();
        }
    }

    /// A burst's sampled touches are picked from all at the end.
    #[inline(always)]
    fn touches(&mut self) -> &mut Vec<Touch> {
        match self.batch.burst {
            Some(_) => &mut self.batch.all,
            None => &mut self.batch.sampled,
        }
    }

    /// Expands the records at the start of `words` whose sites have spans. Returns how many words they are.
    pub fn touch_spans(&mut self, words: &[u64], spans: &Spans) -> usize {
        let (records, mut done) = (words.as_chunks().0, 0);
        while records
            .get(done)
            .is_some_and(|[tag, _]| spans.of_tag(*tag).is_some())
        {
            let some = &records[done..records.len().min(done + RECORDS_AT_ONCE)];
            done += match self.batch.burst {
                Some(_) => self.gather::<true>(some, spans),
                None => self.gather::<false>(some, spans),
            };
            if self.touches().len() >= BATCH_TOUCHES {
                self.flush();
            }
        }
        2 * done
    }

    /// Stops at a record that has no spans, and returns how many came before.
    #[inline(never)]
    fn gather<const IN_BURST: bool>(&mut self, records: &[[u64; 2]], spans: &Spans) -> usize {
        let (sample, mut len, mut done) = (self.sample, 0, 0);
        for &[tag, address] in records {
            let Some(site) = spans.of_tag(tag) else { break };
            len = self.gather_span::<IN_BURST>(len, (&site.span, address), sample);
            if let Some(span) = &site.then {
                len = self.gather_span::<IN_BURST>(len, (span, address), sample);
            }
            if IN_BURST {
                self.executed(site.span.origin.block, site.operand_bytes.into());
            }
            done += 1;
        }
        let touches = if IN_BURST {
            &mut self.batch.all
        } else {
            &mut self.batch.sampled
        };
        touches.extend_from_slice(&self.gathered[..len]);
        done
    }

    /// Takes and returns how many touches have been gathered.
    #[inline(always)]
    fn gather_span<const IN_BURST: bool>(
        &mut self,
        len: usize,
        (span, address): (&Span, u64),
        sample: LineSample,
    ) -> usize {
        let [first, last] = span.lines(address);
        if IN_BURST && first == last {
            self.gather_line(len, span, first, true)
        } else if !IN_BURST && first ^ last < PAGE_LINES as u64 {
            let line = last.wrapping_sub(sample.lines_past_a_sampled_one(last));
            self.gather_line(len, span, line, line >= first)
        } else {
            let len = self.gather_line(len, span, first, IN_BURST || sample.contains(first));
            self.gather_line(len, span, last, IN_BURST || sample.contains(last))
        }
    }

    #[inline(always)]
    fn gather_line(&mut self, len: usize, span: &Span, line: u64, is_wanted: bool) -> usize {
        self.gathered[len % GATHERED] = Touch {
            line,
            ..span.origin
        };
        len + usize::from(
            self.latest
                .keeps(line, span.origin.kind != AccessKind::Load, is_wanted),
        )
    }

    #[inline]
    pub fn executed(&mut self, block: BlockId, bytes: u64) {
        if self.batch.burst.is_none() {
            return;
        }
        let (executed, index) = (&mut self.batch.executed, block.0 as usize);
        if index >= self.places.len() {
            self.places.resize(index + 1, 0);
        }
        match executed.get_mut(self.places[index] as usize) {
            Some((own, sum)) if *own == block => *sum = sum.saturating_add(bytes),
            _ => {
                self.places[index] = executed.len() as u32;
                executed.push((block, bytes));
            }
        }
    }

    #[cold]
    pub fn flush(&mut self) {
        let (batch, sample) = (&mut self.batch, self.sample);
        if !sample.is_complete() {
            let mut latest = Latest::NONE;
            let sampled = batch.all.iter().filter(|it| sample.contains(it.line));
            (batch.sampled).extend(sampled.filter(|it| latest.is_changed_by(it.line, it.kind)));
        }
        let is_empty =
            batch.sampled.is_empty() && batch.all.is_empty() && batch.executed.is_empty();
        if !is_empty || batch.sample.is_some() || !batch.behaviour.is_empty() {
            self.observer.observe(batch);
        }
        batch.sample = None;
        batch.sampled.clear();
        batch.all.clear();
        batch.executed.clear();
        batch.strides.clear();
        batch.behaviour.clear();
        // Another thread's batch may come between.
        self.latest = Latest::NONE;
    }
}
