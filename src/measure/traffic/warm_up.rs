//! Tells when the model has got over the start of a window, at which its caches still hold what the
//! last one left.

use std::time::{Duration, Instant};

use rprof_translator::{Batch, BlockId};
use rustc_hash::{FxHashMap, FxHashSet};

/// Of lines that are new to the window. Were they all misses, they would still be negligible.
const QUIET_BYTES_PER_SECOND: f64 = 1e8;
const FIRST_LOOK: Duration = Duration::from_millis(3);
/// By the wall clock, as a brief window is. Data that is used over and over has come in by then.
const PRIMED_AFTER: Duration = Duration::from_millis(2);
/// Most traffic that matters has replaced much of L3 by then.
const ROUGHLY_WARM_AFTER: Duration = Duration::from_millis(12);
/// Of sampled lines: a few times what the sampled sets of an L2 hold.
const TOUCHES_TO_WARM_L2: u64 = 3000;

/// Of what a block did in one window, only the warmest part counts.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Warmth {
    #[default]
    Cold,
    Primed,
    /// It will do for code that does not run again in the window.
    Rough,
    /// The warm-up has had its time.
    Presumed,
    /// New lines have stopped coming.
    Quiet,
    /// The window's own lines have filled the cache.
    Renewed,
}

pub const GRADES: usize = 3;

impl Warmth {
    /// What L3 was seen to do is pooled only with observations of the same grade.
    pub fn grade(self) -> usize {
        match self {
            Self::Cold | Self::Primed => 0,
            Self::Rough | Self::Presumed => 1,
            Self::Quiet | Self::Renewed => 2,
        }
    }
}

/// How long after a window's start, by the wall clock, these came.
#[derive(Clone, Copy, Debug)]
pub struct Progress {
    pub warm: Duration,
    /// It last met a busy block that it had not yet seen warm.
    pub last_busy_block: Duration,
    /// Some block that was busy during the warm-up has not run since.
    pub awaits_a_block: bool,
}

pub struct WarmUp {
    began: Instant,
    /// Of a thread's CPU time, since on a busy machine the wall clock says little of what was traced.
    /// A brief window has none, and never warms L3 up.
    longest: Option<Duration>,
    /// By thread: its CPU clock when it joined the window.
    joined_at: FxHashMap<u32, u32>,
    /// When new lines were last counted, and their bytes until then.
    last_look: (Duration, u64),
    is_quiet: bool,
    /// [`Progress::warm`] and [`Progress::last_busy_block`], once the warm-up is over.
    times: Option<(Duration, Duration)>,
    awaited: FxHashSet<BlockId>,
}

impl WarmUp {
    pub fn new(longest: Option<Duration>) -> Self {
        Self {
            began: Instant::now(),
            longest,
            joined_at: FxHashMap::default(),
            last_look: (Duration::ZERO, 0),
            is_quiet: false,
            times: None,
            awaited: FxHashSet::default(),
        }
    }

    pub fn progress(&self) -> Option<Progress> {
        self.times.map(|(warm, last_busy_block)| Progress {
            warm,
            last_busy_block,
            awaits_a_block: !self.awaited.is_empty(),
        })
    }

    pub fn meet(&mut self, block: BlockId, has_become_busy: bool) {
        let Some((_, last_busy_block)) = &mut self.times else {
            return self.awaited.extend(has_become_busy.then_some(block));
        };
        if self.awaited.remove(&block) || has_become_busy {
            *last_busy_block = self.began.elapsed();
        }
    }

    /// Returns how warm L2 and L3 are after so many `touches`, given [`crate::cache::Outer::renewal`].
    pub fn check(
        &mut self,
        batch: &Batch,
        touches: u64,
        [l2, l3]: [(u64, bool); 2],
    ) -> [Warmth; 2] {
        let l3 = self.of_l3(batch, l3);
        let l2 = match l2 {
            (_, true) => Warmth::Renewed,
            _ if touches >= TOUCHES_TO_WARM_L2 || l3 >= Warmth::Presumed => Warmth::Presumed,
            _ => Warmth::Rough,
        };
        [l2, l3]
    }

    fn of_l3(&mut self, batch: &Batch, (new_bytes, is_renewed): (u64, bool)) -> Warmth {
        let at_first = match self.began.elapsed() < PRIMED_AFTER {
            true => Warmth::Cold,
            false => Warmth::Primed,
        };
        let Some(longest) = self.longest else {
            return at_first;
        };
        let now = batch.cpu_microseconds;
        let joined_at = *self.joined_at.entry(batch.thread_index).or_insert(now);
        let ran = Duration::from_micros(now.wrapping_sub(joined_at).into());
        self.is_quiet = self.is_quiet || self.has_gone_quiet(ran, new_bytes);
        if self.times.is_none() && (is_renewed || self.is_quiet || ran >= longest) {
            let warm = self.began.elapsed();
            self.times = Some((warm, warm));
        }
        match self.times {
            _ if is_renewed => Warmth::Renewed,
            _ if self.is_quiet => Warmth::Quiet,
            Some(_) => Warmth::Presumed,
            None if ran >= ROUGHLY_WARM_AFTER => Warmth::Rough,
            None => at_first,
        }
    }

    /// Data that fits is all in the cache once new lines have stopped coming, for as long as they came.
    fn has_gone_quiet(&mut self, ran: Duration, new_bytes: u64) -> bool {
        let (then, before) = self.last_look;
        if ran < FIRST_LOOK.max(2 * then) {
            return false;
        }
        self.last_look = (ran, new_bytes);
        let rate = new_bytes.saturating_sub(before) as f64 / (ran - then).as_secs_f64();
        rate < QUIET_BYTES_PER_SECOND
    }
}
