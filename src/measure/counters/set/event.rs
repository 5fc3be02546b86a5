//! One event, written as `perf` writes it.

use std::str::FromStr;

use perf_event::events::Software;

#[derive(Clone, Debug, PartialEq)]
pub enum Event {
    /// `r01c7`, on its section's PMU.
    Raw(u64),
    /// `msr/tsc/`, or `event=0x04,umask=0x03` on its section's PMU.
    Sysfs {
        pmu: Option<String>,
        terms: Vec<Term>,
    },
    /// `page-faults`
    Software(Software),
    /// `mem:0x401136:x`
    Breakpoint(u64),
}

/// A field of the PMU's format with its value, or without one an event that the PMU names.
pub type Term = (String, Option<u64>);

const SOFTWARE: [(&str, Software); 8] = [
    ("cpu-clock", Software::CPU_CLOCK),
    ("task-clock", Software::TASK_CLOCK),
    ("page-faults", Software::PAGE_FAULTS),
    ("minor-faults", Software::PAGE_FAULTS_MIN),
    ("major-faults", Software::PAGE_FAULTS_MAJ),
    ("alignment-faults", Software::ALIGNMENT_FAULTS),
    ("emulation-faults", Software::EMULATION_FAULTS),
    ("dummy", Software::DUMMY),
];

impl FromStr for Event {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let text = text.trim();
        let raw = text
            .strip_prefix('r')
            .and_then(|it| u64::from_str_radix(it, 16).ok());
        if let Some(config) = raw {
            Ok(Self::Raw(config))
        } else if let Some(&(_, event)) = SOFTWARE.iter().find(|(name, _)| *name == text) {
            Ok(Self::Software(event))
        } else if let Some(rest) = text.strip_prefix("mem:") {
            let address = rest.strip_suffix(":x").and_then(number);
            let advice = || format!("\"{text}\" is no breakpoint. Write it as mem:0x401136:x");
            address.map(Self::Breakpoint).ok_or_else(advice)
        } else if let Some((pmu, rest)) = text.strip_suffix('/').and_then(|it| it.split_once('/')) {
            Ok(Self::Sysfs {
                pmu: Some(name(pmu)?),
                terms: terms(rest)?,
            })
        } else if text.contains('=') {
            Ok(Self::Sysfs {
                pmu: None,
                terms: terms(text)?,
            })
        } else {
            Err(format!(
                "\"{text}\" is no event. Write r01c7, event=0xc7,umask=0x01, pmu/name/, \
                 mem:0x401136:x or one of {}",
                SOFTWARE.map(|(name, _)| name).join(", ")
            ))
        }
    }
}

/// Parses `event=0x04,umask=0x03`, as sysfs also writes it.
pub fn terms(text: &str) -> Result<Vec<Term>, String> {
    let term = |term: &str| match term.split_once('=') {
        None => Ok((name(term)?, None)),
        Some((field, value)) => match number(value.trim()) {
            None => Err(format!("\"{value}\" is no number. Write it as 199 or 0xc7")),
            value => Ok((name(field)?, value)),
        },
    };
    text.split(',').map(term).collect()
}

/// Checks a name that becomes part of a path in sysfs.
pub fn name(text: &str) -> Result<String, String> {
    let text = text.trim();
    let is_name = text.starts_with(|c: char| c.is_ascii_alphabetic())
        && text
            .chars()
            .all(|c| c.is_ascii_alphanumeric() || "_-.".contains(c));
    match is_name {
        true => Ok(text.into()),
        false => Err(format!(
            "\"{text}\" is no name. Use a letter, then letters, digits, _, - and ."
        )),
    }
}

fn number(text: &str) -> Option<u64> {
    match text.strip_prefix("0x").or_else(|| text.strip_prefix("0X")) {
        Some(digits) => u64::from_str_radix(digits, 16).ok(),
        None => text.parse().ok(),
    }
}
