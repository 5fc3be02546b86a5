//! A row's instructions, with their counts and lines, and what limits each loop.

use super::style::{BOLD, DIM, PLAIN};
use super::text::{fit, paragraph, spaced};
use super::{Style, number};
use crate::model::{Analyser, Cycles};
use crate::profile::detail::{Instruction, Part};
use crate::profile::{Profile, Row};
use crate::words::file_name;

/// A part with less of the row's time is left out.
const LEAST_SHARE: f64 = 0.05;
/// A branch that is mispredicted less often is not marked.
const NOTABLE_MISSES: f64 = 0.01;

/// Fails with a sentence if no row is called `wanted`.
pub fn assembly(profile: &Profile, wanted: &str, style: &Style) -> Result<String, String> {
    let row = &*super::lookup::find(profile, wanted)?;
    let (parts, analyser) = (parts(row), Analyser::new(profile));
    let seconds = |part: &Part| part.cpu_seconds.unwrap_or(0.0);
    let least = LEAST_SHARE * parts.iter().map(seconds).sum::<f64>();
    let listed = parts
        .iter()
        .filter(|it| seconds(it) >= least)
        .filter_map(|part| {
            let listed = with_listing(part, profile)?;
            Some(listing(listed, analyser.cycles(part, row), style))
        });
    let listed = Vec::from_iter(listed);
    Ok(match listed.is_empty() {
        true => paragraph(
            (BOLD, "note:"),
            "The profile has no instructions for it. Instrumented runs keep those of hot code.",
            style,
        ),
        false => spaced(listed),
    })
}

fn parts(row: &Row) -> &[Part] {
    row.detail.as_ref().map_or(&[], |it| &it.parts)
}

/// The same code in its function's row, where the counts are of the whole run.
pub(super) fn with_listing<'a>(part: &Part, profile: &'a Profile) -> Option<&'a Part> {
    let mut all = profile.functions.iter().flat_map(parts);
    all.find(|it| !it.listing.is_empty() && (it.offset, &it.module) == (part.offset, &part.module))
}

fn listing(part: &Part, cycles: Option<Cycles>, style: &Style) -> String {
    let title = match part.file.as_deref().zip(part.line) {
        Some((file, line)) => format!("{}:{line}", file_name(file)),
        None => part.name.clone(),
    };
    let about = cycles
        .as_ref()
        .map_or("Not an innermost loop.".into(), in_words);
    let mut text = paragraph(
        (BOLD, &format!("{}:", fit(&title, 60, style))),
        &about,
        style,
    );
    let heading = format!(
        "{:>9} {:>7} {:>5}    instruction",
        "address", "count", "line"
    );
    text += &(style.paint(BOLD, &heading) + "\n");
    for instruction in &part.listing {
        text += &line(instruction, is_link(instruction, cycles.as_ref()), style);
    }
    text
}

pub(super) fn in_words(cycles: &Cycles) -> String {
    let each = |(name, cycles): &(&str, f64)| format!("{name} {}", number::rough(*cycles));
    let resources = Vec::from_iter(cycles.by_resource.iter().map(each)).join(", ");
    let chain = match cycles.is_chain_carried {
        true => "from one iteration to the next",
        false => "within an iteration",
    };
    let together = number::rough(cycles.together);
    format!("{together} cycles an iteration by the model ({resources}). * marks the chain {chain}.")
}

pub(super) fn is_link(instruction: &Instruction, cycles: Option<&Cycles>) -> bool {
    cycles.is_some_and(|it| match it.is_chain_carried {
        true => instruction.in_carried,
        false => instruction.in_inner,
    })
}

/// With the share of its executions that were mispredicted, if that is notable.
fn annotated(instruction: &Instruction) -> String {
    let missed = instruction.mispredictions as f64 / instruction.executions.max(1) as f64;
    match missed >= NOTABLE_MISSES {
        true => format!(
            "{}  ; {} mispredicted",
            instruction.text,
            number::percent(missed.min(1.0))
        ),
        false => instruction.text.clone(),
    }
}

pub(super) fn line(instruction: &Instruction, is_link: bool, style: &Style) -> String {
    let Instruction { address, line, .. } = instruction;
    let count = number::count(instruction.executions as f64);
    let line = line.map_or(String::new(), |it| it.to_string());
    let text = annotated(instruction);
    let text = fit(&text, style.columns().saturating_sub(27).max(20), style);
    let (ink, mark) = if is_link { (BOLD, '*') } else { (PLAIN, ' ') };
    format!(
        "{}  {}\n",
        style.paint(DIM, &format!("{address:>9x} {count:>7} {line:>5}")),
        style.paint(ink, &format!("{mark} {text}"))
    )
}
