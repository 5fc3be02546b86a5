//! Opens and reads groups of events.
//!
//! The `perf-event` crate describes the events. Its own groups count only the calling thread, and
//! its descriptors would be inherited by the program, so they are opened here.

use std::cell::OnceCell;
use std::fs::File;
use std::io::Read;
use std::os::fd::{AsRawFd, FromRawFd};
use std::time::{Duration, Instant};
use std::{io, thread};

use nix::unistd::Pid;
use perf_event::Builder;
use perf_event::events::Breakpoint;
use perf_event_open_sys::bindings::{PERF_FLAG_FD_CLOEXEC, PERF_FORMAT_GROUP};
use rprof_probes::confine_to;

use super::plan::Plan;
use super::pmu::Code;
use crate::measure::reading::Reading;
use crate::measure::sampling::{Ring, SAMPLE_TYPE, use_monotonic_clock};

/// They hold 500 samples, and count against a limit on locked memory.
const RING_PAGES: usize = 4;

/// Long enough to count, and too short for the kernel to give the counters to another group.
const TRIAL_TIME: Duration = Duration::from_micros(100);

#[derive(Clone, Copy)]
pub enum Subject {
    /// In user mode, and without the threads that it starts.
    Thread(Pid),
    /// Whatever runs on it.
    Cpu(u32),
}

/// Events that count at the same times. They count from the moment that they are opened.
pub struct Group {
    /// The first is the leader.
    events: Vec<File>,
}

/// An event that counts in user mode once it is enabled.
fn describe(code: Code) -> Builder<'static> {
    match code {
        Code::Software(event) => Builder::new().kind(event),
        Code::Breakpoint(address) => Builder::new().kind(Breakpoint::execute(address)),
        Code::Pmu { kind, config } => {
            let mut builder = Builder::new();
            let attributes = builder.attrs_mut();
            attributes.type_ = kind;
            attributes.config = config[0];
            attributes.__bindgen_anon_3.config1 = config[1];
            attributes.__bindgen_anon_4.config2 = config[2];
            builder
        }
    }
}

impl Group {
    pub fn open(codes: &[Code], subject: Subject) -> io::Result<Self> {
        Self::open_sampling(codes, &[], false, subject)
    }

    /// All the groups of a plan, for one thread.
    pub fn open_all(plan: &Plan, tid: Pid) -> io::Result<Vec<Self>> {
        let groups = plan.groups.iter().enumerate();
        groups
            .map(|(index, codes)| {
                let is_pinned = index == 0 && plan.is_first_pinned;
                Self::open_sampling(codes, &plan.periods(index), is_pinned, Subject::Thread(tid))
            })
            .collect()
    }

    /// Sends the samples of all of a thread's groups to one new ring.
    pub fn ring_for(groups: &[Self]) -> io::Result<Ring> {
        let events = groups.iter().flat_map(|group| &group.events);
        Ring::map(&Vec::from_iter(events.map(File::as_raw_fd)), RING_PAGES)
    }

    fn open_sampling(
        codes: &[Code],
        periods: &[u64],
        is_pinned: bool,
        subject: Subject,
    ) -> io::Result<Self> {
        let mut events: Vec<File> = Vec::new();
        for (index, &code) in codes.iter().enumerate() {
            let mut builder = describe(code);
            if let Some(&period @ 1..) = periods.get(index) {
                builder.sample_period(period).attrs_mut().sample_type = SAMPLE_TYPE;
            }
            // Events that share a group or a ring must share a clock.
            use_monotonic_clock(&mut builder);
            // Members wait for the leader, so that all start together.
            builder.enabled(!events.is_empty());
            builder.pinned(is_pinned && events.is_empty());
            builder.attrs_mut().read_format |= u64::from(PERF_FORMAT_GROUP);
            let (pid, cpu) = match subject {
                Subject::Thread(tid) => (tid.as_raw(), -1),
                Subject::Cpu(cpu) => {
                    // An uncore refuses any filter.
                    builder.include_kernel().include_hv();
                    (-1, cpu as i32)
                }
            };
            let leader = events.first().map_or(-1, File::as_raw_fd);
            let flags = PERF_FLAG_FD_CLOEXEC.into();
            // SAFETY: the attributes outlive the call, and a new descriptor has no other owner.
            events.push(unsafe {
                match perf_event_open_sys::perf_event_open(
                    builder.attrs_mut(),
                    pid,
                    cpu,
                    leader,
                    flags,
                ) {
                    ..0 => return Err(io::Error::last_os_error()),
                    descriptor => File::from_raw_fd(descriptor),
                }
            });
        }
        let leader = events.first().ok_or(io::ErrorKind::InvalidInput)?;
        // SAFETY: takes integers alone.
        match unsafe { perf_event_open_sys::ioctls::ENABLE(leader.as_raw_fd(), 0) } {
            ..0 => Err(io::Error::last_os_error()),
            _ => Ok(Self { events }),
        }
    }

    /// One system call, which gives: members | time enabled | time running | each member's count
    pub fn read(&self) -> io::Result<Reading> {
        let mut bytes = vec![0; 8 * (3 + self.events.len())];
        if (&self.events[0]).read(&mut bytes)? == 0 {
            // That is all that a pinned group gives once it has found no room.
            return Err(io::Error::other("another profiler took them"));
        }
        let mut words = bytes
            .as_chunks()
            .0
            .iter()
            .skip(1)
            .map(|&it| u64::from_ne_bytes(it));
        Ok(Reading {
            enabled: words.next().unwrap_or(0),
            running: words.next().unwrap_or(0),
            counts: words.collect(),
        })
    }
}

/// Tries groups out on threads of rprof's.
#[derive(Default)]
pub struct Trials {
    /// Whenever its last event closes, an Intel PMU frees a buffer on every CPU, and the next event
    /// makes them all anew. This one takes no counter, since its thread has ended.
    kept_open: OnceCell<Group>,
}

impl Trials {
    /// Counts a moment, on `cpu` if one is given.
    pub fn run(&self, codes: &[Code], cpu: Option<u32>) -> io::Result<Reading> {
        let count = || -> io::Result<_> {
            cpu.map(|cpu| confine_to(&[cpu])).transpose()?;
            let group = Group::open(codes, Subject::Thread(Pid::from_raw(0)))?;
            let began = Instant::now();
            while began.elapsed() < TRIAL_TIME {}
            Ok((group.read()?, group))
        };
        let outcome = thread::scope(|scope| scope.spawn(count).join());
        let (reading, group) = outcome.unwrap_or_else(|panic| std::panic::resume_unwind(panic))?;
        let _ = self.kept_open.set(group);
        Ok(reading)
    }
}
