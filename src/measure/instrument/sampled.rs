//! Finds the guest code that samples of translated code stand for.

use std::sync::Arc;
use std::time::{Duration, Instant};

use nix::unistd::Pid;
use rprof_translator::{Mode, Space, Tracer};

use crate::measure::place::Place;
use crate::measure::sampling::{
    DRAIN_INTERVAL, Hits, Record, Sample, Sampler, lacks_locked_memory,
};

pub struct Sampled {
    /// `None` where perf_event is denied. Threads are then interrupted at each poll request instead.
    sampler: Option<Sampler>,
    began: Instant,
    last: Instant,
    /// The time between the last two interruptions.
    interval: Duration,
    pub hits: Hits,
    /// Of the threads' CPU time lately, the share that the sampler's interrupts took.
    pub cost_share: f64,
}

impl Sampled {
    pub fn new(pid: Pid) -> Self {
        Self::with(Sampler::cpu_clock(pid))
    }

    pub fn of_running(threads: &[Pid]) -> Self {
        Self::with(Sampler::cpu_clock_of_running(threads))
    }

    fn with(sampler: std::io::Result<Sampler>) -> Self {
        let mut hits = Hits::default();
        hits.lack_locked_memory = lacks_locked_memory(&sampler);
        Self {
            sampler: sampler.ok(),
            began: Instant::now(),
            last: Instant::now(),
            interval: Duration::ZERO,
            hits,
            cost_share: 0.0,
        }
    }

    /// Call this just before each poll request.
    pub fn tick(&mut self, tracer: &mut Tracer) {
        if self.sampler.is_none() {
            // A stop of the whole job is nobody's time.
            self.interval = self.last.elapsed().min(DRAIN_INTERVAL);
            self.last = Instant::now();
            tracer.interrupt_running_threads();
        } else if self.last.elapsed() >= DRAIN_INTERVAL {
            self.drain(tracer.spaces());
        }
    }

    /// Samples of an address space that is not among `spaces` are lost.
    pub fn drain<'a>(&mut self, spaces: impl Iterator<Item = &'a Arc<Space>>) {
        let Some(sampler) = &mut self.sampler else {
            return;
        };
        self.last = Instant::now();
        let spaces: Vec<_> = spaces.collect();
        let records = sampler.drain();
        self.hits.have_gaps = sampler.has_gaps;
        let (mut cost, mut covered) = (Duration::ZERO, Duration::ZERO);
        for record in records {
            if let Record::Sample(sample) = record {
                cost += sample.cost();
                covered = covered.saturating_add(sample.period);
                let own = spaces
                    .iter()
                    .filter(|space| space.pid.as_raw() == sample.pid);
                own.for_each(|space| self.add(space, sample));
            }
        }
        if !covered.is_zero() {
            self.cost_share = cost.div_duration_f64(covered);
        }
    }

    pub fn add_interruption(&mut self, space: &Space, tid: Pid, address: u64) {
        let sample = Sample {
            pid: space.pid.as_raw(),
            tid: tid.as_raw(),
            nanoseconds: (self.last - self.began).as_nanos() as u64,
            address,
            period: self.interval,
        };
        self.add(space, sample);
    }

    fn add(&mut self, space: &Space, sample: Sample) {
        // Traced code runs at another speed.
        if let Some((module, address, Mode::Count)) = space.locate(sample.address) {
            self.hits.add(
                sample,
                Place::new(sample.pid, &module.path, module.file_start, address.0),
            );
        }
    }
}
