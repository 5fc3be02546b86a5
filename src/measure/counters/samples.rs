//! Samples where a program spends its time, and where it does its FLOPs.

use std::collections::HashMap;
use std::io;
use std::sync::{Arc, Mutex};
use std::time::Instant;

use nix::unistd::Pid;
use rprof_process::Mapping;

use super::accounting::Accounting;
use super::perf::Group;
use super::reader::lock;
use super::stacks::StackSampler;
use super::warning::CounterWarning;
use crate::measure::RunWarning;
use crate::measure::backend::Figures;
use crate::measure::code::{Counted, Tally};
use crate::measure::place::Place;
use crate::measure::regions::Regions;
use crate::measure::sampling::{
    AddressMaps, Hits, Record, Ring, Sample, Sampler, lacks_locked_memory, monotonic_nanoseconds,
    timed_records,
};
use crate::measure::scopes::{Scope, region_path};

/// With samples for less of the FLOPs than this, they cannot be taken to stand for the rest.
const LEAST_SAMPLED_SHARE: f64 = 0.8;

pub struct Samples {
    regions: Arc<Regions>,
    accounting: Arc<Mutex<Accounting>>,
    /// It also tells where code is mapped.
    clock: Option<Sampler>,
    maps: AddressMaps,
    flops_per_sample: Option<u64>,
    rings: HashMap<Pid, Ring>,
    /// Samples of FLOPs that have yet to be placed.
    unplaced: Vec<(u64, Record)>,
    taken: Taken,
    stacks: StackSampler,
    latest_of_flops: Vec<Sample>,
    lack_locked_memory: bool,
    drained: Instant,
}

#[derive(Default)]
struct Taken {
    times: Hits,
    counted: Counted,
    /// The number in `counted` of each set of scopes.
    paths: HashMap<Vec<Scope>, usize>,
    flop_samples: u64,
    /// The kernel stopped the counters for a while, and their times do not show it.
    was_throttled: bool,
}

impl Samples {
    pub fn new(
        regions: &Arc<Regions>,
        accounting: &Arc<Mutex<Accounting>>,
        flops_per_sample: Option<u64>,
    ) -> Self {
        Self {
            regions: regions.clone(),
            accounting: accounting.clone(),
            clock: None,
            maps: AddressMaps::default(),
            flops_per_sample,
            rings: HashMap::new(),
            unplaced: Vec::new(),
            taken: Taken::default(),
            stacks: StackSampler::default(),
            latest_of_flops: Vec::new(),
            lack_locked_memory: false,
            drained: Instant::now(),
        }
    }

    pub fn sample_from_exec(&mut self, pid: Pid) {
        self.clock = self.granted(Sampler::cpu_clock(pid));
    }

    pub fn sample_running(&mut self, pid: Pid, threads: &[Pid], mappings: &[Mapping]) {
        self.clock = self.granted(Sampler::cpu_clock_of_running(threads));
        for mapping in mappings.iter().filter(|it| it.executable) {
            self.maps.follow(Record::Mapped {
                pid: pid.as_raw(),
                range: mapping.range.clone(),
                file_offset: mapping.range.start.wrapping_sub(mapping.module.file_start),
                path: mapping.module.path.clone(),
            });
        }
    }

    fn granted<T>(&mut self, outcome: io::Result<T>) -> Option<T> {
        self.lack_locked_memory |= lacks_locked_memory(&outcome);
        outcome.ok()
    }

    /// A thread that gets no ring shows as FLOPs that have no samples.
    pub fn add_thread(&mut self, tid: Pid, groups: &[Group]) {
        if self.flops_per_sample.is_some() {
            let ring = self.granted(Group::ring_for(groups));
            self.rings.extend(ring.map(|ring| (tid, ring)));
        }
    }

    pub fn remove_thread(&mut self, tid: Pid) {
        self.stacks.forget(tid);
        if let Some(mut ring) = self.rings.remove(&tid) {
            self.unplaced.extend(timed_records(&mut ring));
        }
    }

    pub fn drain_if_due(&mut self) {
        if self.drained.elapsed() >= super::stacks::INTERVAL {
            self.drain();
            self.stacks.interrupt_if_due(&self.maps);
        }
    }

    /// The thread is stopped.
    pub fn take_stack(&mut self, tid: Pid) {
        self.stacks.take(tid, &self.maps);
    }

    /// Forgets the samples so far.
    pub fn restart(&mut self) {
        self.drain();
        self.taken = Taken::default();
        self.stacks.restart();
        self.clock.iter_mut().for_each(|it| it.has_gaps = false);
    }

