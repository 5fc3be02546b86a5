//! Reads an event set from TOML, and says on which line a fault is.

use std::collections::BTreeMap;
use std::num::NonZeroU64;
use std::ops::Range;
use std::str::FromStr;

use serde::Deserialize;
use toml::Spanned;

use super::built_in::PARTS;
use super::{Event, EventSet, Formula, Merge, Quantity, Section, event};
use crate::profile::Level;

type Text = Spanned<String>;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct SetFile {
    name: String,
    #[serde(default)]
    cpus: Vec<Text>,
    tested_on: Option<String>,
    #[serde(default)]
    sources: Vec<String>,
    #[serde(default, rename = "caveats")]
    warnings: Vec<String>,
    core: Vec<SectionFile>,
    #[serde(default)]
    uncore: Vec<SectionFile>,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct SectionFile {
    pmu: Option<Text>,
    include: Vec<Text>,
    estimated: Vec<Text>,
    #[serde(rename = "caveats")]
    warnings: Vec<String>,
    flops_per_sample: Option<NonZeroU64>,
    libpfm: Option<String>,
    libpfm_differs: BTreeMap<String, String>,
    events: BTreeMap<Text, Text>,
    formulas: BTreeMap<Text, Text>,
    merges: Vec<MergeFile>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct MergeFile {
    replaces: Vec<Text>,
    formula: Text,
    #[serde(default)]
    error: f64,
}

/// A message, and the bytes that it is about.
struct Fault(Range<usize>, String);

impl From<toml::de::Error> for Fault {
    fn from(error: toml::de::Error) -> Self {
        Self(
            error.span().unwrap_or_default(),
            error.message().trim().into(),
        )
    }
}

#[derive(Debug, thiserror::Error)]
#[error("line {line}: {message}")]
pub struct SetError {
    pub line: usize,
    pub message: String,
}

impl FromStr for EventSet {
    type Err = SetError;

    fn from_str(text: &str) -> Result<Self, SetError> {
        read_set(text).map_err(|Fault(span, message)| SetError {
            line: 1 + text
                .bytes()
                .take(span.start)
                .filter(|&it| it == b'\n')
                .count(),
            message,
        })
    }
}

fn parse<T: FromStr<Err = String>>(text: &Text) -> Result<T, Fault> {
    text.get_ref()
        .parse()
        .map_err(|why| Fault(text.span(), why))
}

fn read_set(text: &str) -> Result<EventSet, Fault> {
    let file: SetFile = toml::from_str(text)?;
    let sections = |files: &[SectionFile], is_uncore| {
        let read = |file| {
            let mut section = Section::default();
            add_to(&mut section, file, is_uncore).map(|()| section)
        };
        files.iter().map(read).collect::<Result<Vec<_>, _>>()
    };
    let cores = sections(&file.core, false)?;
    // Counts are added over the sections, which is right only for different kinds of core.
    for (index, (core, source)) in cores.iter().zip(&file.core).enumerate() {
        if cores.len() > 1
            && (core.pmu.is_none() || cores[..index].iter().any(|it| it.pmu == core.pmu))
        {
            let place = source.pmu.as_ref().or(source.events.keys().next());
            let why = "each of several [[core]] sections needs a pmu of its own";
            return Err(Fault(place.map(Text::span).unwrap_or_default(), why.into()));
        }
    }
    Ok(EventSet {
        cpus: file.cpus.iter().map(parse).collect::<Result<_, _>>()?,
        uncores: sections(&file.uncore, true)?,
        cores,
        text: text.into(),
        name: file.name,
        tested_on: file.tested_on,
        sources: file.sources,
        warnings: file.warnings,
    })
}

fn add_to(section: &mut Section, file: &SectionFile, is_uncore: bool) -> Result<(), Fault> {
    for name in &file.include {
        let part = find_part(name)?;
        add_to(section, &part, is_uncore).map_err(|Fault(_, why)| Fault(name.span(), why))?;
    }
    if let Some(pmu) = &file.pmu {
        section.pmu = Some(event::name(pmu.get_ref()).map_err(|why| Fault(pmu.span(), why))?);
    }
    section.flops_per_sample = file.flops_per_sample.or(section.flops_per_sample);
    section.libpfm = file.libpfm.clone().or(section.libpfm.take());
    section.libpfm_differs.extend(file.libpfm_differs.clone());
    section.warnings.extend(file.warnings.iter().cloned());
    for (name, text) in &file.events {
        let event = parse(text)?;
        let has_pmu = match &event {
            Event::Sysfs { pmu, .. } => pmu.is_some() || section.pmu.is_some(),
            Event::Raw(_) => section.pmu.is_some(),
            Event::Software(_) | Event::Breakpoint(_) => false,
        };
        if is_uncore && !has_pmu {
            let why =
                "an uncore event needs a PMU. Write pmu/name/, or a code with the section's pmu";
            return Err(Fault(text.span(), why.into()));
        }
        let name = event::name(name.get_ref()).map_err(|why| Fault(name.span(), why))?;
        section.events.insert(name, event);
    }
    for (quantity, formula) in &file.formulas {
        add_formula(section, parse(quantity)?, parse(formula)?, is_uncore)
            .map_err(|why| Fault(formula.span(), why))?;
    }
    for merge in &file.merges {
        let replaces = merge.replaces.iter().map(parse).collect::<Result<_, _>>()?;
        add_merge(section, replaces, parse(&merge.formula)?, merge.error)
            .map_err(|why| Fault(merge.formula.span(), why))?;
    }
    for level in &file.estimated {
        match parse(level)? {
            Quantity::Bytes(level) => section.estimated.push(level),
            _ => return Err(Fault(level.span(), "only traffic can be estimated".into())),
        }
    }
    Ok(())
}

fn add_formula(
    section: &mut Section,
    quantity: Quantity,
    formula: Formula,
    is_uncore: bool,
) -> Result<(), String> {
    check_events(section, &formula)?;
    if is_uncore && quantity != Quantity::Bytes(Level::Dram) {
        Err(format!("an uncore gives DRAM alone, not {quantity}"))
    } else if let Some(other) = section.formulas.keys().find(|it| it.overlaps(quantity)) {
        Err(format!(
            "{quantity} would count again what {other} counts. Keep one"
        ))
    } else {
        section.formulas.insert(quantity, formula);
        Ok(())
    }
}

fn add_merge(
    section: &mut Section,
    replaces: Vec<Quantity>,
    formula: Formula,
    error: f64,
) -> Result<(), String> {
    check_events(section, &formula)?;
    let is_free = |it: &Quantity| {
        let is_taken = section.merges.iter().any(|by| by.replaces.contains(it));
        it.is_flops() && section.formulas.contains_key(it) && !is_taken
    };
    if replaces.is_empty() || !replaces.iter().all(is_free) {
        Err("a merge must replace FLOPs that have a formula, and no other merge".into())
    } else if !(0.0..=1.0).contains(&error) {
        Err(format!("a merge's error is from 0 to 1, not {error}"))
    } else {
        section.merges.push(Merge {
            replaces,
            formula,
            error,
        });
        Ok(())
    }
}

fn check_events(section: &Section, formula: &Formula) -> Result<(), String> {
    let mut events = formula.0.iter().map(|(_, event)| event);
    match events.find(|event| !section.events.contains_key(*event)) {
        Some(event) => Err(format!("\"{event}\" is not among this section's events")),
        None => Ok(()),
    }
}

fn find_part(name: &Text) -> Result<SectionFile, Fault> {
    match PARTS.iter().find(|(known, _)| known == name.get_ref()) {
        Some((_, text)) => Ok(toml::from_str(text)?),
        None => {
            let known: Vec<_> = PARTS.iter().map(|(name, _)| *name).collect();
            let why = format!(
                "there is no part \"{}\". There are {}",
                name.get_ref(),
                known.join(", ")
            );
            Err(Fault(name.span(), why))
        }
    }
}
