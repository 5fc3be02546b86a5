//! Samples where a program's threads are. The CPU clock needs no PMU and no privilege.

mod address_maps;
mod budget;
mod cost;
mod hits;
mod ring;

use std::ffi::OsStr;
use std::io;
use std::ops::Range;
use std::os::fd::AsRawFd;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::sync::Arc;
use std::time::{Duration, Instant};

pub use address_maps::AddressMaps;
use budget::RingSizes;
pub use cost::seconds_per_sleep;
pub use hits::{Hit, Hits};
use nix::unistd::Pid;
use perf_event::events::Software;
use perf_event::{Builder, Counter};
use perf_event_open_sys::bindings as sys;
pub use ring::Ring;

/// Off any round number, so that it does not beat with a program's timers.
pub const PERIOD: Duration = Duration::from_micros(997);
const SHORTEST_PERIOD: Duration = Duration::from_micros(53);
/// The smallest ring holds six times this.
pub const DRAIN_INTERVAL: Duration = Duration::from_millis(20);
/// Between looks at the CPUs that have no ring.
const AFFINITY_INTERVAL: Duration = Duration::from_millis(100);
pub const SAMPLE_TYPE: u64 =
    (sys::PERF_SAMPLE_IP | sys::PERF_SAMPLE_TID | sys::PERF_SAMPLE_TIME) as u64;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Sample {
    pub pid: i32,
    pub tid: i32,
    /// As [`monotonic_nanoseconds`].
    pub nanoseconds: u64,
    pub address: u64,
    /// What a sample of the clock stands for.
    pub period: Duration,
}

