//! Shows a study. Each kind makes [`Part`]s, which become text or a picture.

mod facts;
mod page;
mod part;
mod path;
mod scale;
mod scaling_notes;
mod sweep;
mod table;
mod tune;

use std::collections::HashSet;

pub use facts::progress;
use part::Part;
use path::path;

use super::{Kind, Study};
use crate::profile::Profile;
use crate::report::blocks::{Block, text};
use crate::report::cells::Cells;
#[cfg(target_arch = "x86_64")]
pub(crate) use crate::report::heading::exit_status;
use crate::report::note::Note;
#[cfg(target_arch = "x86_64")]
pub(crate) use crate::report::number::seconds;
use crate::report::plot::{Curves, Series};
use crate::report::style::BOLD;
use crate::report::text::fit;
use crate::report::{Chart, Selection, Style, View, heading, note, notes, number};

const MOST_REGIONS: usize = 8;
const MOST_FAILURES: usize = 5;
/// As many as there are colours for.
const MOST_PLOTTED: usize = 4;

pub struct Report<'a> {
    study: &'a Study,
    parts: Vec<Part<'a>>,
    left_out: usize,
    view: View,
    profile: Profile,
}

impl<'a> Report<'a> {
    pub fn new(study: &'a Study, selection: &Selection) -> Self {
        let mut tracks = study.tracks();
        tracks.retain(|track| selection.admits(&track.steps[0].1.row));
        let most = (selection.top.filter(|_| study.kind != Kind::Tune)).unwrap_or(MOST_REGIONS);
        // The whole program, which is last, always stays.
        let last = tracks.len().saturating_sub(1);
        let left_out = tracks.drain(most.min(last)..last).count();
        let parts = tracks.iter().map(|track| match study.kind {
            Kind::Tune => tune::part(track, study, selection.top),
            Kind::Scale => scale::part(track, study),
            Kind::Sweep => sweep::part(track, study),
        });
        let (mut parts, mut said): (Vec<_>, _) = (parts.collect(), HashSet::new());
        for part in &mut parts {
            part.notes
                .retain(|note| !note.is_alert || said.insert(note.text.clone()));
        }
        Self {
            study,
            parts,
            left_out,
            // At one level's intensity, a growing problem falls from roof to roof.
            view: selection.view.unwrap_or(match study.kind {
                Kind::Sweep => View::CacheAware,
                _ => View::Bound,
            }),
            profile: facts::as_profile(study),
        }
    }

    pub fn terminal(&self, style: &Style) -> String {
        let title = fit(&self.title(), style.columns(), style);
        let facts = facts::heading(self.study, &self.profile, style);
        let mut blocks = vec![style.paint(BOLD, &title) + "\n" + &paragraphs(&facts, style)];
        let cells = Cells::new(style);
        for part in &self.parts {
            let table = text(
                [Block::Table(table::table(part, self.study, &cells))],
                style,
            );
            blocks.push(table + &paragraphs(part.omitted.iter().chain(&part.notes), style));
        }
        let key = cells.key().map(|key| Note::plain("key:", key));
        let footnotes = [self.left_out(), self.sources(style), key];
        blocks.push(paragraphs(footnotes.iter().flatten(), style));

        blocks.extend(self.curves(1).map(|curves| curves.terminal(style)));
        blocks.push(self.chart().terminal(style));

        blocks.push(
            text(facts::failures(self.study, MOST_FAILURES, style), style)
                + &note::paragraphs(self.above_roofs(style), style)
                + &note::paragraphs(notes::warnings(&self.profile, MOST_REGIONS, style), style),
        );
        blocks.retain(|block| !block.is_empty());
        blocks.join("\n")
    }

    pub fn svg(&self) -> String {
        self.picture().svg()
    }

    pub fn png(&self) -> anyhow::Result<Vec<u8>> {
        self.picture().png()
    }

    /// With a row for each region at each point, for the formats that know only profiles.
    pub fn into_profile(self) -> Profile {
        self.profile
    }

    fn left_out(&self) -> Option<Note> {
        let regions = number::counted(self.left_out as u64, "shorter region");
        let text = regions + "; choose with `rprof report --top` or `--filter`.";
        (self.left_out > 0).then(|| Note::plain("not shown:", text))
    }

    fn title(&self) -> String {
        let kind = self.study.kind.name();
        format!("rprof {kind}: {}", heading::command(&self.profile))
    }

    fn sources(&self, style: &Style) -> Option<Note> {
        notes::sources_of(&self.profile.regions.iter().collect::<Vec<_>>(), style)
    }

    /// The whole program's dot would hide its regions.
    fn plotted(&self, most: usize) -> &[Part<'a>] {
        let parts = match &self.parts[..] {
            [regions @ .., last] if last.region == "total" && !regions.is_empty() => regions,
            all => all,
        };
        &parts[..most.min(parts.len())]
    }

    fn above_roofs(&self, style: &Style) -> Vec<Note> {
        notes::rows_above_roofs(&Vec::from_iter(&self.profile.regions), &self.profile, style)
    }

    fn curves(&self, most_parts: usize) -> Option<Curves> {
        let axes = match self.study.kind {
            Kind::Tune => return None,
            Kind::Scale => scale::axes(self.study),
            Kind::Sweep => sweep::axes(self.study),
        };
        let parts = self.plotted(most_parts).iter().enumerate();
        axes.with(parts.flat_map(|(colour, part)| {
            (part.series.iter().cloned()).map(move |series| Series { colour, ..series })
        }))
    }

    fn chart(&self) -> Chart<'_> {
        let parts = self.plotted(MOST_PLOTTED);
        let mut chart = Chart::new(&self.study.machine, []);
        for part in parts
            .iter()
            .filter(|part| part.path.iter().any(|row| row.flops.value().is_some()))
        {
            let first = chart.rows.len();
            chart.rows.extend(&part.path);
            chart.paths.push((first..chart.rows.len()).collect());
        }
        chart.view = self.view;
        chart
    }

    /// It may be seen without the tables, so the findings and their sources go with it.
    fn picture(&self) -> Chart<'_> {
        let style = &Style::DOCUMENT;
        let sentence = |note: &Note| format!("{} {}", note.lead, note.text);
        let mut chart = self.chart();
        chart.curves = self.curves(MOST_PLOTTED);
        chart.title = self.title();
        if chart.rows.is_empty() && chart.curves.is_none() {
            let why = "not plotted: no FLOPs were counted. A roofline needs them, and \
                       --time-only leaves them out.";
            chart.notes.push(why.into());
        }
        for part in self.plotted(MOST_PLOTTED) {
            let region = fit(part.region, 32, style);
            let named = |note| format!("{region}, {}", sentence(note));
            chart.notes.extend(part.notes.iter().map(named));
        }
        let facts = facts::heading(self.study, &self.profile, style);
        let sources = self.sources(style);
        let above_roofs = self.above_roofs(style);
        let notes = facts.iter().chain(&sources).chain(&above_roofs);
        chart.notes.extend(notes.map(sentence));
        let warnings = self.study.warnings.iter();
        chart
            .notes
            .extend(warnings.map(|it| format!("warning: {}", it.message)));
        chart
    }
}

fn paragraphs<'a>(notes: impl IntoIterator<Item = &'a Note>, style: &Style) -> String {
    notes
        .into_iter()
        .map(|note| note.paragraph(style))
        .collect()
}
