//! Models of kernels that this machine cannot be: ones that multiplex, starve a group, lie, or are
//! hybrid. Nothing here was recorded.

use std::{fs, io};

use libtest_mimic::Trial;
use rprof::measure::counters::{Code, EventSet, Miss, Plan, PlanError, Planner, Pmus, Reading};
use rprof::model::{Interval, Knowledge, judge};
use rprof::profile::{Level, Row, Source, read_machine};

use crate::sets::built_in;
use crate::support::{Case, machine_file, trial};

const SECOND: u64 = 1_000_000_000;
const SCALAR_DOUBLE: u64 = 0x01c7;
const PACKED_256_DOUBLE: u64 = 0x10c7;
const PACKED_512_SINGLE: u64 = 0x80c7;
const AMD_FLOPS: u64 = 0x03;
pub const INSTRUCTIONS: u64 = 0x00c0;
pub const CYCLES: u64 = 0x003c;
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
        trial("FLOPs are whole wherever they can be", true, whole_flops),
        trial(
            "servers count L2 and L3 in turns beside whole FLOPs",
            true,
            servers,
        ),
        trial(
            "the length of a turn is the kernel's",
            true,
            length_of_a_turn,
        ),
        trial("merged events keep what detail they can", true, merged),
        trial("a group that never ran gives null", true, never_ran),
        trial(
            "a virtual machine that reads zero gives null",
            true,
            reads_zero,
        ),
        trial("a count that no core reaches gives null", true, jumps),
        trial("each thread is scaled by its own turns", true, uneven_turns),
        trial("samples fall evenly in round work", true, round_work),
        trial("samples are too rare to be throttled", true, throttling),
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
        fs::write(pmu.join("perf_event_mux_interval_ms"), "4\n").unwrap();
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

pub fn config(code: &Code) -> u64 {
    match code {
        Code::Pmu { config, .. } => config[0],
        other => panic!("{other:?}"),
    }
}

