//! The tables of caches, in-core ceilings, instructions and bandwidths.

use std::collections::BTreeSet;

use super::pivot::Pivot;
use super::roofs::with_threads;
use crate::profile::Machine;
use crate::report::{Style, number};

const ISAS: [&str; 6] = ["scalar", "sse", "avx", "avx2", "avx512", "amx"];
const THEORY: &str = "theory";

/// The fewest threads and the most; the counts between have only their roofs measured.
fn ends(machine: &Machine) -> BTreeSet<u32> {
    let counts = || machine.compute.iter().map(|roof| roof.threads);
    counts().min().into_iter().chain(counts().max()).collect()
}

/// Caches come in powers of two, which decimal prefixes would hide.
pub fn binary_size(bytes: f64) -> String {
    let mut units = [(30, "GiB"), (20, "MiB"), (10, "KiB")].into_iter();
    let unit = units.find(|&(shift, _)| bytes >= f64::from(1 << shift));
    let (shift, unit) = unit.unwrap_or((0, "B"));
    format!("{} {unit}", number::count(bytes / f64::from(1 << shift)))
}

pub fn caches(machine: &Machine, style: &Style) -> String {
    let mut table = Pivot::with_columns(&["size", "claimed", "plateau", "ways", "count"]);
    for cache in &machine.caches {
        let row = format!("L{}", cache.level);
        for (column, bytes) in [
            ("size", Some(cache.bytes)),
            ("claimed", cache.claimed_bytes),
            ("plateau", cache.measured_bytes),
        ] {
            if let Some(bytes) = bytes {
                table.set(&row, column, binary_size(bytes as f64));
            }
        }
        table.set(&row, "ways", cache.ways.to_string());
        table.set(&row, "count", cache.instances.to_string());
    }
    for latency in &machine.latencies {
        let row = match &latency.condition {
            Some(condition) => format!("{}, {condition}", latency.level),
            None => latency.level.clone(),
        };
        table.set(&row, "ns", number::plain(latency.nanoseconds));
        table.set(&row, "cycles", number::plain(latency.cycles));
    }
    let mut notes = vec!["sizes are for one instance"];
    if machine.caches.iter().any(|it| it.claimed_bytes.is_some()) {
        notes.push("the sweep overruled the size that the OS claimed");
    }
    if !machine.latencies.is_empty() {
        notes.push("ns and cycles are load latency");
    }
    table.render("Memory:", &notes.join("; "), "level", style)
}

pub fn compute(machine: &Machine, style: &Style) -> Vec<String> {
    let table = |threads| {
        let roofs = machine.compute.iter();
        let roofs = roofs.filter(|it| it.threads == threads && it.core_type.is_none());
        let mut roofs: Vec<_> = roofs
            .map(|it| (it.name.split_once(' ').unwrap_or((&it.name, "peak")), it))
            .collect();
        let rank = |isa: &str| ISAS.iter().position(|&known| known == isa);
        roofs.sort_by_key(|((isa, _), it)| (std::cmp::Reverse(&it.precision), rank(isa)));
        let mut table = Pivot::with_columns(&[THEORY]);
        let row = |isa, precision| format!("{isa} {precision}");
        for ((isa, mix), it) in &roofs {
            let column = mix.replace("multiply", "mul");
            table.set(&row(isa, &it.precision), &column, number::plain(it.gflops));
        }
        // In reverse, so that where there is an FMA its theoretical peak is the one that stays.
        for ((isa, _), it) in roofs.iter().rev() {
            if let Some(gflops) = it.theoretical_gflops {
                table.set(&row(isa, &it.precision), THEORY, number::plain(gflops));
            }
        }
        let note = format!("GFLOP/s {}", with_threads(threads));
        table.render("Compute:", &note, "", style)
    };
    ends(machine).into_iter().map(table).collect()
}

pub fn instructions(machine: &Machine, style: &Style) -> String {
    let mut table = Pivot::with_columns(&["add", "multiply", "fma", "divide", "sqrt"]);
    for it in &machine.instructions {
        let rate = format!("{:.2}", it.per_cycle);
        let cell = match it.latency_cycles {
            Some(cycles) => format!("{cycles:.0}/{rate}"),
            None => rate,
        };
        table.set(&format!("{} {}", it.isa, it.precision), &it.operation, cell);
    }
    let mut note = "cycles of latency / instructions a cycle".to_owned();
    note.extend(
        machine
            .issue_width
            .map(|it| format!("; issue width {it:.1}")),
    );
    table.render("Instructions:", &note, "", style)
}

pub fn penalties(machine: &Machine, style: &Style) -> String {
    let mut table = Pivot::with_columns(&["cycles"]);
    for it in &machine.penalties {
        table.set(&it.event, "cycles", number::plain(it.cycles));
    }
    table.render("Penalties:", "for each event", "", style)
}

pub fn bandwidth(machine: &Machine, style: &Style) -> Vec<String> {
    let table = |threads| {
        let mut table = Pivot::with_columns(&["L1", "L2", "L3", "DRAM"]);
        let roofs = machine.bandwidth.iter();
        let roofs = roofs.filter(|it| it.threads == threads && it.core_type.is_none());
        for it in roofs.clone() {
            table.set(&it.pattern, &it.level, number::plain(it.gbytes_per_s));
        }
        for it in roofs {
            if let Some(rate) = it.stream_gbytes_per_s {
                let row = format!("{}, as STREAM counts", it.pattern);
                table.set(&row, &it.level, number::plain(rate));
            }
        }
        let ceilings = machine.bandwidth_ceilings.iter();
        let mut ceilings: Vec<_> = ceilings.filter(|it| it.threads == threads).collect();
        ceilings.sort_by_key(|it| (it.level != "L1", &it.pattern));
        for it in ceilings {
            let row = format!("{}, {}", it.pattern, it.condition);
            table.set(&row, &it.level, number::plain(it.gbytes_per_s));
        }
        let note = format!(
            "GB/s {}, with write-allocates and write-backs",
            with_threads(threads)
        );
        table.render("Bandwidth:", &note, "pattern", style)
    };
    ends(machine).into_iter().map(table).collect()
}
