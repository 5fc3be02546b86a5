//! The self-check's loops, its verdicts, and what is given up after each.

use std::time::Duration;

use libtest_mimic::Trial;
use rprof::measure::counters::{
    Cpu, EventSet, Known, LOAD_COMMAND, Load, Loops, Obstacle, Pmus, Setup, Uncore, Verdict,
};
use rprof::profile::Level;
use rprof::profile::Row;

use crate::sets::built_in;
use crate::stand_ins::{broadwell, hybrid_plan, sysfs};
use crate::support::{Case, Profiled, RPROF, trial};
use crate::weighted::may_count;

pub fn trials() -> Vec<Trial> {
    let has_pmu = may_count() && !Pmus::of_this_machine().of_cores().is_empty();
    let has_set = has_pmu && EventSet::for_cpu(&Cpu::this_one()).is_some();
    vec![
        trial(
            "the self-check passes true figures and no others",
            true,
            verdicts,
        ),
        trial(
            "only what fails the self-check is given up",
            true,
            giving_up,
        ),
        trial(
            "each kind of core is checked for what it counts",
            true,
            hybrid,
        ),
        trial("a real PMU counts known loops within 1%", has_set, real_pmu),
    ]
}

fn run_load(
    case: &Case,
    backend: &str,
    options: &[&str],
    milliseconds: u64,
) -> (Vec<Known>, Profiled) {
    let load = Load::Loops(Loops {
        cpus: vec![None],
        time_per_loop: Duration::from_millis(milliseconds),
        // As in a real self-check. L3 may keep a tenth of an array that is only twice its size.
        array_bytes: 64 << 20,
    });
    let mut command = case.rprof_run_with(backend, options, RPROF);
    let run = case
        .finish(
            command
                .arg(LOAD_COMMAND)
                .arg(serde_json::to_string(&load).unwrap()),
        )
        .whole();
    (serde_json::from_str(&run.stdout).unwrap(), run)
}

/// The translator stands in for a PMU that works.
fn verdicts(case: &Case) {
    let (loops, run) = run_load(case, "instrument", &["--twice"], 0);
    let verdict = Verdict::of(&loops, &run.profile.regions, |_, _| true);
    assert!(verdict.faults.is_empty() && verdict.flops_error == 0.0 && verdict.has_right_dram());

    let fault_after = |spoil: &dyn Fn(&mut Row)| {
        let mut rows = run.profile.regions.clone();
        rows.iter_mut().for_each(spoil);
        let verdict = Verdict::of(&loops, &rows, |_, _| true);
        verdict.faults.into_keys().collect::<String>()
    };
    let too_few = |row: &mut Row| {
        row.flops
            .set_value(row.flops.value().map(|it| it / 100 * 98))
    };
    let all_f64 = |row: &mut Row| {
        row.flops_by_precision = [("f64".into(), row.flops.value().unwrap())].into();
    };
    assert_eq!(fault_after(&too_few), "flops");
    assert_eq!(fault_after(&all_f64), "flops");
    assert_eq!(fault_after(&|row| row.flops.set_value(None)), "flops");
    assert_eq!(
        fault_after(&|row| row.instructions.set_value(Some(395))),
        "instructions"
    );

    // The memory controllers count reads and writes this many times over.
    for (reads, writes) in [(0.5, 0.5), (2.0, 2.0), (1.0, 0.0), (1.0, 2.0)] {
        let miscount = |row: &mut Row| {
            let written = match row.name.rsplit(' ').next() {
                Some("update") => 0.5,
                Some("triad") => 0.25,
                _ => 0.0,
            };
            let factor = reads * (1.0 - written) + writes * written;
            let bytes = row
                .traffic(Level::Dram)
                .value()
                .map(|it| (it as f64 * factor) as u64);
            row.traffic_mut(Level::Dram).set_value(bytes);
        };
        assert_eq!(fault_after(&miscount), "DRAM", "{reads} {writes}");
    }
}

fn giving_up(case: &Case) {
    let set = built_in(6, 0x4f);
    let uncore = Uncore::find(&set, &sysfs(case, &[("uncore_imc_0", "0")])).unwrap();
    let setup = Setup::unchecked(set, broadwell(case), Ok(uncore));
    // Gives whether samples, the uncore, the cores' DRAM and L2 are kept.
    let kept = |fault: fn(&Setup) -> Option<&str>| {
        let check = |setup: &Setup| {
            let faults = fault(setup).map(|figure| (figure.into(), "wrong".into()));
            Ok(Verdict {
                faults: faults.into_iter().collect(),
                ..Verdict::default()
            })
        };
        let verified = setup.clone().verified(check, |_| Ok(broadwell(case)));
        let Setup { plan, uncore, .. } = verified.unwrap().ok()?;
        let samples = plan.flops_per_sample.is_some();
        Some([
            samples,
            uncore.is_ok(),
            plan.counts("DRAM"),
            plan.counts("L2"),
        ])
    };
    assert_eq!(kept(|_| None), Some([true; 4]));
    assert_eq!(kept(|_| Some("flops")), None);
    assert_eq!(
        kept(|it| it.plan.flops_per_sample.and(Some("flops"))),
        Some([false, true, true, true])
    );
    assert_eq!(
        kept(|it| it.uncore.is_ok().then_some("DRAM")),
        Some([true, false, true, true])
    );
    assert_eq!(kept(|_| Some("DRAM")), Some([true, false, false, true]));
    assert_eq!(kept(|_| Some("L2")), Some([true, true, true, false]));
}

fn hybrid(case: &Case) {
    let setup = |model| {
        let no_uncore = Err(Obstacle::without_remedy("none"));
        Setup::unchecked(built_in(6, model), hybrid_plan(case, model), no_uncore)
    };
    // Alder Lake's small cores count no FLOPs, which is no fault of the big ones.
    let alder_lake = setup(0x97);
    assert_eq!(alder_lake.loops().cpus, [Some(0)]);
    let advice = alder_lake.shortfall().unwrap().to_string();
    assert!(advice.contains("`taskset -c 0 rprof`"), "{advice}");

    // Meteor Lake's do, and only they have counters left for L3.
    let meteor_lake = setup(0xaa);
    assert_eq!(meteor_lake.loops().cpus, [Some(0), Some(1)]);
    assert_eq!(meteor_lake.plan.only_cpus_with_flops, None);
    let misses_l3_on = |cpu| {
        let known = Known {
            bytes: Some(1 << 30),
            cpu: Some(cpu),
            ..Known::default()
        };
        meteor_lake.judge(&[known], &[]).fault("L3").is_some()
    };
    assert_eq!([0, 1].map(misses_l3_on), [false, true]);
}

fn real_pmu(case: &Case) {
    let (loops, run) = run_load(case, "counters", &[], 500);
    for known in loops.iter().filter(|known| known.flops > 0) {
        let counted = run.region(&known.region).flops.value().unwrap() as f64;
        assert!(
            (counted / known.flops as f64 - 1.0).abs() < 0.01,
            "{known:?}: {counted}"
        );
    }
}
