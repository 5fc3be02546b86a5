//! Puts the parts of the full terminal report together.

use super::blocks::text;
use super::cells::Cells;
use super::explain::explain;
use super::findings::findings;
use super::heading::heading;
use super::selection::{Kind, Section};
use super::style::{BOLD, PLAIN};
use super::text::{fit, paragraph, spaced};
use super::{Chart, Selection, Style, note, notes, number, tables};
use crate::profile::Profile;

const MOST_RANK_LINES: usize = 48;

/// The report, with the rows that are shown by default.
pub fn terminal(profile: &Profile, style: &Style) -> String {
    terminal_with(profile, &Selection::default(), style)
}

pub fn terminal_with(profile: &Profile, selection: &Selection, style: &Style) -> String {
    if let Some(name) = &selection.explain {
        return explain(profile, name, style).unwrap_or_else(|missing| missing + "\n");
    }
    let sections = selection.sections(profile);
    let cells = Cells::new(style);

    let mut blocks = vec![heading(profile, style)];
    for section in &sections {
        let mut block = String::new();
        if !section.rows.is_empty() {
            block += &tables::roofline(section, &cells);
        }
        if let Some(omissions) = omissions(section, selection, style) {
            block += &paragraph((PLAIN, ""), &omissions, style);
        }
        if section.kind == Kind::Region {
            blocks.push(block);
            block = tables::traffic(section, &cells);
        }
        let sources = notes::sources_of(&section.bare_rows(), style);
        blocks.push(block + &note::paragraphs(sources, style));
        if section.kind == Kind::Region {
            blocks.extend(rank_tables(&sections, &cells));
        }
    }
    if let Some((key, last)) = cells
        .key()
        .zip(blocks.iter_mut().rfind(|block| !block.is_empty()))
    {
        *last += &paragraph((BOLD, "key:"), &key, style);
    }

    blocks.push(text(super::kernel::declarations(profile, style), style));
    blocks.push(Chart::beside(profile, selection, &sections).terminal(style));

    blocks.push(findings(profile, &sections, style));

    let shown: Vec<_> = sections.iter().flat_map(|section| &section.rows).collect();
    blocks.push(note::paragraphs(
        notes::all(&shown, profile, selection, style),
        style,
    ));
    blocks.push(text(super::spmv::formats(profile, style), style));
    spaced(blocks)
}

/// Accounts for every row that the table leaves out.
pub(super) fn omissions(section: &Section, selection: &Selection, style: &Style) -> Option<String> {
    let noun = section.kind.noun();
    let mut sentences = Vec::new();
    if let Some(filter) = selection.filter.as_ref().filter(|_| section.present > 0) {
        sentences.push(format!(
            "\"{}\" matches {} of {}.",
            fit(filter, 32, style),
            section.matching,
            number::counted(section.present as u64, noun)
        ));
    }
    if section.left_out > 0 {
        sentences.push(format!(
            "{} not shown; `rprof report --full --top {}` lists all.",
            number::counted(section.left_out as u64, &format!("shorter {noun}")),
            section.matching
        ));
    }
    (!sentences.is_empty()).then(|| sentences.join(" "))
}

/// The tables that only some profiles have, for a document to show as they are.
pub(super) fn special_tables(profile: &Profile, sections: &[Section; 3], cells: &Cells) -> String {
    let (mut blocks, style) = (rank_tables(sections, cells), cells.style);
    blocks.push(text(super::kernel::declarations(profile, style), style));
    blocks.push(text(super::spmv::formats(profile, style), style));
    spaced(blocks)
}

fn rank_tables([regions, functions, _]: &[Section; 3], cells: &Cells) -> Vec<String> {
    let tables = super::ranks::tables(regions, functions, MOST_RANK_LINES, cells);
    tables
        .into_iter()
        .map(|table| text([table], cells.style))
        .collect()
}