    fn drain(&mut self) {
        self.drained = Instant::now();
        let began = monotonic_nanoseconds();
        for ring in self.rings.values_mut() {
            self.unplaced.extend(timed_records(ring));
        }
        // A sample of FLOPs is placed after all the mappings before it, and before its process goes.
        let records = self.clock.as_mut().map(Sampler::drain).unwrap_or_default();
        let has = |record: Record| self.unplaced.iter().any(|it| it.1 == record);
        self.taken.was_throttled |= has(Record::Throttled);
        self.taken.times.have_gaps |=
            has(Record::Lost) || self.clock.as_ref().is_some_and(|it| it.has_gaps);
        let is_exit = |record: &Record| matches!(record, Record::Exited { .. });
        let (exits, others): (Vec<_>, Vec<_>) = records.into_iter().partition(is_exit);

        let mut placed = Vec::new();
        for (sample, place) in others.into_iter().filter_map(|it| self.maps.follow(it)) {
            let seconds = sample.period.as_secs_f64();
            self.stacks.note_running(sample);
            self.taken.times.add(sample, place.clone());
            placed.push((sample, place, Tally::of_time(seconds)));
        }
        let (of_flops, of_time) = (self.unplaced.drain(..), placed.len());
        for (sample, place) in of_flops.filter_map(|(_, it)| self.maps.follow(it)) {
            self.taken.flop_samples += 1;
            placed.push((sample, place, Tally::OF_FLOPS));
        }
        for exit in exits {
            self.maps.follow(exit);
        }
        self.add_stacks(&placed[of_time..]);
        self.add(placed, began);
    }

    fn add_stacks(&mut self, of_flops: &[(Sample, Place, Tally)]) {
        let earlier = self.latest_of_flops.len();
        self.latest_of_flops.extend(of_flops.iter().map(|it| it.0));
        let accounting = lock(&self.accounting);
        for taken in std::mem::take(&mut self.stacks.taken) {
            let regions = region_path(
                &self.regions,
                accounting.history.at(taken.tid, taken.nanoseconds),
            );
            self.stacks.add(taken, regions, &self.latest_of_flops);
        }
        self.latest_of_flops.drain(..earlier);
    }

    /// All the samples from before `complete_until` have now been added.
    fn add(&mut self, placed: Vec<(Sample, Place, Tally)>, complete_until: u64) {
        let (mut accounting, Taken { counted, paths, .. }) =
            (lock(&self.accounting), &mut self.taken);
        for (sample, place, tally) in placed {
            let scopes = accounting.history.at(sample.tid, sample.nanoseconds);
            let path = paths.get(scopes).copied().unwrap_or_else(|| {
                let path = counted.add_path(region_path(&self.regions, scopes));
                paths.insert(scopes.into(), path);
                path
            });
            counted.add(place, path, tally);
        }
        accounting.history.forget_before(complete_until);
    }

    /// Takes no more, and frees the rings.
    pub fn stop(&mut self) {
        (self.clock, self.flops_per_sample) = (None, None);
        self.rings.clear();
    }

    pub fn add_to(&mut self, figures: &mut Figures) {
        self.drain();
        if self.taken.was_throttled {
            let why = "the kernel paused the counters, which took samples too fast; raise \
                       kernel.perf_event_max_sample_rate";
            figures.warnings.push(RunWarning::Uncounted(why.into()));
            figures.incomplete = true;
        }
        let mut counted = self.taken.counted.clone();
        let flops = &figures.total.flops;
        let countable = flops
            .value()
            .map(|it| it as f64 * flops.coverage().unwrap_or(1.0));
        let sampled =
            (self.flops_per_sample).map(|each| each as f64 * self.taken.flop_samples as f64);
        let obstacle = match (sampled, countable) {
            _ if self.clock.is_none() => Some("the program could not be sampled"),
            (None, _) => Some("the events for FLOPs cannot be sampled here"),
            (Some(sampled), Some(countable)) if sampled >= LEAST_SAMPLED_SHARE * countable => {
                // Each event's last period on each thread has no sample.
                counted.unsampled_flops = Some((1.0 - sampled / countable).max(0.0));
                None
            }
            _ => Some("too few samples of them were taken"),
        };
        let warning = obstacle.map(CounterWarning::FunctionsWithoutFlops);
        figures.warnings.extend(warning.map(RunWarning::from));
        figures.code.hits = self.taken.times.clone();
        figures.code.hits.are_native = true;
        figures.code.hits.lack_locked_memory = self.lack_locked_memory;
        figures.code.stacks = self.stacks.stacks();
        figures.code.counted = Some(counted);
    }
}
