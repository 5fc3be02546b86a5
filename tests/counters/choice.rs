//! What `auto` makes of a modelled Intel server, whose counters see some share of the traffic.

use std::io;

use libtest_mimic::Trial;
use rprof::measure::counters::{
    Code, Host, Known, Obstacle, Plan, Pmus, Reading, Readings, Round, Settings, Setup, Uncore,
};

use crate::sets::cpu;
use crate::stand_ins::{CYCLES, INSTRUCTIONS, config, sysfs, try_group};
use crate::support::{Case, trial};

const SECOND: u64 = 1_000_000_000;
const LINES: u64 = 100_000_000;

pub fn trials() -> Vec<Trial> {
    vec![
        trial("auto needs DRAM traffic that came out right", true, dram),
        trial(
            "a CPU without a set borrows one that passes the self-check",
            true,
            borrowing,
        ),
    ]
}

/// It has Sapphire Rapids' events, whatever its model.
pub struct Server {
    settings: Settings,
    pmus: Pmus,
    /// The share of the lines read that the cores count as misses of the last level.
    misses: f64,
}

impl Server {
    pub fn new(case: &Case, (family, model): (u8, u8), has_uncore: bool, misses: f64) -> Self {
        let _ = std::fs::remove_dir_all(case.directory.join("uncore_imc_0"));
        let pmus = [("cpu", ""), ("uncore_imc_0", "0")];
        Self {
            settings: Settings {
                cpu: cpu(family, model),
                allowed_cpus: vec![0, 1],
                samples_a_second: Some(100_000),
                has_tickless_cpus: false,
            },
            pmus: sysfs(case, &pmus[..1 + usize::from(has_uncore)]),
            misses,
        }
    }

    fn checked(&self) -> Result<Setup, Obstacle> {
        Setup::checked(self, None).unwrap()
    }

    fn count(&self, code: &Code, known: &Known) -> u64 {
        let written = known.written_bytes / 64;
        match config(code) {
            INSTRUCTIONS | CYCLES => SECOND,
            code if code & 0x1ff == 0x1c7 => known.flops,
            0x0151 | 0x1f25 | 0xcf05 => LINES,
            0x1023 | 0x4023 | 0xf005 => written,
            0x412e => (self.misses * LINES as f64) as u64,
            _ => 0,
        }
    }

    fn readings(&self, setup: &Setup, known: &Known) -> Readings {
        let reading = |codes: &[Code], turns: u64| Reading {
            enabled: SECOND,
            running: SECOND / turns,
            counts: codes
                .iter()
                .map(|it| self.count(it, known) / turns)
                .collect(),
        };
        let groups = &setup.plan.groups;
        let others = groups[1..]
            .iter()
            .map(|it| reading(it, groups.len() as u64 - 1));
        let uncore = setup.uncore.iter().flat_map(|it| &it.counters);
        Readings {
            threads: vec![[reading(&groups[0], 1)].into_iter().chain(others).collect()],
            uncore: uncore.map(|it| reading(&[it.code], 1)).collect(),
        }
    }
}

impl Host for Server {
    fn settings(&self) -> &Settings {
        &self.settings
    }

    fn pmus(&self) -> &Pmus {
        &self.pmus
    }

    fn try_group(&self, codes: &[Code], _: Option<u32>) -> io::Result<Reading> {
        try_group(codes, true, 8, 0)
    }

    fn try_plan(&self, _: &Plan) -> io::Result<()> {
        Ok(())
    }

    fn try_uncore(&self, _: &Uncore) -> io::Result<()> {
        Ok(())
    }

    fn run_load(&self, setup: &Setup) -> anyhow::Result<Result<Round, String>> {
        let loops = [("load", 0), ("update", 64 * LINES)].map(|(name, written_bytes)| Known {
            region: name.into(),
            flops: LINES,
            bytes: Some(64 * LINES + written_bytes),
            written_bytes,
            ..Known::default()
        });
        let readings = loops
            .iter()
            .map(|it| (it.region.clone(), self.readings(setup, it)));
        Ok(Ok(Round {
            readings: readings.collect(),
            loops: loops.into(),
            uncounted: None,
        }))
    }
}

fn dram(case: &Case) {
    let setup = |has_uncore, misses| {
        Server::new(case, (6, 0x8f), has_uncore, misses)
            .checked()
            .unwrap()
    };
    let measured = setup(true, 0.05);
    assert_eq!(measured.shortfall(), None);
    assert!(measured.plan.counts("L2") && measured.plan.counts("L3"));

    // An estimate that sees every read is a lower limit worth showing, but it is not right.
    for (misses, is_kept, words) in [
        (0.05, false, "as little as 2%"),
        (1.0, true, "as little as 50%"),
    ] {
        let estimated = setup(false, misses);
        assert_eq!(estimated.plan.counts("DRAM"), is_kept);
        let shortfall = estimated.shortfall().unwrap().to_string();
        assert!(
            shortfall.contains(words) && shortfall.contains("modprobe"),
            "{shortfall}"
        );
    }
}

fn borrowing(case: &Case) {
    // The nearest model has small cores, whose events count nothing here.
    let setup = Server::new(case, (6, 0xde), true, 1.0).checked().unwrap();
    assert!(setup.set.name.contains("Sapphire") && setup.shortfall().is_none());
    assert!(setup.set.warnings.concat().contains("GenuineIntel-6-DE-1"));

    let refusal = |cpu| {
        Server::new(case, cpu, true, 1.0)
            .checked()
            .unwrap_err()
            .to_string()
    };
    let unknown_family = refusal((0x14, 1));
    assert!(unknown_family.contains("no event set") && !unknown_family.contains("self-check"));
}
