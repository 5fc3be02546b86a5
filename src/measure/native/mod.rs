//! A run with nothing but the markers, for its time.

mod ranks;

use std::os::unix::process::ExitStatusExt;
use std::process::ExitStatus;
use std::time::Duration;

use nix::unistd::Pid;
use ranks::{RankTicks, Ranks};
use rprof_process::{Change, ExecHook, Follower};
use rprof_resident::Clock;

use super::backend::{Backend, Figures, children_cpu_seconds};
use super::code::Code;
use super::regions::Regions;
use super::sampling::{AddressMaps, DRAIN_INTERVAL, Hits, Sampler, lacks_locked_memory};
use super::scopes::TOTAL;
use crate::profile::merge::Tally;
use crate::profile::{Figure, Row, Source};

pub struct Native {
    pid: Pid,
    clock: Clock,
    regions: Regions,
    /// Only for a job whose programs must be met as they start.
    follower: Option<Follower>,
    ranks: Option<Ranks>,
    began: u64,
    cpu_seconds_before: [f64; 2],
    sampler: Option<(Sampler, AddressMaps)>,
    hits: Hits,
    /// The tick, and the CPU seconds in user and system mode.
    ended: Option<(u64, f64, f64)>,
}

impl Native {
    pub fn new(pid: Pid, clock: Clock, regions: Regions, follow: bool) -> anyhow::Result<Self> {
        let follower = follow.then(|| Follower::seize(pid)).transpose();
        Ok(Self {
            follower: follower?,
            cpu_seconds_before: children_cpu_seconds().unwrap_or_default(),
            pid,
            clock,
            regions,
            ranks: None,
            sampler: None,
            hits: Hits::default(),
            began: clock.now(),
            ended: None,
        })
    }

    /// Times each rank too, if the run is followed.
    pub fn time_ranks(&mut self) {
        self.regions.keep_thread_clocks();
        self.ranks = Some(Ranks::default());
    }

    /// Times functions too, unless perf_event is denied. Each sample costs the program time.
    pub fn sample(&mut self) {
        let sampler = Sampler::cpu_clock(self.pid);
        self.hits.lack_locked_memory = lacks_locked_memory(&sampler);
        if let Ok(sampler) = sampler {
            self.sampler = Some((sampler, AddressMaps::default()));
            self.hits = Hits::native();
        }
    }
}

fn change_in(child: Pid) -> Option<Change> {
    let (mut status, flags) = (0, libc::WNOHANG | libc::WUNTRACED);
    // SAFETY: the pointer outlives the call.
    let changed = unsafe { libc::waitpid(child.as_raw(), &mut status, flags) } > 0;
    changed.then(|| match libc::WIFSTOPPED(status) {
        true => Change::Suspended,
        false => Change::Exited(ExitStatus::from_raw(status)),
    })
}

impl Backend for Native {
    fn kind(&self) -> &'static str {
        "native"
    }

    fn set_exec_hook(&mut self, hook: ExecHook) {
        if let Some(follower) = &mut self.follower {
            follower.set_exec_hook(hook);
        }
    }

    fn begin(&mut self) {
        self.began = self.clock.now();
    }

    fn end(&mut self) {}

    fn service(&mut self, changes: &mut Vec<Change>) -> Duration {
        let earlier = changes.len();
        let has_more = match &mut self.follower {
            Some(follower) => follower.handle_stops(|change| {
                (self.ranks.iter_mut()).for_each(|it| it.note(change, self.clock.now()));
                match change {
                    Change::Began(tid) if tid == self.pid => self.regions.watch_exit_of(tid),
                    _ => changes.push(change),
                }
            }),
            None => {
                changes.extend(change_in(self.pid));
                false
            }
        };
        let is_exit = |it: &Change| matches!(it, Change::Exited(_));
        if changes[earlier..].iter().any(is_exit) {
            let [user, system] = children_cpu_seconds().unwrap_or_default();
            let before = self.cpu_seconds_before;
            self.ended = Some((self.clock.now(), user - before[0], system - before[1]));
        }
        if let Some((sampler, maps)) = &mut self.sampler {
            for (sample, place) in sampler
                .drain()
                .into_iter()
                .filter_map(|record| maps.follow(record))
            {
                self.hits.add(sample, place);
            }
            self.hits.have_gaps = sampler.has_gaps;
        }
        if has_more {
            Duration::ZERO
        } else {
            DRAIN_INTERVAL
        }
    }

    fn figures(&mut self) -> Figures {
        let now = self
            .ended
            .map_or_else(|| self.clock.now(), |(tick, ..)| tick);
        let seconds_per_tick = self.clock.seconds_per_tick();
        let timed = |ticks: u64| Row {
            seconds: Figure::new(ticks as f64 * seconds_per_tick, Source::Native),
            ..Row::default()
        };
        let spread = |ranks: RankTicks| {
            let mut tally = Tally::listing();
            (ranks.into_iter()).for_each(|(rank, ticks)| tally.add(rank, &timed(ticks)));
            tally.finish()
        };
        let row = |name: String, calls, ticks, ranks: Option<RankTicks>| Row {
            id: name.clone(),
            name,
            calls: Some(calls),
            ranks: ranks.filter(|it| !it.is_empty()).map(spread),
            ..timed(ticks)
        };
        let ranks = self.ranks.as_ref();
        let mut of_regions = ranks
            .map(|it| it.regions(&self.regions))
            .unwrap_or_default();
        let readings = self
            .regions
            .ids()
            .map(|id| (id, self.regions.read(id, || now)));
        let (marker_ticks, samples) = self.regions.marker_cost();
        Figures {
            total: Row {
                cpu_seconds: self.ended.map(|(_, user, system)| user + system),
                system_seconds: self.ended.map(|(.., system)| system),
                ..row(
                    TOTAL.into(),
                    1,
                    now.saturating_sub(self.began),
                    ranks.map(Ranks::total),
                )
            },
            regions: readings
                .filter(|(_, reading)| reading.calls > 0)
                .map(|(id, reading)| {
                    row(
                        self.regions.name(id),
                        reading.calls,
                        reading.ticks,
                        of_regions.remove(&id),
                    )
                })
                .collect(),
            code: Code {
                hits: self.hits.clone(),
                ..Code::default()
            },
            warnings: self.regions.warnings(self.ended.is_some()),
            incomplete: self.regions.was_cut_short(),
            seconds_per_marker: (samples > 0)
                .then(|| marker_ticks as f64 * seconds_per_tick / samples as f64),
            ..Figures::default()
        }
    }
}