impl Sample {
    /// The part of its period that its own interrupt took.
    pub fn cost(&self) -> Duration {
        cost::time_per_sample().min(self.period / 2)
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Record {
    Sample(Sample),
    Mapped {
        pid: i32,
        range: Range<u64>,
        file_offset: u64,
        path: Arc<Path>,
    },
    Forked {
        parent: i32,
        child: i32,
    },
    Exited {
        pid: i32,
    },
    ThreadEnded,
    /// The ring had no room for some records.
    Lost,
    /// The kernel stopped the event for a while, since it took samples too fast.
    Throttled,
}

/// Follows a process and all its descendants, in user mode.
pub struct Sampler {
    /// One for each CPU, since an inherited event can only have a ring on one. The threads' events
    /// share it, as a user may lock little memory.
    rings: Vec<(Ring, Vec<Counter>)>,
    /// The events on CPUs that get a ring only if the program is seen there.
    without_rings: Vec<Vec<Counter>>,
    /// These are not inherited. That keeps the kernel from swapping a thread's events with its child's
    /// copies, after which they would end with the child and their period could not be changed.
    _anchors: Vec<Counter>,
    affinity_checked_at: Instant,
    /// The threads that have the events themselves, and not copies.
    threads: Vec<Pid>,
    period: Duration,
    /// The least that the rings have room for.
    shortest_period: Duration,
    /// Since when threads' ends have been counted, and their number.
    ends: (Instant, u32),
    /// Some records were lost, or some samples never taken.
    pub has_gaps: bool,
}

impl Sampler {
    /// Starts at the process's next `exec`.
    pub fn cpu_clock(pid: Pid) -> io::Result<Self> {
        Self::open(&[pid], |builder| _ = builder.enable_on_exec(true))
    }

    /// Starts now. An event is inherited only by later threads, so each needs its own.
    pub fn cpu_clock_of_running(threads: &[Pid]) -> io::Result<Self> {
        Self::open(threads, |builder| _ = builder.enabled(true))
    }

    fn open(threads: &[Pid], start: fn(&mut Builder)) -> io::Result<Self> {
        let online = std::fs::read_to_string("/sys/devices/system/cpu/online")?;
        let cpus = rprof_probes::cpulist::parse(online.trim()).ok_or(io::ErrorKind::InvalidData)?;
        let event = |tid: Pid, cpu: u32| {
            let clock = Builder::new().kind(Software::CPU_CLOCK);
            let mut builder = clock.observe_pid(tid.as_raw()).one_cpu(cpu as usize);
            builder.sample_period(PERIOD.as_nanos() as u64);
            builder
                .inherit(true)
                .mmap(true)
                .task(true)
                .sample_id_all(true);
            builder.attrs_mut().sample_type = SAMPLE_TYPE | sys::PERF_SAMPLE_PERIOD as u64;
            use_monotonic_clock(&mut builder);
            start(&mut builder);
            build(builder)
        };
        let anchor = |tid: &Pid| {
            build(
                Builder::new()
                    .kind(Software::DUMMY)
                    .observe_pid(tid.as_raw()),
            )
        };
        let allowed = rprof_probes::allowed_cpus().unwrap_or_else(|_| cpus.clone());
        let sizes = RingSizes::within(budget::pages_to_lock(cpus.len()), cpus.len(), allowed.len());
        let mut sampler = Self {
            rings: Vec::new(),
            without_rings: Vec::new(),
            _anchors: threads.iter().map(anchor).collect::<io::Result<_>>()?,
            affinity_checked_at: Instant::now(),
            threads: threads.to_vec(),
            period: PERIOD,
            shortest_period: (PERIOD / sizes.pages.max(1) as u32 / 2)
                .clamp(SHORTEST_PERIOD, PERIOD),
            ends: (Instant::now(), 0),
            has_gaps: false,
        };
        for cpu in cpus {
            let events = threads.iter().map(|&tid| event(tid, cpu));
            let events = events.collect::<io::Result<Vec<_>>>()?;
            match sizes.only_where_allowed && !allowed.contains(&cpu) {
                true => sampler.without_rings.push(events),
                false => sampler.add_ring(events, sizes.pages)?,
            }
        }
        Ok(sampler)
    }

    fn add_ring(&mut self, events: Vec<Counter>, pages: usize) -> io::Result<()> {
        let descriptors = Vec::from_iter(events.iter().map(Counter::as_raw_fd));
        self.rings.push((Ring::map(&descriptors, pages)?, events));
        Ok(())
    }

    /// A program may widen its own affinity.
    fn check_affinity(&mut self) {
        self.affinity_checked_at = Instant::now();
        for mut events in std::mem::take(&mut self.without_rings) {
            if events
                .iter_mut()
                .any(|it| it.read().is_ok_and(|time| time > 0))
            {
                self.has_gaps = true;
                let _ = self.add_ring(events, 1);
            } else {
                self.without_rings.push(events);
            }
        }
    }

    /// Each thread's clock starts a period of its own, so the last one, half a period on average, has
    /// no sample. Threads take their period from these events when they start.
    fn adapt_period(&mut self, ends: u32) {
        const MOST_LOST_SHARE: f64 = 0.02;
        self.ends.1 += ends;
        if self.ends.0.elapsed() < DRAIN_INTERVAL {
            return;
        }
        let (since, ends) = std::mem::replace(&mut self.ends, (Instant::now(), 0));
        let period = since.elapsed().mul_f64(2.0 * MOST_LOST_SHARE) / ends.saturating_sub(2).max(1);
        let period = if ends > 2 {
            period.clamp(self.shortest_period, PERIOD)
        } else {
            PERIOD
        };
        if std::mem::replace(&mut self.period, period) != period {
            for event in self.rings.iter().flat_map(|it| &it.1) {
                ring::set_period(event.as_raw_fd(), period);
            }
        }
    }

    /// The new records of all CPUs, in order.
    pub fn drain(&mut self) -> Vec<Record> {
        if self.affinity_checked_at.elapsed() >= AFFINITY_INTERVAL {
            self.check_affinity();
        }
        let mut records = Vec::new();
        for (ring, _) in &mut self.rings {
            records.extend(timed_records(ring));
        }
        self.has_gaps |= records
            .iter()
            .any(|(_, it)| matches!(it, Record::Lost | Record::Throttled));
        for (_, record) in &mut records {
            // A sample does not show that its own event's period has been changed.
            if let Record::Sample(sample) = record
                && self.threads.contains(&Pid::from_raw(sample.tid))
            {
                sample.period = self.period;
            }
        }
        let is_end =
            |it: &&(u64, Record)| matches!(it.1, Record::ThreadEnded | Record::Exited { .. });
        self.adapt_period(records.iter().filter(is_end).count() as u32);
        records.sort_by_key(|(time, _)| *time);
        records.into_iter().map(|(_, record)| record).collect()
    }
}

fn build(builder: Builder) -> io::Result<Counter> {
    let counter = builder.build()?;
    // SAFETY: takes integers alone.
    unsafe { libc::fcntl(counter.as_raw_fd(), libc::F_SETFD, libc::FD_CLOEXEC) };
    Ok(counter)
}

/// Whether a sampler or a ring failed because no more memory may be locked.
pub fn lacks_locked_memory<T>(outcome: &io::Result<T>) -> bool {
    (outcome.as_ref()).is_err_and(|error| error.kind() == io::ErrorKind::OutOfMemory)
}

/// Has the event's records timed by a clock that rprof can read too.
pub fn use_monotonic_clock(builder: &mut Builder) {
    builder.attrs_mut().set_use_clockid(1);
    builder.attrs_mut().clockid = libc::CLOCK_MONOTONIC;
}

pub fn monotonic_nanoseconds() -> u64 {
    let now = nix::time::ClockId::CLOCK_MONOTONIC.now();
    now.map_or(0, |now| Duration::from(now).as_nanos() as u64)
}

/// Takes the records out of a ring whose samples are of [`SAMPLE_TYPE`].
pub fn timed_records(ring: &mut Ring) -> Vec<(u64, Record)> {
    let mut records = Vec::new();
    let words = ring.drain();
    let mut rest = &words[..];
    while let Some((record, after)) = rest
        .first()
        .and_then(|header| rest.split_at_checked(((header >> 48) as usize / 8).max(1)))
    {
        // Every other record ends with its time.
        records.extend(parse(record).map(|it| match it {
            Record::Sample(sample) => (sample.nanoseconds, it),
            _ => (record[record.len() - 1], it),
        }));
        rest = after;
    }
    // The kernel tells of a loss only with the next record, which may never come.
    if ring.is_filled_by(&words) {
        records.push((u64::MAX, Record::Lost));
    }
    records
}

fn parse(record: &[u64]) -> Option<Record> {
    let (low, high) = (|word: u64| word as i32, |word: u64| (word >> 32) as i32);
    Some(match (record[0] as u32, &record[1..]) {
        (sys::PERF_RECORD_SAMPLE, &[address, ids, nanoseconds, ref period @ ..]) => {
            Record::Sample(Sample {
                pid: low(ids),
                tid: high(ids),
                nanoseconds,
                address,
                period: Duration::from_nanos(period.first().copied().unwrap_or(0)),
            })
        }
        (sys::PERF_RECORD_MMAP, &[ids, start, len, file_offset, ref name @ .., _, _]) => {
            let name: Vec<u8> = name
                .iter()
                .flat_map(|word| word.to_ne_bytes())
                .take_while(|&byte| byte != 0)
                .collect();
            let path = Path::new(OsStr::from_bytes(&name)).into();
            Record::Mapped {
                pid: low(ids),
                range: start..start.saturating_add(len),
                file_offset,
                path,
            }
        }
        (sys::PERF_RECORD_FORK, &[pids, ..]) if low(pids) != high(pids) => Record::Forked {
            parent: high(pids),
            child: low(pids),
        },
        (sys::PERF_RECORD_EXIT, &[pids, tids, ..]) if low(pids) == low(tids) => {
            Record::Exited { pid: low(pids) }
        }
        (sys::PERF_RECORD_EXIT, _) => Record::ThreadEnded,
        (sys::PERF_RECORD_LOST, _) => Record::Lost,
        (sys::PERF_RECORD_THROTTLE, _) => Record::Throttled,
        _ => return None,
    })
}
