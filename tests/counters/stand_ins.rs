//! Kernels that this machine cannot be: ones that multiplex, starve a group, lie, or are hybrid.

use std::fs;

use libtest_mimic::Trial;
use rprof::measure::counters::{Code, EventSet, Miss, Plan, PlanError, Planner, Pmus, Reading};
use rprof::model::{Knowledge, judge};
use rprof::profile::{Level, Row, Source, read_machine};

use crate::sets::built_in;
use crate::support::{Case, machine_file, trial};

const SECOND: u64 = 1_000_000_000;
const SCALAR_DOUBLE: u64 = 0x01c7;
const PACKED_256_DOUBLE: u64 = 0x10c7;
const INSTRUCTIONS: u64 = 0x00c0;
const CYCLES: u64 = 0x003c;
const LAST_LEVEL_MISSES: u64 = 0x412e;

pub fn trials() -> Vec<Trial> {
    vec![
        trial(
            "groups fit the counters that are really free",
            true,
            fitting,
        ),
        trial(
            "a multiplexed count is scaled and shows its coverage",
            true,
            multiplexing,
        ),
        trial("a group that never ran gives null", true, never_ran),
        trial(
            "a virtual machine that reads zero gives null",
            true,
            reads_zero,
        ),
        trial("hybrid cores add their raw counts", true, hybrid),
        trial(
            "time on cores that cannot count FLOPs gives null",
            true,
            hybrid_without_events,
        ),
        trial(
            "estimated traffic is a limit and claims no headroom",
            true,
            estimated,
        ),
    ]
}

/// PMUs with their CPUs. They are numbered from 4.
pub fn sysfs(case: &Case, pmus: &[(&str, &str)]) -> Pmus {
    for (kind, (name, cpus)) in (4..).zip(pmus) {
        let pmu = case.directory.join(name);
        fs::create_dir_all(pmu.join("format")).unwrap();
        fs::write(pmu.join("type"), format!("{kind}\n")).unwrap();
        fs::write(pmu.join("format/event"), "config:0-7\n").unwrap();
        fs::write(pmu.join("format/umask"), "config:8-15\n").unwrap();
        if !cpus.is_empty() {
            fs::write(
                pmu.join(if name.starts_with("cpu") {
                    "cpus"
                } else {
                    "cpumask"
                }),
                cpus,
            )
            .unwrap();
        }
    }
    Pmus::at(&case.directory)
}

fn config(code: &Code) -> u64 {
    match code {
        Code::Pmu { config, .. } => config[0],
        other => panic!("{other:?}"),
    }
}

/// Plans for an Intel PMU with `counters` general ones, of which others hold `taken`.
fn plan(set: &EventSet, pmus: &Pmus, counters: usize, taken: usize) -> Result<Plan, PlanError> {
    let kernel = |codes: &[Code], _| {
        let needed = codes
            .iter()
            .filter(|it| ![INSTRUCTIONS, CYCLES].contains(&config(it)))
            .count();
        if needed > counters {
            return Err(std::io::Error::from_raw_os_error(libc::EINVAL));
        }
        Ok(Reading {
            enabled: 100_000,
            running: if needed + taken <= counters {
                100_000
            } else {
                0
            },
            counts: vec![0; codes.len()],
        })
    };
    let planner = Planner {
        pmus,
        allowed_cpus: &[0, 1],
        has_uncore: false,
        trial: &kernel,
    };
    planner.plan(set)
}

fn broadwell(case: &Case, counters: usize) -> Plan {
    plan(
        &built_in(6, 0x4f),
        &sysfs(case, &[("cpu", "")]),
        counters,
        0,
    )
    .unwrap()
}

