//! The candidates of a search, and how sure its winner is.

use super::part::Part;
use super::path;
use super::table::column;
use crate::report::note::Note;
use crate::report::number;
use crate::tools::study::findings::{Candidate, Ranking};
use crate::tools::study::{Study, Track};

const MOST_CANDIDATES: usize = 10;
const MOST_TIES: usize = 4;

pub fn part<'a>(track: &Track<'a>, study: &'a Study, top: Option<usize>) -> Part<'a> {
    let ranking = Ranking::of(study);
    let (Some(best), records) = (ranking.best(), ranking.records()) else {
        return Part::default();
    };
    let line = |candidate: &Candidate, label| {
        let timed = study.points[candidate.point].timed(study.region.as_deref());
        Some((label, timed?))
    };
    let shown = &ranking.candidates[..top.unwrap_or(MOST_CANDIDATES).min(ranking.candidates.len())];
    let lines: Vec<_> = (shown.iter())
        .filter_map(|it| line(it, difference(it, best, "best", study)))
        .collect();
    let mut counted = records.clone();
    counted.retain(|record| record.summary.gflops.is_some());
    let steps = counted.iter().enumerate().filter_map(|(index, record)| {
        let before = index.checked_sub(1).map_or(records[0], |it| counted[it]);
        line(record, difference(record, before, "first", study))
    });
    let steps: Vec<_> = steps.collect();
    let versus = |it: &Candidate| match (it.point == best.point, it.clearly_slower) {
        (true, _) => "best".into(),
        (false, true) => format!("{}x", number::plain(it.slowdown)),
        (false, false) => format!("tie {}x", number::plain(it.slowdown)),
    };
    let all = ranking.candidates.len();
    let omitted = (all > shown.len()).then(|| {
        let slower = all - shown.len();
        let text = format!("{slower} slower; `rprof report --top {all}` lists all.");
        Note::plain("not shown:", text)
    });
    Part {
        region: track.name,
        columns: vec![
            column("runs", lines.iter().map(|it| it.1.runs.len().to_string())),
            column("vs best", shown.iter().map(versus)),
        ],
        path: path(&steps, study, |_| true),
        steps: steps.iter().map(|step| step.1).collect(),
        headline: Some(headline(&ranking, best, records[0], study)),
        lines,
        omitted,
        notes: verdict(&ranking, best, records[0], study),
        ..Part::default()
    }
}

fn headline(ranking: &Ranking, best: &Candidate, first: &Candidate, study: &Study) -> String {
    let tie = match ranking.ties().count() {
        0 => String::new(),
        ties => format!(
            " It cannot be told from {}.",
            number::counted(ties as u64, "other")
        ),
    };
    format!("The best setting is {}{tie}", winner(best, first, study))
}

fn winner(best: &Candidate, first: &Candidate, study: &Study) -> String {
    let label = study.label(&study.points[best.point]);
    match first.clearly_slower {
        true => format!(
            "{label}, {} times as fast as the first that ran.",
            number::plain(first.slowdown)
        ),
        false => label + ".",
    }
}

fn difference(candidate: &Candidate, other: &Candidate, if_none: &str, study: &Study) -> String {
    match study.difference(&study.points[candidate.point], &study.points[other.point]) {
        label if label.is_empty() => format!("({if_none})"),
        label => label,
    }
}

fn verdict(ranking: &Ranking, best: &Candidate, first: &Candidate, study: &Study) -> Vec<Note> {
    let mut notes = vec![Note::plain("best:", winner(best, first, study))];

    let mut ties = ranking.ties();
    let named = ties.by_ref().take(MOST_TIES);
    let mut names: Vec<_> = named.map(|it| difference(it, best, "", study)).collect();
    if let more @ 1.. = ties.count() {
        names.push(format!("and {more} more"));
    }
    if !names.is_empty() {
        let text = format!(
            "within the noise, the best cannot be told from {}. A larger --repeat, or a quieter \
             machine, may part them.",
            names.join("; ")
        );
        notes.push(Note::alert("tie:", text));
    }
    if let Some(work) = first.work.filter(|work| !(0.9..1.1).contains(work)) {
        let text = format!(
            "the first candidate does {} times the FLOPs of the best. Check that both solve the \
             same problem.",
            number::plain(work)
        );
        notes.push(Note::alert("warning:", text));
    }
    notes
}
