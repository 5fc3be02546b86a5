//! The kernel's PMUs as sysfs describes them, and events in the kernel's terms.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::{fmt, fs};

use perf_event::events::Software;
use rprof_probes::cpulist;

use super::set::Event;
use super::set::event::{Term, terms};
use crate::measure::reading::Turn;

/// The PMU of a CPU whose cores are all alike.
const USUAL_CORE_PMU: &str = "cpu";
const TURN_FILE: &str = "perf_event_mux_interval_ms";

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Code {
    Pmu { kind: u32, config: [u64; 3] },
    Software(Software),
    Breakpoint(u64),
}

impl fmt::Display for Code {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Pmu {
                kind,
                config: [a, b, c],
            } => write!(f, "{kind}:{a:#x}:{b:#x}:{c:#x}"),
            Self::Software(event) => write!(f, "software:{}", *event as u64),
            Self::Breakpoint(address) => write!(f, "mem:{address:#x}"),
        }
    }
}

/// The text of each file of each PMU.
pub type PmuFiles = BTreeMap<String, BTreeMap<String, String>>;

pub enum Pmus {
    Directory(PathBuf),
    Recorded(PmuFiles),
}

fn names_in(directory: &Path) -> Vec<String> {
    let entries = fs::read_dir(directory).into_iter().flatten().flatten();
    let names = entries.filter_map(|entry| entry.file_name().into_string().ok());
    names.collect()
}

impl Pmus {
    pub fn of_this_machine() -> Self {
        Self::at("/sys/bus/event_source/devices")
    }

    pub fn at(directory: impl AsRef<Path>) -> Self {
        Self::Directory(directory.as_ref().into())
    }

    pub fn has(&self, pmu: &str) -> bool {
        match self {
            Self::Directory(directory) => directory.join(pmu).exists(),
            Self::Recorded(files) => files.contains_key(pmu),
        }
    }

    fn names(&self) -> Vec<String> {
        match self {
            Self::Directory(directory) => names_in(directory),
            Self::Recorded(files) => files.keys().cloned().collect(),
        }
    }

    /// All that rprof may read of the wanted PMUs.
    pub fn files(&self, is_wanted: impl Fn(&str) -> bool) -> PmuFiles {
        let files = |pmu: &str| match self {
            Self::Recorded(files) => files[pmu].clone(),
            Self::Directory(directory) => {
                let listed = ["format", "events"].into_iter().flat_map(|part| {
                    let names = names_in(&directory.join(pmu).join(part)).into_iter();
                    names.map(move |name| format!("{part}/{name}"))
                });
                let all = listed.chain(["type", "cpumask", "cpus", TURN_FILE].map(String::from));
                all.filter_map(|file| self.text(pmu, &file).map(|text| (file, text)))
                    .collect()
            }
        };
        let names = self.names().into_iter().filter(|name| is_wanted(name));
        names.map(|name| (name.clone(), files(&name))).collect()
    }

    /// `None` is the PMU of the cores.
    pub fn turn(&self, pmu: Option<&str>) -> Turn {
        let text = self.text(pmu.unwrap_or(USUAL_CORE_PMU), TURN_FILE);
        match text.and_then(|it| it.parse::<u32>().ok()) {
            Some(milliseconds @ 1..) => Turn(f64::from(milliseconds) * 1e6),
            _ => Turn::default(),
        }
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
        let mut units: Vec<_> = self.names().into_iter().filter(is_unit).collect();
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
        let text = match self {
            Self::Directory(directory) => {
                fs::read_to_string(directory.join(pmu).join(file)).ok()?
            }
            Self::Recorded(files) => files.get(pmu)?.get(file)?.clone(),
        };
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