/// The row of a second in which each group ran for its share, and counted what `counts` gives.
fn row(plan: &Plan, shares: &[f64], counts: &[(u64, u64)]) -> (Row, Vec<(&'static str, Miss)>) {
    let reading = |(codes, share): (&Vec<Code>, &f64)| Reading {
        enabled: SECOND,
        running: (share * SECOND as f64) as u64,
        counts: codes
            .iter()
            .map(|code| {
                counts
                    .iter()
                    .find(|it| it.0 == config(code))
                    .map_or(0, |it| (it.1 as f64 * share) as u64)
            })
            .collect(),
    };
    let readings: Vec<_> = plan.groups.iter().zip(shares).map(reading).collect();
    assert_eq!(readings.len(), plan.groups.len());
    let mut row = Row::default();
    let misses = plan.fill(&mut row, &readings);
    (row, misses)
}

const BUSY: [(u64, u64); 5] = [
    (SCALAR_DOUBLE, 4_000_000),
    (PACKED_256_DOUBLE, 1_000_000),
    (INSTRUCTIONS, 20_000_000),
    (CYCLES, 10_000_000),
    (LAST_LEVEL_MISSES, 100_000),
];

fn fitting(case: &Case) {
    let (skylake, pmus) = (built_in(6, 0x55), sysfs(case, &[("cpu", "")]));
    let sizes = |counters, taken| {
        let plan = plan(&skylake, &pmus, counters, taken).unwrap();
        (
            plan.groups.iter().map(Vec::len).collect::<Vec<_>>(),
            plan.counts("L2"),
            plan.counts("L3"),
        )
    };
    // Eight FP events and DRAM, the fixed counters, and then what fits without another group.
    assert_eq!(sizes(4, 0), (vec![6, 4, 3], true, false));
    assert_eq!(sizes(4, 1), (vec![5, 3, 3], false, false));
    assert_eq!(sizes(16, 0), (vec![15], true, true));
    assert!(matches!(
        plan(&skylake, &pmus, 4, 4),
        Err(PlanError::NoCounter(_))
    ));
    assert!(matches!(
        plan(&built_in(6, 0x3c), &pmus, 4, 0),
        Err(PlanError::NoFlops)
    ));
}

fn multiplexing(case: &Case) {
    let (row, misses) = row(&broadwell(case, 4), &[0.25, 0.75], &BUSY);
    assert_eq!((row.flops, misses), (Some(8_000_000), vec![]));
    assert_eq!(row.coverage["flops"], 0.25);
    assert!((0.01..0.5).contains(&row.error["flops"]));
    assert_eq!(
        row.flops_by_width,
        [("scalar".into(), 4_000_000), ("256".into(), 4_000_000)].into()
    );
}

fn never_ran(case: &Case) {
    for share in [0.0, 0.001] {
        let (row, misses) = row(&broadwell(case, 4), &[1.0 - share, share], &BUSY);
        assert!(row.flops.is_none() && row.flops_by_precision.is_empty());
        assert!(misses.contains(&("flops", Miss::NeverRan)));
        assert_eq!(row.instructions, Some((20e6 * (1.0 - share)) as u64));
    }
}

fn reads_zero(case: &Case) {
    let (row, misses) = row(&broadwell(case, 8), &[1.0], &[]);
    assert_eq!((row.flops, row.bytes_at(Level::Dram)), (None, None));
    assert!(misses.contains(&("flops", Miss::ReadZero)));
}

fn hybrid_plan(case: &Case, model: u8) -> Plan {
    let pmus = sysfs(case, &[("cpu_core", "0"), ("cpu_atom", "1")]);
    plan(&built_in(6, model), &pmus, 8, 0).unwrap()
}

fn hybrid(case: &Case) {
    const SMALL_CORE_F64: u64 = 0x01c8;
    let counts = [&BUSY[..], &[(SMALL_CORE_F64, 8_000_000)]].concat();
    for model in [0xaa, 0xbd] {
        // Scaling each to the whole time would give twice the FLOPs.
        let (row, misses) = row(
            &hybrid_plan(case, model),
            &[1.0 / 256.0, 255.0 / 256.0],
            &counts,
        );
        assert!(row.flops.unwrap().abs_diff(8_000_000) < 4 && row.error.is_empty());
        assert!(!misses.iter().any(|miss| miss.0 == "flops"));
        assert_eq!(row.flops_by_precision["f64"], row.flops.unwrap());
        assert!(row.flops_by_width.is_empty());
    }
}

fn hybrid_without_events(case: &Case) {
    let alder_lake = hybrid_plan(case, 0x97);
    let (mixed, misses) = row(&alder_lake, &[0.5, 0.5], &BUSY);
    assert_eq!((mixed.flops, mixed.cycles), (None, Some(10_000_000)));
    assert!(misses.contains(&("flops", Miss::OtherCores)));
    assert_eq!(
        row(&alder_lake, &[1.0, 0.0], &BUSY).0.flops,
        Some(8_000_000)
    );
}

fn estimated(case: &Case) {
    let (mut row, _) = row(&broadwell(case, 8), &[1.0], &BUSY);
    row.seconds = Some(0.01);
    assert_eq!(row.source["DRAM"], Source::Estimated);
    let verdict = judge(&row, &read_machine(machine_file()).unwrap());
    assert_eq!(verdict.level, Some(Level::Dram));
    assert_eq!(
        verdict.intensity.unwrap().knowledge(),
        Knowledge::Below(1.25)
    );
    assert!(matches!(
        verdict.binding.unwrap().share.knowledge(),
        Knowledge::Above(_)
    ));
}
