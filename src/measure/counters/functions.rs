//! Samples where a program spends its time, and where it does its FLOPs.

use std::collections::HashMap;
use std::time::{Duration, Instant};

use nix::unistd::Pid;
use rprof_process::Mapping;

use super::caveat::Caveat;
use super::perf::Group;
use crate::measure::Concern;
use crate::measure::backend::Figures;
use crate::measure::code::SampledFlops;
use crate::measure::sampling::{
    AddressMaps, DRAIN_INTERVAL, Hits, Record, Ring, Sampler, timed_records,
};

/// A timer interrupt can take tens of microseconds in a virtual machine, and this run's time is to
/// be native. It is off any round number, so that it does not beat with a program's timers.
const PERIOD: Duration = Duration::from_micros(4993);
/// With samples for less of the FLOPs than this, they cannot be taken to stand for the rest.
const LEAST_SAMPLED_SHARE: f64 = 0.8;

pub struct Functions {
    /// It also tells where code is mapped.
    clock: Option<Sampler>,
    maps: AddressMaps,
    times: Hits,
    flops_per_sample: Option<u64>,
    rings: HashMap<Pid, Ring>,
    /// Samples of FLOPs that have yet to be placed.
    unplaced: Vec<(u64, Record)>,
    flops: Hits,
    flop_samples: u64,
    /// The kernel stopped the counters for a while, and their times do not show it.
    was_throttled: bool,
    drained: Instant,
}

impl Functions {
    pub fn new(flops_per_sample: Option<u64>) -> Self {
        Self {
            clock: None,
            maps: AddressMaps::default(),
            times: Hits::native(),
            flops_per_sample,
            rings: HashMap::new(),
            unplaced: Vec::new(),
            flops: Hits::native(),
            flop_samples: 0,
            was_throttled: false,
            drained: Instant::now(),
        }
    }

    pub fn sample_from_exec(&mut self, pid: Pid) {
        self.clock = Sampler::cpu_clock_every(PERIOD, pid).ok();
    }

    pub fn sample_running(&mut self, pid: Pid, threads: &[Pid], mappings: &[Mapping]) {
        self.clock = Sampler::cpu_clock_of_running(PERIOD, threads).ok();
        for mapping in mappings.iter().filter(|it| it.executable) {
            self.maps.follow(Record::Mapped {
                pid: pid.as_raw(),
                range: mapping.range.clone(),
                file_offset: mapping.range.start.wrapping_sub(mapping.module.file_start),
                path: mapping.module.path.clone(),
            });
        }
    }

    /// A thread that gets no ring shows as FLOPs that have no samples.
    pub fn add_thread(&mut self, tid: Pid, groups: &[Group]) {
        if self.flops_per_sample.is_some() {
            self.rings
                .extend(Group::ring_for(groups).ok().map(|ring| (tid, ring)));
        }
    }

    pub fn remove_thread(&mut self, tid: Pid) {
        if let Some(mut ring) = self.rings.remove(&tid) {
            self.unplaced.extend(timed_records(&mut ring));
        }
    }

    pub fn drain_if_due(&mut self) {
        if self.drained.elapsed() >= DRAIN_INTERVAL {
            self.drain();
        }
    }

    /// Forgets the samples so far.
    pub fn restart(&mut self) {
        self.drain();
        (self.times, self.flops, self.flop_samples) = (Hits::native(), Hits::native(), 0);
        self.was_throttled = false;
        self.clock.iter_mut().for_each(|it| it.has_gaps = false);
    }

    fn drain(&mut self) {
        self.drained = Instant::now();
        for ring in self.rings.values_mut() {
            self.unplaced.extend(timed_records(ring));
        }
        // A sample of FLOPs is placed after all the mappings before it, and before its process goes.
        let records = self.clock.as_mut().map(Sampler::drain).unwrap_or_default();
        let has = |record: Record| self.unplaced.iter().any(|it| it.1 == record);
        self.was_throttled |= has(Record::Throttled);
        self.times.have_gaps |=
            has(Record::Lost) || self.clock.as_ref().is_some_and(|it| it.has_gaps);
        let is_exit = |record: &Record| matches!(record, Record::Exited { .. });
        let (exits, others): (Vec<_>, Vec<_>) = records.into_iter().partition(is_exit);
        for (sample, place) in others.into_iter().filter_map(|it| self.maps.follow(it)) {
            self.times.add(sample, place, PERIOD.as_secs_f64());
        }
        for (sample, place) in self
            .unplaced
            .drain(..)
            .filter_map(|(_, it)| self.maps.follow(it))
        {
            self.flops.add(sample, place, 0.0);
            self.flop_samples += 1;
        }
        exits
            .into_iter()
            .for_each(|exit| _ = self.maps.follow(exit));
    }

    pub fn add_to(&mut self, figures: &mut Figures) {
        self.drain();
        if self.was_throttled {
            let why = "the kernel paused the counters, which took samples too fast; raise \
                       kernel.perf_event_max_sample_rate";
            figures.concerns.push(Concern::Uncounted(why.into()));
            figures.incomplete = true;
        }
        let mut total = figures.total.clone();
        let coverage = total.flops.coverage().unwrap_or(1.0);
        let sampled = self
            .flops_per_sample
            .map(|each| each as f64 * self.flop_samples as f64);
        let obstacle = match (sampled, total.flops.value()) {
            _ if self.clock.is_none() => Some("the program could not be sampled"),
            (None, _) => Some("the events for FLOPs cannot be sampled here"),
            (Some(sampled), Some(flops))
                if sampled >= LEAST_SAMPLED_SHARE * coverage * flops as f64 =>
            {
                // Each event's last period on each thread has no sample.
                let unsampled = 1.0 - sampled / (coverage * flops as f64);
                total.flops.widen(unsampled.max(0.0));
                None
            }
            _ => Some("too few samples of them were taken"),
        };
        if let Some(why) = obstacle {
            total.flops.set_value(None);
            figures
                .concerns
                .push(Concern::Counters(Caveat::FunctionsWithoutFlops(why)));
        }
        figures.code.hits = self.times.clone();
        figures.code.sampled_flops = Some(SampledFlops {
            hits: self.flops.clone(),
            total,
        });
    }
}
