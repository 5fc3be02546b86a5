//! A run with nothing but the markers, for its time.

use std::mem::zeroed;
use std::os::unix::process::ExitStatusExt;
use std::process::ExitStatus;
use std::time::Duration;

use nix::unistd::Pid;
use rprof_resident::Clock;

use super::backend::{Backend, Figures, Happening};
use super::code::Code;
use super::regions::Regions;
use super::sampling::{AddressMaps, DRAIN_INTERVAL, Hits, PERIOD, Sampler};
use crate::profile::{Row, Source};

pub struct Native {
    pid: Pid,
    clock: Clock,
    regions: Regions,
    began: u64,
    /// Unless perf_event is denied.
    sampler: Option<(Sampler, AddressMaps)>,
    hits: Hits,
    /// The tick, and the CPU seconds in user and system mode.
    ended: Option<(u64, f64, f64)>,
}

impl Native {
    pub fn new(pid: Pid, clock: Clock, regions: Regions) -> Self {
        let sampler = Sampler::cpu_clock(pid)
            .ok()
            .map(|sampler| (sampler, AddressMaps::default()));
        let hits = if sampler.is_some() {
            Hits::native()
        } else {
            Hits::default()
        };
        Self {
            pid,
            clock,
            regions,
            sampler,
            hits,
            began: clock.now(),
            ended: None,
        }
    }
}

impl Backend for Native {
    fn kind(&self) -> &'static str {
        "native"
    }

    fn begin(&mut self) {
        self.began = self.clock.now();
    }

    fn end(&mut self) {}

    fn attend(&mut self, happenings: &mut Vec<Happening>) -> Duration {
        let mut status = 0;
        // SAFETY: zeroes are a valid `rusage`, and both pointers outlive the call.
        let (changed, usage) = unsafe {
            let mut usage: libc::rusage = zeroed();
            (
                libc::wait4(
                    self.pid.as_raw(),
                    &mut status,
                    libc::WNOHANG | libc::WUNTRACED,
                    &mut usage,
                ) > 0,
                usage,
            )
        };
        if changed && libc::WIFSTOPPED(status) {
            happenings.push(Happening::Suspended);
        } else if changed {
            let seconds = |time: libc::timeval| time.tv_sec as f64 + time.tv_usec as f64 * 1e-6;
            self.ended = Some((
                self.clock.now(),
                seconds(usage.ru_utime),
                seconds(usage.ru_stime),
            ));
            happenings.push(Happening::Exited(ExitStatus::from_raw(status)));
        }
        if let Some((sampler, maps)) = &mut self.sampler {
            for (sample, place) in sampler
                .drain()
                .into_iter()
                .filter_map(|record| maps.follow(record))
            {
                self.hits.add(sample, place, PERIOD.as_secs_f64());
            }
            self.hits.have_gaps = sampler.has_gaps;
        }
        DRAIN_INTERVAL
    }

    fn figures(&mut self) -> Figures {
        let now = self
            .ended
            .map_or_else(|| self.clock.now(), |(tick, ..)| tick);
        let seconds_per_tick = self.clock.seconds_per_tick();
        let row = |name: String, calls, ticks: u64| Row {
            id: name.clone(),
            name,
            calls: Some(calls),
            seconds: Some(ticks as f64 * seconds_per_tick),
            source: [("seconds".into(), Source::Native)].into(),
            ..Row::default()
        };
        let readings = self
            .regions
            .ids()
            .map(|id| (id, self.regions.read(id, || now)));
        let (marker_ticks, samples) = self.regions.marker_cost();
        Figures {
            total: Row {
                cpu_seconds: self.ended.map(|(_, user, system)| user + system),
                system_seconds: self.ended.map(|(.., system)| system),
                ..row(super::TOTAL.into(), 1, now.saturating_sub(self.began))
            },
            regions: readings
                .filter(|(_, reading)| reading.calls > 0)
                .map(|(id, reading)| row(self.regions.name(id), reading.calls, reading.ticks))
                .collect(),
            code: Code {
                hits: self.hits.clone(),
                ..Code::default()
            },
            concerns: self.regions.concerns(self.ended.is_some()),
            incomplete: self.regions.was_cut_short(),
            seconds_per_marker: (samples > 0)
                .then(|| marker_ticks as f64 * seconds_per_tick / samples as f64),
            ..Figures::default()
        }
    }
}
