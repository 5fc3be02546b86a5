//! The kernel's PMUs as sysfs describes them, and events in the kernel's terms.

use std::fs;
use std::path::{Path, PathBuf};

use perf_event::events::Software;
use rprof_probes::cpulist;

use super::set::Event;
use super::set::event::{Term, terms};

/// The PMU of a CPU whose cores are all alike.
const USUAL_CORE_PMU: &str = "cpu";

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Code {
    Pmu { kind: u32, config: [u64; 3] },
    Software(Software),
    Breakpoint(u64),
}

pub struct Pmus {
    directory: PathBuf,
}

impl Pmus {
    pub fn of_this_machine() -> Self {
        Self::at("/sys/bus/event_source/devices")
    }

    pub fn at(directory: impl AsRef<Path>) -> Self {
        Self {
            directory: directory.as_ref().into(),
        }
    }

    pub fn has(&self, pmu: &str) -> bool {
        self.directory.join(pmu).exists()
    }

    pub fn of_cores(&self) -> Vec<&'static str> {
        let names = [USUAL_CORE_PMU, "cpu_core", "cpu_atom", "cpu_lowpower"];
        names.into_iter().filter(|name| self.has(name)).collect()
    }

    /// `family` itself or `family_0`, `family_1` and so on, but not `family_free_running_0`.
    pub fn units(&self, family: &str) -> Vec<String> {
        let is_unit = |name: &String| match name.strip_prefix(family) {
            Some("") => true,
            rest => rest
                .and_then(|it| it.strip_prefix('_')?.parse::<u32>().ok())
                .is_some(),
        };
        let entries = fs::read_dir(&self.directory)
            .into_iter()
            .flatten()
            .flatten();
        let names = entries.filter_map(|entry| entry.file_name().into_string().ok());
        let mut units: Vec<_> = names.filter(is_unit).collect();
        units.sort();
        units
    }

    /// The CPUs of a kind of core, or one for each instance of an uncore unit.
    pub fn cpus(&self, pmu: &str) -> Option<Vec<u32>> {
        cpulist::parse(
            &self
                .text(pmu, "cpumask")
                .or_else(|| self.text(pmu, "cpus"))?,
        )
    }

    /// `pmu` is for an event that names none.
    pub fn encode(&self, event: &Event, pmu: Option<&str>) -> Result<Code, String> {
        let pmu = match event {
            Event::Sysfs { pmu: Some(own), .. } => own,
            _ => pmu.unwrap_or(USUAL_CORE_PMU),
        };
        self.encode_on(event, pmu)
    }

    pub fn encode_on(&self, event: &Event, pmu: &str) -> Result<Code, String> {
        let kind = || {
            let kind = self.text(pmu, "type").and_then(|it| it.parse().ok());
            kind.ok_or_else(|| format!("this machine has no PMU named {pmu}"))
        };
        Ok(match event {
            Event::Software(event) => Code::Software(*event),
            Event::Breakpoint(address) => Code::Breakpoint(*address),
            Event::Raw(config) => Code::Pmu {
                kind: kind()?,
                config: [*config, 0, 0],
            },
            Event::Sysfs { terms, .. } => Code::Pmu {
                kind: kind()?,
                config: self.config(pmu, terms)?,
            },
        })
    }

    fn config(&self, pmu: &str, given: &[Term]) -> Result<[u64; 3], String> {
        let mut config = [0; 3];
        for term in given {
            let alias = self
                .text(pmu, &format!("events/{}", term.0))
                .filter(|_| term.1.is_none());
            for (field, value) in alias.map_or_else(|| Ok(vec![term.clone()]), |it| terms(&it))? {
                let format = self.text(pmu, &format!("format/{field}"));
                let format =
                    format.or_else(|| field.starts_with("config").then(|| format!("{field}:0-63")));
                let format =
                    format.ok_or_else(|| format!("the PMU {pmu} has no event or field {field}"))?;
                let value = value.unwrap_or(1);
                deposit(&mut config, &format, value).ok_or_else(|| {
                    format!("{value:#x} does not fit {pmu}'s field {field}, which is {format}")
                })?;
            }
        }
        Ok(config)
    }

    fn text(&self, pmu: &str, file: &str) -> Option<String> {
        let text = fs::read_to_string(self.directory.join(pmu).join(file)).ok()?;
        Some(text.trim().into())
    }
}

/// Puts `value`, from its low bits up, in the bits that a format such as `config:0-7,32-35` names.
fn deposit(config: &mut [u64; 3], format: &str, mut value: u64) -> Option<()> {
    let (word, bits) = format.split_once(':')?;
    let word = &mut config[["config", "config1", "config2"]
        .iter()
        .position(|it| *it == word)?];
    for bit in cpulist::parse(bits)? {
        let mask = 1u64.checked_shl(bit)?;
        *word = if value & 1 == 1 {
            *word | mask
        } else {
            *word & !mask
        };
        value >>= 1;
    }
    (value == 0).then_some(())
}
