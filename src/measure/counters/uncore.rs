//! The memory controllers' counters, which see all the traffic of their sockets.

use std::path::Path;
use std::time::{Duration, Instant};
use std::{io, thread};

use rprof_probes::topology::Topology;

use super::perf::{Group, Subject};
use super::pmu::{Code, Pmus};
use super::set::{Event, EventSet, Quantity, Section};
use crate::measure::reading::{Estimate, Reading, Turn, add_changes};
use crate::profile::Level;

/// Enough for a few turns of each event, where they must share counters.
const IDLE_TURNS: f64 = 12.5;
const LEAST_IDLE_TIME: Duration = Duration::from_millis(50);

#[derive(Clone, Debug)]
pub struct Uncore {
    /// The family of PMUs, such as `uncore_imc`.
    pub name: String,
    pub counters: Vec<UncoreCounter>,
    pub turn: Turn,
    pub warnings: Vec<String>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct UncoreCounter {
    pub code: Code,
    pub cpu: u32,
    pub bytes_per_count: u32,
}

impl Uncore {
    /// The first of the set's alternatives whose PMUs exist.
    pub fn find(set: &EventSet, pmus: &Pmus) -> Result<Self, String> {
        let mut reasons = Vec::new();
        for section in &set.uncores {
            match Self::of_section(section, pmus) {
                Ok(uncore) => return Ok(uncore),
                Err(why) => reasons.push(why),
            }
        }
        let no_events = || "the event set has no events for them".into();
        Err(reasons.into_iter().next().unwrap_or_else(no_events))
    }

    fn of_section(section: &Section, pmus: &Pmus) -> Result<Self, String> {
        let formula = section.formulas.get(&Quantity::Bytes(Level::Dram));
        let (mut name, mut counters) = (String::new(), Vec::new());
        for (weight, event) in &formula.ok_or("the event set has no formula for them")?.0 {
            let event = &section.events[event];
            name = match event {
                Event::Sysfs { pmu: Some(own), .. } => own.clone(),
                _ => section.pmu.clone().unwrap_or_default(),
            };
            let units = pmus.units(&name);
            if units.is_empty() {
                return Err(format!("this machine has no PMU named {name}"));
            }
            for unit in units {
                let code = pmus.encode_on(event, &unit)?;
                // The kernel sends any CPU outside the mask to the same unit, to be counted twice.
                let cpus = pmus.cpus(&unit).unwrap_or_else(online_cpus);
                counters.extend(cpus.into_iter().map(|cpu| UncoreCounter {
                    code,
                    cpu,
                    bytes_per_count: *weight,
                }));
            }
        }
        Ok(Self {
            turn: pmus.turn(pmus.units(&name).first().map(String::as_str)),
            name,
            counters,
            warnings: section.warnings.clone(),
        })
    }

    /// Each is a group of its own, since some units have fewer counters than channels.
    pub fn open(&self) -> io::Result<Vec<Group>> {
        let open = |it: &UncoreCounter| Group::open(&[it.code], Subject::Cpu(it.cpu));
        self.counters.iter().map(open).collect()
    }

    /// `None` unless every channel was counted, since channels are not loaded evenly.
    pub fn bytes(&self, readings: &[Reading]) -> Option<Estimate> {
        let channels = self.counters.iter().enumerate();
        channels
            .map(|(index, it)| {
                readings
                    .get(index)?
                    .estimate(0, it.bytes_per_count, self.turn)
            })
            .sum::<Option<Estimate>>()
            .filter(|bytes| !bytes.is_unsure_zero())
    }

    /// Bytes a second while rprof sleeps.
    pub fn idle_rate(&self) -> Option<f64> {
        let groups = self.open().ok()?;
        let (began, earlier) = (Instant::now(), read_all(&groups).ok()?);
        thread::sleep(LEAST_IDLE_TIME.max(self.turn.times(IDLE_TURNS)));
        let (seconds, later) = (began.elapsed().as_secs_f64(), read_all(&groups).ok()?);
        let mut change = Vec::new();
        add_changes(&mut change, &earlier, &later);
        Some(self.bytes(&change)?.value as f64 / seconds)
    }
}

pub fn read_all(groups: &[Group]) -> io::Result<Vec<Reading>> {
    groups.iter().map(Group::read).collect()
}

fn online_cpus() -> Vec<u32> {
    Topology::read(Path::new("/"))
        .cpus
        .iter()
        .map(|cpu| cpu.id)
        .collect()
}
