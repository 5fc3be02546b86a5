//! The roofs and ridge points of each thread count and kind of core.

use std::collections::BTreeSet;

use super::pivot::Pivot;
use crate::profile::{Level, Machine};
use crate::report::style::BOLD;
use crate::report::text::paragraph;
use crate::report::{Style, number};

const PRECISIONS: [&str; 4] = ["f64", "f32", "f16", "bf16"];

/// A kind of core, if only one was used, and a thread count.
type Team<'a> = (Option<&'a str>, u32);

fn teams(machine: &Machine) -> BTreeSet<Team<'_>> {
    let compute = machine.compute.iter();
    let bandwidth = machine.bandwidth.iter();
    compute
        .map(|roof| (roof.core_type.as_deref(), roof.threads))
        .chain(bandwidth.map(|roof| (roof.core_type.as_deref(), roof.threads)))
        .collect()
}

fn name((core_type, threads): Team) -> String {
    match core_type {
        Some(core_type) => format!("{threads} on {core_type}"),
        None => threads.to_string(),
    }
}

#[derive(Clone, Copy)]
struct Roof {
    rate: f64,
    spread: Option<f64>,
    doubtful: bool,
}

/// The team's highest figure for a precision or a level.
fn roof(machine: &Machine, team: Team, of: &str) -> Option<Roof> {
    let compute = machine.compute.iter();
    let compute = compute
        .filter(|it| (it.core_type.as_deref(), it.threads) == team && it.precision == of)
        .map(|it| (it.gflops, it.spread, false));
    let bandwidth = machine.bandwidth.iter();
    let bandwidth = bandwidth
        .filter(|it| (it.core_type.as_deref(), it.threads) == team && it.level == of)
        .map(|it| (it.gbytes_per_s, it.spread, it.doubtful));
    let (rate, spread, doubtful) = compute
        .chain(bandwidth)
        .max_by(|a, b| a.0.total_cmp(&b.0))?;
    Some(Roof {
        rate,
        spread,
        doubtful,
    })
}

pub fn roofs(machine: &Machine, style: &Style) -> String {
    let mut table = Pivot::with_columns(&["GHz"]);
    let (mut any_spread, mut any_doubt) = (false, false);
    for team in teams(machine) {
        let mut clocks = machine.clocks.iter();
        // The first is that under the widest vectors.
        if let Some(clock) = clocks.find(|it| (it.core_type.as_deref(), it.threads) == team) {
            table.set(&name(team), "GHz", number::plain(clock.ghz));
        }
        for of in PRECISIONS.into_iter().chain(Level::ALL.map(Level::name)) {
            let Some(roof) = roof(machine, team, of) else {
                continue;
            };
            let mut cell = number::plain(roof.rate) + if roof.doubtful { "?" } else { "" };
            cell.extend(roof.spread.map(|it| format!(" {:2.0}%", 100.0 * it)));
            any_spread |= roof.spread.is_some();
            any_doubt |= roof.doubtful;
            table.set(&name(team), of, cell);
        }
    }
    let note = format!(
        "GFLOP/s and GB/s{}{}",
        if any_spread {
            ", with the spread of repeats"
        } else {
            ""
        },
        if any_doubt {
            "; ? marks a doubtful one"
        } else {
            ""
        },
    );
    table.render("Roofs:", &note, "threads", style)
}

pub fn ridges(machine: &Machine, style: &Style) -> String {
    let mut table = Pivot::default();
    let ridge = |team, precision, level: Level| {
        Some(roof(machine, team, precision)?.rate / roof(machine, team, level.name())?.rate)
    };
    let teams = teams(machine);
    for &team in &teams {
        for precision in &PRECISIONS[..2] {
            for level in Level::ALL {
                if let Some(ridge) = ridge(team, precision, level) {
                    let column = format!("{precision}/{}", level.name());
                    table.set(&name(team), &column, number::plain(ridge));
                }
            }
        }
    }
    let note = "the FLOP/B above which compute binds";
    let mut text = table.render("Ridge points:", note, "threads", style);
    let all = teams.iter().map(|team| team.1).max().unwrap_or(1);
    if let Some(balance) = machine.ridge_point("f64", Level::Dram.name(), all) {
        let balance = format!(
            "{} FLOP/B, or {} FLOPs for each double moved, {}",
            number::plain(balance),
            number::plain(8.0 * balance),
            with_threads(all),
        );
        text += &paragraph((BOLD, "machine balance:"), &balance, style);
    }
    text
}

pub(super) fn with_threads(threads: u32) -> String {
    format!("with {}", number::counted(threads.into(), "thread"))
}
