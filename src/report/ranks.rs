//! How time and work are spread over the ranks of a job.

use super::blocks::{Block, Table};
use super::cells::Cells;
use super::grid::{Align, Column};
use super::note::Note;
use super::selection::Section;
use super::text::fit;
use super::{Style, number};
use crate::model::Interval;
use crate::profile::{Job, Level, Row, RowRanks, Spread};

/// The line of the heading that says which ranks the profile covers.
pub fn fact(job: &Job, style: &Style) -> Note {
    let of_size = job.size.map_or_else(String::new, |it| format!(" of {it}"));
    let Some(rank) = &job.rank else {
        let of_size = if job.lacks_ranks() { &of_size } else { "" };
        let nodes = number::counted(job.nodes.into(), "node");
        let roofs = match job.nodes {
            ..=1 => String::new(),
            nodes => format!("; the roofs are {nodes} times those of a node's busy cores"),
        };
        let text = format!("{}{of_size} on {nodes}{roofs}", job.ranks);
        return Note::plain("ranks:", text);
    };
    let share = match rank.ranks_on_node {
        ..=1 => String::new(),
        ranks => format!("; it has 1/{ranks} of the node's roofs and shared caches"),
    };
    let host = fit(&rank.host, 64, style);
    let text = format!("{}{of_size} on {host}{share}", rank.number);
    Note::plain("rank:", text)
}

/// Of the total and the regions, or of the functions too where nothing is marked. The table of
/// single ranks is left out if it would have more than `most_lines`.
pub fn tables(
    regions: &Section,
    functions: &Section,
    most_lines: usize,
    cells: &Cells,
) -> Vec<Block> {
    let functions = functions.rows.iter().filter(|_| regions.present == 0);
    let rows = regions.rows.iter().chain(functions);
    let rows: Vec<_> = rows
        .filter_map(|judged| Some((judged.row, judged.row.ranks.as_deref()?)))
        .collect();
    if rows.iter().all(|(_, ranks)| ranks.count <= 1) {
        return Vec::new();
    }
    let gflop = |flops| number::plain(flops / 1e9);
    let mut tables = vec![
        spread(
            "time of a rank",
            &rows,
            |it| it.seconds,
            number::seconds,
            cells,
        ),
        spread("GFLOP of a rank", &rows, |it| it.flops, gflop, cells),
    ];
    tables.extend(each_rank(&rows, most_lines, cells));
    tables
}

/// The rank with the most, unless its lead is within the error and may be another's in the next run.
pub fn slowest(spread: Spread) -> Option<u32> {
    (spread.max * (1.0 - spread.error) > spread.min).then_some(spread.max_rank)
}

fn column<T>(title: &'static str, items: &[T], cell: impl Fn(&T) -> String) -> Column {
    Column {
        title,
        align: Align::Right,
        cells: items.iter().map(cell).collect(),
    }
}

fn spread(
    title: &str,
    rows: &[(&Row, &RowRanks)],
    pick: fn(&RowRanks) -> Option<Spread>,
    format: fn(f64) -> String,
    cells: &Cells,
) -> Block {
    let spreads: Vec<_> = rows.iter().map(|(_, ranks)| pick(ranks)).collect();
    if spreads.iter().all(Option::is_none) {
        return Note::plain("", format!("{title}: not measured")).into();
    }
    let figure = |title, value: fn(Spread) -> f64| {
        column(title, &spreads, |spread| {
            cells.figure(spread.map(|it| Interval::new(value(it), it.error)), format)
        })
    };
    let text = |title, cell: &dyn Fn(Spread) -> String| {
        // Of figures that are only bounds, neither the largest nor its lead is known.
        column(title, &spreads, |spread| {
            let spread = spread.filter(|it| it.error < 1.0);
            spread.map_or_else(|| cells.not_measured(), cell)
        })
    };
    let columns = vec![
        column("ranks", rows, |(_, ranks)| ranks.count.to_string()),
        figure("min", |it| it.min),
        figure("mean", |it| it.mean),
        figure("max", |it| it.max),
        text("imbalance", &|it| {
            cells.marked(number::percent(it.imbalance), it.error)
        }),
        text("most in", &|it| {
            slowest(it)
                .map(|rank| format!("rank {rank}"))
                .unwrap_or_default()
        }),
    ];
    let rows: Vec<_> = rows.iter().map(|(row, _)| *row).collect();
    Block::Table(Table::new(title, &rows, columns, cells.style))
}

fn each_rank(rows: &[(&Row, &RowRanks)], most_lines: usize, cells: &Cells) -> Option<Block> {
    let parts = rows.iter().flat_map(|(whole, ranks)| {
        ranks
            .each
            .iter()
            .map(|part| (part.rank, part.within(whole)))
    });
    let parts: Vec<_> = parts.take(most_lines + 1).collect();
    if parts.is_empty() {
        return None;
    } else if parts.len() > most_lines {
        let hint = "`rprof report --format json` has the figures of each rank.";
        return Some(Note::plain("", hint).into());
    }
    let figure = |title, figure: fn(&Row) -> Option<Interval>, format| {
        column(title, &parts, |(_, row)| cells.figure(figure(row), format))
    };
    let gflop = |row: &Row| Some(Interval::flops(row)?.divided_by(1e9));
    let rate = |row: &Row| {
        Interval::flops(row)?
            .divided_by(1e9)
            .over(Interval::seconds(row)?)
    };
    let columns = vec![
        column("rank", &parts, |(rank, _)| rank.to_string()),
        column("thr", &parts, |(_, row)| {
            cells.count(row.threads.map(f64::from))
        }),
        figure("time", Interval::seconds, number::seconds),
        figure("GFLOP", gflop, number::plain),
        figure("GFLOP/s", rate, number::plain),
        figure("L1", |row| Interval::bytes(row, Level::L1), number::bytes),
        figure(
            "DRAM",
            |row| Interval::bytes(row, Level::Dram),
            number::bytes,
        ),
    ];
    let each = rows
        .iter()
        .flat_map(|(_, ranks)| ranks.each.iter().map(|part| (ranks.seconds, part.rank)));
    let mark = |(line, (spread, rank)): (usize, (Option<Spread>, u32))| {
        let spread = spread.filter(|it| it.max_rank == rank && it.max > it.min)?;
        Some((
            line,
            slowest(spread).map_or("slowest, within the error", |_| "slowest"),
        ))
    };
    let rows: Vec<_> = parts.iter().map(|(_, row)| row).collect();
    Some(Block::Table(Table {
        marks: each.enumerate().filter_map(mark).collect(),
        ..Table::new("by rank", &rows, columns, cells.style)
    }))
}
