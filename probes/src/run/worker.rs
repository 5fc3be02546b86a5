//! What a pinned thread does on a visit to a trial.

use std::collections::BTreeMap;
use std::hint::black_box;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};

use super::timeline::Timeline;
use crate::Routine;
use crate::kernel::Kernel;
use crate::plan::Schedule;
use crate::plan::sizes::BLOCK;
use crate::system::arena::{Arena, Placement};
use crate::system::thread;
use crate::work::{LINE, PAGE};

/// Long enough to hide the cost of reading the clock.
const CHUNK: Duration = Duration::from_micros(25);
/// Lets wide vector units power up and the core settle on its frequency for them.
const WARM_UP: Duration = Duration::from_micros(300);
/// A team-mate that has not arrived by then is lost.
const PATIENCE: Duration = Duration::from_secs(30);

#[derive(Default)]
pub struct Worker {
    pub arenas: BTreeMap<Placement, Arena>,
    pub usage: Usage,
    next_block: u64,
    laps: u64,
    position: u64,
}

/// Time spent on visits, and how much of it the thread had its CPU for.
#[derive(Clone, Copy, Default)]
pub struct Usage {
    pub wall: Duration,
    pub cpu: Duration,
}

/// One visit, shared by the team.
pub struct Visit {
    pub kernel: Kernel,
    pub routine: Arc<Routine>,
    pub schedule: Schedule,
    /// Workers that are still warming up.
    pub cold: AtomicUsize,
    /// Set by the last of them. The others keep running meanwhile, so nobody waits at a barrier.
    pub start: OnceLock<Instant>,
}

impl Worker {
    pub fn visit(&mut self, visit: &Visit) -> Timeline {
        let (began, cpu_before) = (Instant::now(), thread::cpu_time());
        if visit.schedule.evict > 0 {
            self.evict(visit.schedule.evict as usize);
            self.recall_page_tables(visit);
        }
        let timeline = self.run(visit);
        self.usage.cpu += thread::cpu_time().saturating_sub(cpu_before);
        self.usage.wall += began.elapsed();
        timeline
    }

    fn evict(&mut self, bytes: usize) {
        let second_half = &self.memory(Placement::Local)[bytes / 2..bytes];
        let lines = second_half.iter().step_by(LINE as usize);
        black_box(lines.fold(0, |sum, byte| sum ^ byte));
    }

    /// A loop that runs for long has them in cache, even if not its data.
    fn recall_page_tables(&mut self, visit: &Visit) {
        let memory = self.memory(visit.schedule.placement).iter();
        let pages = memory
            .take(visit.kernel.footprint() as usize)
            .step_by(PAGE as usize);
        black_box(pages.fold(0, |sum, byte| sum ^ byte));
    }

    fn memory(&mut self, placement: Placement) -> &mut [u8] {
        self.arenas
            .get_mut(&placement)
            .map_or(&mut [], Arena::bytes)
    }

    fn run(&mut self, visit: &Visit) -> Timeline {
        let schedule = visit.schedule;
        let pass = visit.kernel.iterations_per_pass();
        // A scatter goes on where it stopped, and all others start at their beginning on each call.
        let goes_on = matches!(visit.kernel, Kernel::Scatter { .. });
        let mut chunk = if goes_on { 1 } else { pass };
        // After an eviction, warming up would bring the lines back.
        let warm = pass * schedule.warm_passes * u64::from(schedule.evict == 0);

        let began = Instant::now();
        let mut timeline = Vec::with_capacity(512);
        let (mut last, mut done, mut cold) = (began, 0, true);
        loop {
            self.run_chunk(visit, chunk);
            done += chunk;
            let now = Instant::now();
            timeline.push((now, done));
            if now - last < CHUNK && schedule.blocks == 0 {
                chunk *= 2;
            }
            last = now;
            if cold && done >= warm && now - began >= WARM_UP {
                cold = false;
                if visit.cold.fetch_sub(1, Ordering::Relaxed) == 1 {
                    visit.start.get_or_init(|| now);
                }
            }
            let end = match visit.start.get() {
                Some(&start) => start + schedule.window * schedule.windows,
                None => began + PATIENCE,
            };
            if now >= end && !cold {
                return timeline;
            }
        }
    }

    fn run_chunk(&mut self, visit: &Visit, iterations: u64) {
        let mut offset = 0;
        if let Some(block) = self.next_block.checked_rem(visit.schedule.blocks) {
            offset = block * BLOCK;
            self.next_block = block + 1;
            self.laps += u64::from(block == 0);
            // The few lines that a long stride touches could otherwise stay in a cache.
            if let Kernel::Stream(stream) = visit.kernel {
                offset += self.laps * LINE % stream.stride.max(LINE);
            }
        }
        let mut position = self.position;
        let buffer = &mut self.memory(visit.schedule.placement)[offset as usize..];
        visit.routine.run(iterations, buffer, &mut position);
        if matches!(visit.kernel, Kernel::Scatter { .. }) {
            self.position = position;
        }
    }
}
