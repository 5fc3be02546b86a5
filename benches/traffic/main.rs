//! Simulated traffic against published readings of hardware counters, for stencils on three Xeons.
//!
//! `cargo bench --bench traffic` reads `../shared/data/measured-traffic.json`, and fails if the
//! model is further off than it should be.

#[path = "../support/mod.rs"]
mod support;

use std::collections::BTreeMap;
use std::fs;

use anyhow::{Context, Result, ensure};
use rprof::profile::{Cache, Level, Machine};
use serde::Deserialize;
use support::runner::Runner;

const READINGS: &str = concat!(
    env!("CARGO_MANIFEST_DIR"),
    "/../shared/data/measured-traffic.json"
);
const LINKS: [(&str, Level); 3] = [
    ("l1_l2", Level::L2),
    ("l2_l3", Level::L3),
    ("l3_mem", Level::Dram),
];
/// The most that the mean error and the worst may be, inside a regime and at a transition.
const TARGETS: [(&str, f64, f64); 2] = [
    ("inside a regime", 0.03, 0.12),
    ("at a transition", 0.10, 0.35),
];

#[derive(Deserialize)]
struct Readings {
    machines: BTreeMap<String, Processor>,
    cases: Vec<Case>,
}

#[derive(Deserialize)]
struct Processor {
    l3_policy: String,
    caches: Vec<Geometry>,
}

#[derive(Deserialize)]
struct Geometry {
    bytes: u64,
    ways: u32,
}

#[derive(Deserialize)]
struct Case {
    id: String,
    machine: String,
    stencil: Stencil,
    n: u64,
    transition_at: Vec<String>,
    set_conflicts: bool,
    /// Bytes an update.
    measured: BTreeMap<String, Link>,
}

#[derive(Deserialize)]
struct Stencil {
    key: String,
    radius: u64,
    shape: String,
    coefficient_arrays: u64,
}

#[derive(Deserialize)]
struct Link {
    load: f64,
    evict: f64,
}

impl Processor {
    fn machine(&self) -> Result<Machine> {
        let test_machine = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/support/machine.json");
        let cache = |(level, geometry): (u8, &Geometry)| Cache {
            level,
            bytes: geometry.bytes,
            ways: geometry.ways,
            line_bytes: 64,
            instances: 1,
            victim: level == 3 && self.l3_policy == "victim",
            ..Cache::default()
        };
        Ok(Machine {
            caches: (1..).zip(&self.caches).map(cache).collect(),
            ..rprof::profile::read_machine(test_machine)?
        })
    }
}

impl Stencil {
    fn build(&self, runner: &Runner) -> Result<()> {
        let flags = [
            format!("-DRADIUS={}", self.radius),
            format!("-DBOX={}", u8::from(self.shape == "box")),
            format!("-DVARIABLE={}", self.coefficient_arrays.min(1)),
        ];
        let flags = ["-O3", "-mavx", &flags[0], &flags[1], &flags[2]];
        runner.build("traffic/stencil.c", &flags, &self.key)
    }

    /// The bytes an update on each link, over enough planes to fill L3 several times.
    fn simulate(&self, machine: &Machine, n: u64) -> Result<[f64; 3]> {
        let plane_bytes = 8 * n * n * (2 + self.coefficient_arrays);
        let planes = (6 * machine.caches[2].bytes / plane_bytes).max(2 * self.radius + 2);
        let words = [n, planes + 2 * self.radius, planes].map(|it| it.to_string());
        let words = [&format!("./{}", self.key), &words[0], &words[1], &words[2]];
        let mut runner = Runner::with_roofs(machine)?;
        runner.set("RPROF_TRACE_GAPS", "off");
        let (_, profile) =
            runner.profiled(&["--twice", "--seed", "1"], &words.map(String::as_str))?;
        let row = profile.regions.first().context("the sweep has no row")?;
        let updates = (planes * (n - 2 * self.radius).pow(2)) as f64;
        Ok(LINKS.map(|(_, level)| row.bytes_at(level).unwrap_or(0) as f64 / updates))
    }
}

fn main() -> Result<()> {
    let text = fs::read_to_string(READINGS).with_context(|| format!("cannot read {READINGS}"))?;
    let Readings { machines, cases } = serde_json::from_str(&text)?;
    let stencils: BTreeMap<_, _> = cases
        .iter()
        .map(|it| (&it.stencil.key, &it.stencil))
        .collect();
    let runner = Runner::without_roofs()?;
    stencils.values().try_for_each(|it| it.build(&runner))?;

    println!("Bytes an update at L2, L3 and DRAM: simulated, measured. * is a transition.");
    let mut errors = [Vec::new(), Vec::new()];
    for case in &cases {
        let processor = &machines[&case.machine];
        let simulated = case.stencil.simulate(&processor.machine()?, case.n)?;
        print!("{:30}", case.id);
        for ((name, level), simulated) in LINKS.into_iter().zip(simulated) {
            // What leaves L2 for a victim cache is clean too. rprof counts only the dirty lines.
            let has_clean = level == Level::L3 && processor.l3_policy == "victim";
            let dirty = &case.measured[if has_clean { "l3_mem" } else { name }];
            let measured = case.measured[name].load + dirty.evict;
            let (error, is_transition) = (
                simulated / measured - 1.0,
                case.transition_at.iter().any(|it| it == name),
            );
            errors[usize::from(is_transition)].push((error.abs(), case.set_conflicts));
            let mark = if is_transition { '*' } else { ' ' };
            print!(
                "  {simulated:6.1} {measured:6.1} {:+4.0}%{mark}",
                100.0 * error
            );
        }
        println!();
    }

    // The whole of a Skylake-SP's L3, and two arrays that are a little larger.
    let mut skylake = machines["skx-snc"].machine()?;
    skylake.caches[2].bytes *= 2;
    let [.., dram] = stencils[&"star1-const-f64".to_owned()].simulate(&skylake, 130)?;
    println!("A sweep of 35 MB through 27.5 MiB: {dram:.1} bytes an update at DRAM, against 5.4");
    let mut is_met = (dram / 5.4 - 1.0).abs() <= TARGETS[1].2;
    for ((name, mean_target, worst_target), errors) in TARGETS.into_iter().zip(errors) {
        let mean = errors.iter().map(|it| it.0).sum::<f64>() / errors.len() as f64;
        let worst = errors
            .iter()
            .filter(|it| !it.1)
            .map(|it| it.0)
            .fold(0.0, f64::max);
        println!(
            "{} links {name}: mean error {:.1}%, worst {:.1}%",
            errors.len(),
            100.0 * mean,
            100.0 * worst
        );
        is_met &= mean <= mean_target && worst <= worst_target;
    }
    ensure!(is_met, "a target was missed");
    Ok(())
}