/// A PMU with `counters` general ones, of which others hold `taken`.
pub fn try_group(
    codes: &[Code],
    is_intel: bool,
    counters: usize,
    taken: usize,
) -> io::Result<Reading> {
    let needed = codes
        .iter()
        .map(|code| match config(code) {
            INSTRUCTIONS | CYCLES if is_intel => 0,
            config if config & 0xff == AMD_FLOPS => 2,
            _ => 1,
        })
        .sum::<usize>();
    if needed > counters {
        return Err(io::Error::from_raw_os_error(libc::EINVAL));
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
}

/// Plans for such a PMU.
pub fn plan(set: &EventSet, pmus: &Pmus, counters: usize, taken: usize) -> Result<Plan, PlanError> {
    let kernel =
        |codes: &[Code], _| try_group(codes, set.name.starts_with("Intel"), counters, taken);
    let planner = Planner {
        pmus,
        allowed_cpus: &[0, 1],
        has_uncore: false,
        trial: &kernel,
    };
    planner.plan(set)
}

/// With counters enough for one group.
pub fn broadwell(case: &Case) -> Plan {
    plan(&built_in(6, 0x4f), &sysfs(case, &[("cpu", "")]), 16, 0).unwrap()
}

/// The row of a second in which each group ran for its share, and counted what `counts` gives.
fn row(plan: &Plan, shares: &[f64], counts: &[(u64, u64)]) -> (Row, Vec<(&'static str, Miss)>) {
    filled(plan, &[&readings(plan, shares, counts)])
}

pub fn filled(plan: &Plan, threads: &[&[Reading]]) -> (Row, Vec<(&'static str, Miss)>) {
    let mut row = Row::default();
    let misses = plan.fill(&mut row, threads);
    (row, misses)
}

pub fn readings(plan: &Plan, shares: &[f64], counts: &[(u64, u64)]) -> Vec<Reading> {
    let reading = |(codes, share): (&Vec<Code>, &f64)| Reading {
        enabled: SECOND,
        running: (share * SECOND as f64) as u64,
        counts: codes
            .iter()
            .map(|code| {
                counts
                    .iter()
                    .filter(|it| it.0 as u8 == config(code) as u8 && it.0 & !config(code) == 0)
                    .map(|it| (it.1 as f64 * share) as u64)
                    .sum()
            })
            .collect(),
    };
    let readings: Vec<_> = plan.groups.iter().zip(shares).map(reading).collect();
    assert_eq!(readings.len(), plan.groups.len());
    readings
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
    let sizes = |set, counters, taken| {
        let plan = plan(set, &pmus, counters, taken).unwrap();
        let levels = ["L2", "L3", "DRAM"]
            .into_iter()
            .filter(|it| plan.counts(it));
        (
            plan.groups.iter().map(Vec::len).collect::<Vec<_>>(),
            levels.collect::<Vec<_>>().join(" "),
            plan.is_first_pinned,
        )
    };
    // Intel's two fixed counters come on top.
    assert_eq!(
        sizes(&skylake, 16, 0),
        (vec![15], "L2 L3 DRAM".into(), false)
    );
    assert_eq!(
        sizes(&skylake, 8, 0),
        (vec![9, 1, 1, 1, 1], "L2 L3 DRAM".into(), true)
    );
    assert_eq!(sizes(&skylake, 8, 3), (vec![7], "".into(), false));
    assert_eq!(
        sizes(&skylake, 4, 0),
        (vec![6, 4, 4], "L2 L3 DRAM".into(), false)
    );
    assert_eq!(
        sizes(&skylake, 11, 0),
        (vec![11, 2, 2], "L2 L3 DRAM".into(), true)
    );
    let zen4 = built_in(0x19, 0x11);
    assert_eq!(
        sizes(&zen4, 6, 0),
        (vec![4, 1, 1, 1, 1], "L2 L3 DRAM".into(), true)
    );
    assert_eq!(sizes(&zen4, 6, 1), (vec![4], "DRAM".into(), false));
    assert!(matches!(
        plan(&skylake, &pmus, 4, 4),
        Err(PlanError::NoCounter(_))
    ));
    assert!(matches!(
        plan(&built_in(6, 0x3c), &pmus, 4, 0),
        Err(PlanError::NoFlops)
    ));
}

fn whole_flops(case: &Case) {
    let pmus = sysfs(case, &[("cpu", "")]);
    // The counters that a thread has with SMT on, and those of the NMI watchdog.
    for (family, model, counters, taken, has_dram) in [
        (6, 0x4f, 4, 0, false),
        (6, 0x9e, 4, 0, false),
        (6, 0x6a, 8, 0, true),
        (6, 0x8f, 8, 0, true),
        (6, 0xad, 8, 1, true),
        (6, 0xaf, 8, 0, true),
        (0x17, 0x31, 6, 1, true),
        (0x19, 0x21, 6, 1, true),
        (0x1a, 0x44, 6, 1, true),
    ] {
        let plan = plan(&built_in(family, model), &pmus, counters, taken).unwrap();
        assert!(plan.groups.len() == 1 || plan.is_first_pinned, "{plan:?}");
        assert_eq!(plan.counts("DRAM"), has_dram, "{model:x}");
        for (quantity, terms) in &plan.cores[0].formulas {
            let is_essential = ["flops", "DRAM"].contains(&quantity.figure());
            assert!(!is_essential || terms.iter().all(|term| term.group == 0));
        }
    }
}

fn servers(case: &Case) {
    let pmus = sysfs(case, &[("cpu", "")]);
    for model in [0x6a, 0x8f, 0xad] {
        let plan = plan(&built_in(6, model), &pmus, 8, 0).unwrap();
        assert!(
            plan.counts("L2") && plan.counts("L3") && plan.is_first_pinned,
            "{plan:?}"
        );
    }
    let skylake_with_smt = taking_turns(case);
    assert!(skylake_with_smt.counts("L2") && skylake_with_smt.counts("L3"));
}

fn length_of_a_turn(case: &Case) {
    let pmus = sysfs(case, &[("cpu", "")]);
    let error_with = |milliseconds: &str| {
        let file = case.directory.join("cpu/perf_event_mux_interval_ms");
        fs::write(file, milliseconds).unwrap();
        let plan = plan(&built_in(6, 0x55), &pmus, 4, 0).unwrap();
        let (row, _) = row(&plan, &[0.25; 3], &BUSY.map(|it| (it.0, 10_000 * it.1)));
        row.flops.error()
    };
    let [short, long] = ["1", "10"].map(|it| error_with(it).unwrap());
    assert!((3.0..10.0).contains(&(long / short)), "{short} {long}");
    // A quarter of a second is then a single turn.
    assert_eq!(error_with("250"), None);
}

fn merged(case: &Case) {
    const PACKED_512_HALF: u64 = 0x10cf;
    let pmus = sysfs(case, &[("cpu", "")]);
    let row_of = |model, counters, counts: &[_]| {
        let plan = plan(&built_in(6, model), &pmus, counters, 0).unwrap();
        let mut shares = vec![0.25; plan.groups.len()];
        shares[0] = 1.0;
        row(&plan, &shares, &[counts, &BUSY[2..]].concat()).0
    };
    // Each unit mask keeps its weight, however many merges there are.
    for counters in 6..=10 {
        for (bit, weight) in [1, 1, 2, 4, 4, 8, 8, 16].into_iter().enumerate() {
            let row = row_of(0x6a, counters, &[(0xc7 | 0x100 << bit, 1000)]);
            assert!(row.flops.value() == Some(1000 * weight) && !row.has_error_bars());
        }
    }
    let single = row_of(0x6a, 9, &[(PACKED_512_SINGLE, 1000), (SCALAR_DOUBLE, 500)]);
    assert_eq!(single.flops_by_precision, [("f32".into(), 16_000)].into());
    assert_eq!(single.flops_by_width["scalar"], 500);
    let scalar = row_of(0x6a, 9, &[(PACKED_512_SINGLE, 1), (SCALAR_DOUBLE, 500)]);
    assert!(scalar.flops_by_precision.is_empty());

    let exact = row_of(0x8f, 8, &[(PACKED_512_SINGLE, 1000)]);
    assert!(exact.flops.value() == Some(16_000) && !exact.has_error_bars());
    let half = row_of(0x8f, 8, &[(PACKED_512_HALF, 1000)]);
    assert_eq!(
        Interval::flops(&half).unwrap().knowledge(),
        Knowledge::Below(32_000.0)
    );
}

/// Five FP events at the least, on four counters.
fn taking_turns(case: &Case) -> Plan {
    plan(&built_in(6, 0x55), &sysfs(case, &[("cpu", "")]), 4, 0).unwrap()
}

fn multiplexing(case: &Case) {
    let plan = taking_turns(case);
    let (busy, mut misses) = row(
        &plan,
        &[0.25, 0.5, 0.25],
        &BUSY.map(|it| (it.0, 1000 * it.1)),
    );
    misses.retain(|miss| !["L2", "L3"].contains(&miss.0));
    assert_eq!((busy.flops.value(), misses), (Some(8_000_000_000), vec![]));
    assert_eq!(busy.flops.coverage().unwrap(), 0.25);
    assert!((0.01..0.5).contains(&busy.flops.error().unwrap()));
    assert_eq!(
        busy.flops_by_width,
        [
            ("scalar".into(), 4_000_000_000),
            ("256".into(), 4_000_000_000)
        ]
        .into()
    );

    // A millisecond of AVX-512 between two turns would be many times what was seen.
    let (sparse, _) = row(&plan, &[0.4, 0.4, 0.2], &BUSY);
    let bound = Interval::flops(&sparse).unwrap().knowledge();
    assert!(matches!(bound, Knowledge::Below(1e8..)), "{bound:?}");
    let (none, misses) = row(&plan, &[0.4, 0.4, 0.2], &BUSY[2..]);
    assert_eq!(
        (none.flops.value(), misses.first().copied()),
        (None, Some(("flops", Miss::NoneInItsTurns)))
    );
}

fn never_ran(case: &Case) {
    for share in [0.0, 0.001] {
        let (row, misses) = row(&taking_turns(case), &[1.0 - share, share, 0.0], &BUSY);
        assert!(row.flops.value().is_none() && row.flops_by_precision.is_empty());
        assert!(misses.contains(&("flops", Miss::NeverRan)));
        assert_eq!(
            row.instructions.value(),
            Some((20e6 * (1.0 - share)) as u64)
        );
    }
}

fn reads_zero(case: &Case) {
    let (row, misses) = row(&broadwell(case), &[1.0], &[]);
    assert_eq!((row.flops.value(), row.bytes_at(Level::Dram)), (None, None));
    assert!(misses.contains(&("flops", Miss::ReadZero)));
}

fn jumps(case: &Case) {
    let zen3 = plan(&built_in(0x19, 0x21), &sysfs(case, &[("cpu", "")]), 6, 1).unwrap();
    let flops_of = |flops| {
        let counts = [(0x0f03, flops), (INSTRUCTIONS, SECOND), (0x0076, SECOND)];
        let (row, misses) = row(&zen3, &[1.0], &counts);
        (row.flops.value(), misses)
    };
    assert_eq!(flops_of(300 * SECOND), (Some(300 * SECOND), vec![]));
    assert_eq!(flops_of(1 << 47), (None, vec![("flops", Miss::Impossible)]));
}

/// Short-lived workers do the AVX-512, and seldom live to see the turn of its group.
fn uneven_turns(case: &Case) {
    let plan = taking_turns(case);
    let main = readings(&plan, &[0.4, 0.4, 0.2], &BUSY.map(|it| (it.0, 100 * it.1)));
    let truth = 16e9 + 8e8;
    let with_workers = |share: f64| {
        let counts = [(PACKED_512_SINGLE, SECOND), BUSY[2], BUSY[3]];
        let workers = readings(&plan, &[1.0 - share, share, 0.0], &counts);
        let (row, _) = filled(&plan, &[&main, &workers]);
        (
            row.flops.value().unwrap() as f64,
            row.flops.error().unwrap(),
        )
    };
    let (flops, error) = with_workers(0.125);
    assert!(flops == truth && error < 0.4, "{flops} {error}");
    let (flops, error) = with_workers(0.0);
    assert!(flops * (1.0 + error) >= truth, "{flops} {error}");
}

/// A program alternates between two functions that do the same round number of FLOPs.
fn round_work(case: &Case) {
    const SAMPLES: u64 = 400;
    let pmus = sysfs(case, &[("cpu", "")]);
    for (family, model) in [(6, 0x6a), (6, 0xaf), (0x19, 0x11)] {
        let plan = plan(&built_in(family, model), &pmus, 8, 0).unwrap();
        let period = plan.flops_per_sample.unwrap();
        for flops in [10_000, 1_000_000, 2_000_000, 10_000_000, 1 << 16, 1 << 20] {
            let in_first = (0..SAMPLES).filter(|it| (it * period / flops).is_multiple_of(2));
            let share = in_first.count() as f64 / SAMPLES as f64;
            assert!((0.45..0.55).contains(&share), "{flops}: {share}");
        }
    }
}

fn throttling(case: &Case) {
    let usual = broadwell(case).flops_per_sample.unwrap();
    let under = |samples_a_second, has_tickless_cpus| {
        let mut plan = broadwell(case);
        plan.avoid_throttling(samples_a_second, has_tickless_cpus);
        plan.flops_per_sample
    };
    assert_eq!(under(100_000, false), Some(usual));
    assert_eq!(under(2000, false), Some(14 * usual));
    assert_eq!((under(1000, false), under(100_000, true)), (None, None));
}

pub fn hybrid_plan(case: &Case, model: u8) -> Plan {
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
        assert!(row.flops.value().unwrap().abs_diff(8_000_000) < 4 && !row.has_error_bars());
        assert!(!misses.iter().any(|miss| miss.0 == "flops"));
        assert_eq!(row.flops_by_precision["f64"], row.flops.value().unwrap());
        assert!(row.flops_by_width.is_empty());
    }
}

fn hybrid_without_events(case: &Case) {
    let alder_lake = hybrid_plan(case, 0x97);
    let (mixed, misses) = row(&alder_lake, &[0.5, 0.5], &BUSY);
    assert_eq!(
        (mixed.flops.value(), mixed.cycles.value()),
        (None, Some(10_000_000))
    );
    assert!(misses.contains(&("flops", Miss::OtherCores)));
    assert_eq!(
        row(&alder_lake, &[1.0, 0.0], &BUSY).0.flops.value(),
        Some(8_000_000)
    );
}

fn estimated(case: &Case) {
    let (mut row, _) = row(&broadwell(case), &[1.0], &BUSY);
    row.seconds.set_value(Some(0.01));
    assert_eq!(
        row.traffic(Level::Dram).source().cloned().unwrap(),
        Source::Estimated
    );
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
