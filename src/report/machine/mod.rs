//! Shows a machine: its roofs and ridge points, its ceilings, and its sweeps.

mod ceilings;
mod gpu;
mod pivot;
mod roofs;
mod sweeps;

use super::style::{ALERT, BOLD};
use super::text::{fit, paragraph, spaced};
use super::{Style, number};
use crate::profile::{Machine, Warning};

pub fn terminal(machine: &Machine, style: &Style) -> String {
    if let Some(gpu) = &machine.gpu {
        return gpu::terminal(machine, gpu, style);
    }
    let mut sections = vec![heading(machine, style), ceilings::caches(machine, style)];
    sections.extend(ceilings::compute(machine, style));
    sections.push(ceilings::instructions(machine, style));
    sections.push(ceilings::penalties(machine, style));
    sections.extend(ceilings::bandwidth(machine, style));
    sections.push(sweeps::sizes(machine, style));
    sections.extend(sweeps::intensities(machine, style));
    // Last, so that they are still on the screen.
    sections.push(roofs::roofs(machine, style));
    sections.push(roofs::ridges(machine, style));
    spaced(sections)
}

/// The machine's warnings, and those of `others` that are not among them.
pub fn warnings(machine: &Machine, others: &[Warning], style: &Style) -> String {
    let others = others.iter().filter(|it| !machine.warnings.contains(it));
    let line = |Warning { kind, message }: &Warning| {
        paragraph((ALERT, "warning:"), &format!("{message} [{kind}]"), style)
    };
    machine.warnings.iter().chain(others).map(line).collect()
}

fn heading(machine: &Machine, style: &Style) -> String {
    let cpu = machine.cpu.as_deref().unwrap_or("unnamed");
    let mut text = paragraph((BOLD, "machine:"), &fit(cpu, 64, style), style);
    if let Some(it) = &machine.conditions {
        let counts = [
            (it.threads, "thread"),
            (it.cores, "core"),
            (it.sockets, "socket"),
            (it.numa_nodes, "NUMA node"),
        ];
        let counts = counts.map(|(count, noun)| number::counted(count.into(), noun));
        let cpus = format!("{} ({})", fit(&it.cpus, 200, style), counts.join(", "));
        text += &paragraph((BOLD, "CPUs:"), &cpus, style);
        let probe = format!(
            "{} in {}, on {} pages, with {} of other load",
            if it.quick {
                "the essentials"
            } else {
                "everything"
            },
            number::seconds(it.seconds),
            if it.huge_pages { "huge" } else { "small" },
            number::percent(it.other_load),
        );
        text += &paragraph((BOLD, "measured:"), &probe, style);
    }
    text
}
