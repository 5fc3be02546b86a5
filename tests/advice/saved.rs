//! Diagnoses of saved profiles, as they were recorded and with one thing changed.

use std::collections::BTreeSet;

use libtest_mimic::Trial;
use rprof::model::{Analysis, Bound, Cause, Roof};
use rprof::profile::detail::{Detail, Mix, Part, Placement, Team};
use rprof::profile::{Figure, Level, Profile, Row, Source};
use rprof::report::{self, Style};

use crate::profiles::{analysis, detail, kinds, pairs, saved, set_seconds};
use crate::support::{Case, trial};

type Test = fn(&Case);

pub fn trials() -> impl Iterator<Item = Trial> {
    let tests: [(&str, Test); 14] = [
        ("the_first_advice_names_each_flaw", each_flaw),
        ("so_it_does_with_the_roofs_of_a_first_run", with_quick_roofs),
        (
            "a_saturated_triad_gains_a_third_and_is_then_at_the_roof",
            triad,
        ),
        (
            "code_at_the_compute_roof_is_told_so_before_more_threads",
            at_compute_roof,
        ),
        ("serial_first_touch_calls_for_numa_placement", numa),
        ("ceilings_fall_to_the_one_that_binds", ladder),
        ("walls_add_up_to_the_traffic", walls),
        ("a_gain_for_the_run_follows_amdahls_law", amdahl),
        ("spinning_is_named_and_draws_no_advice", spinning),
        ("sleep_io_and_integer_simd_are_named", not_arithmetic),
        ("distorted_or_unexplained_time_claims_no_gain", no_claims),
        ("counters_alone_give_width_fraction_and_imbalance", counters),
        ("no_advice_rests_on_traffic_above_a_roof", overstated),
        ("plain_imbalance_comes_first_and_hides_nothing", imbalance),
    ];
    tests
        .into_iter()
        .map(|(name, test)| trial(name, true, test))
}

fn misdiagnosed(change: impl Fn(&mut Profile)) -> Vec<String> {
    let miss = |(name, flaw): (String, String)| {
        let mut profile = saved(&name);
        change(&mut profile);
        let kinds = kinds(&profile);
        (kinds.iter().find(|&&it| it != "at-roof") != Some(&&*flaw))
            .then(|| format!("{name}: {kinds:?}"))
    };
    pairs("").into_iter().filter_map(miss).collect()
}

fn each_flaw(_: &Case) {
    assert_eq!(misdiagnosed(|_| {}), [""; 0]);
    // All kinds but `numa-placement` and `at-roof`, which have tests of their own.
    assert_eq!(
        pairs("")
            .into_iter()
            .map(|it| it.1)
            .collect::<BTreeSet<_>>()
            .len(),
        15
    );
}

fn with_quick_roofs(_: &Case) {
    let misses = misdiagnosed(|Profile { machine, .. }| {
        machine
            .compute
            .retain(|it| it.name.starts_with("avx") && it.name.contains("fma"));
        (
            machine.instructions,
            machine.bandwidth_ceilings,
            machine.latencies,
        ) = Default::default();
        machine.issue_width = None;
    });
    assert_eq!(misses, [""; 0]);
}

/// The two-thread triad, at the bandwidth that the probe of `pattern` reached.
fn saturated(mut profile: Profile, pattern: &str) -> Profile {
    let mut roofs = profile.machine.bandwidth.iter();
    let roof = roofs
        .find(|it| (&*it.level, &*it.pattern, it.threads) == ("DRAM", pattern, 2))
        .unwrap();
    let seconds =
        profile.regions[0].bytes_at(Level::Dram).unwrap() as f64 / (roof.gbytes_per_s * 1e9);
    set_seconds(&mut profile, seconds);
    detail(&mut profile).parts.truncate(1);
    detail(&mut profile).team = None;
    profile.regions[0].system_seconds = Some(0.0);
    profile
}

fn triad(_: &Case) {
    let mut profile = saturated(saved("triad"), "triad");
    let advice = analysis(&profile).advice;
    assert_eq!(kinds(&profile), ["streaming-stores"]);
    assert!((1.25..1.45).contains(&advice[0].speedup), "{advice:?}");
    assert!(
        advice[0].message.starts_with("triad.c:")
            && advice[0].message.ends_with("Then DRAM is the limit.")
    );

    for flow in detail(&mut profile).parts[0]
        .memory
        .as_mut()
        .unwrap()
        .levels
        .values_mut()
    {
        flow.streamed = std::mem::take(&mut flow.allocated);
        flow.bytes -= flow.streamed;
    }
    for level in [Level::L2, Level::L3, Level::Dram] {
        profile.regions[0]
            .bytes
            .entry(level)
            .and_modify(|it| *it = it.map(|it| it / 4 * 3));
    }
    let mut profile = saturated(profile, "triad-nt");
    assert_eq!(kinds(&profile), ["at-roof"]);
    profile.regions[0].traffic_mut(Level::Dram).set_error(0.65);
    assert_eq!(kinds(&profile), [""; 0]);
}

fn at_compute_roof(_: &Case) {
    let mut profile = saved("serial");
    assert_eq!(kinds(&profile), ["at-roof", "use-more-threads"]);
    let seconds = profile.regions[0].seconds.value().unwrap();
    set_seconds(&mut profile, 0.7 * seconds);
    assert_eq!(analysis(&profile).above_roof, Some(Cause::LowRoof));
    assert_eq!(kinds(&profile), ["use-more-threads"]);
}

fn numa(_: &Case) {
    let placed = |pages: [f64; 2], slowdown: f64| {
        let mut profile = saturated(saved("triad"), "triad");
        let seconds = profile.regions[0].seconds.value().unwrap();
        set_seconds(&mut profile, slowdown * seconds);
        detail(&mut profile).parts[0]
            .memory
            .as_mut()
            .unwrap()
            .placement = Some(Placement {
            huge_pages: 1.0,
            pages_by_node: (0..).zip(pages).collect(),
            threads_by_node: [(0, 0.5), (1, 0.5)].into(),
        });
        analysis(&profile)
    };
    let serial = placed([1.0, 0.0], 2.0);
    assert_eq!(serial.advice[0].kind, "numa-placement");
    assert!(
        (1.7..2.1).contains(&serial.advice[0].speedup),
        "{:?}",
        serial.advice
    );
    assert_eq!(serial.ceilings.last().unwrap().name, "NUMA placement");
    assert_eq!(placed([0.5, 0.5], 1.0).advice[0].kind, "streaming-stores");
}

fn names(analysis: &Analysis, roof: Roof) -> Vec<&str> {
    analysis
        .ceilings
        .iter()
        .filter(|it| it.roof == roof)
        .map(|it| it.name.as_str())
        .collect()
}

fn ladder(_: &Case) {
    let sum = analysis(&saved("one-accumulator"));
    assert_eq!(
        names(&sum, Roof::Compute),
        [
            "scalar code",
            "FMA share",
            "FP fraction",
            "dependency chain"
        ]
    );
    let profile = saved("one-accumulator");
    let mut roofs = profile.machine.compute.iter();
    let probed = roofs
        .find(|it| it.name == "scalar chain" && it.threads == 1)
        .unwrap()
        .gflops;
    assert!(
        (sum.ceilings[3].rate / probed - 1.0).abs() < 0.05,
        "{:?}",
        sum.ceilings
    );
    assert_eq!(names(&sum, Roof::Bandwidth(Level::L1)), ["access width"]);
    assert_eq!(
        names(&analysis(&saved("divide")), Roof::Compute).last(),
        Some(&"divides")
    );
    assert_eq!(
        names(&analysis(&saved("triangle")), Roof::Compute),
        ["imbalance"]
    );
    assert!(
        names(
            &analysis(&saved("small-pages")),
            Roof::Bandwidth(Level::Dram)
        )
        .ends_with(&["random", "small pages"])
    );
}

fn walls(_: &Case) {
    let shares = |name| {
        let profile = saved(name);
        let walls = analysis(&profile).walls;
        let bytes = profile.regions[0].bytes_at(walls[0].level).unwrap() as f64;
        walls
            .iter()
            .map(|it| (it.name, (20.0 * it.bytes / bytes).round() / 20.0))
            .collect::<Vec<_>>()
    };
    assert_eq!(
        shares("triad"),
        [("compulsory", 0.75), ("write-allocate", 1.0)]
    );
    assert_eq!(shares("structures"), [("compulsory", 1.0)]);
    assert_eq!(shares("matrix-ikj").last(), Some(&("capacity", 1.0)));
    assert_eq!(shares("power-of-two-rows").last(), Some(&("conflict", 1.0)));
}

fn amdahl(_: &Case) {
    let mut profile = saved("divide");
    profile
        .total
        .seconds
        .set_value(profile.regions[0].seconds.value().map(|it| 2.0 * it));
    let advice = &analysis(&profile).advice[0];
    let expected = 1.0 / (0.5 + 0.5 / advice.speedup);
    assert!((advice.overall_speedup.unwrap() - expected).abs() < 1e-9);
}

fn spinning(_: &Case) {
    for (module, cause) in [
        ("libgomp.so.1", "OpenMP"),
        ("libmpi.so.40", "MPI"),
        ("libcuda.so.1", "a GPU"),
    ] {
        let mut profile = saved("scalar-saxpy");
        let (seconds, ceilings) = (
            profile.regions[0].seconds.value().unwrap(),
            analysis(&profile).ceilings,
        );
        set_seconds(&mut profile, 20.0 * seconds);
        detail(&mut profile).parts.push(Part {
            module: Some(format!("/usr/lib/{module}")),
            cpu_seconds: Some(19.0 * seconds),
            mix: Mix {
                instructions: 1 << 36,
                ..Mix::default()
            },
            ..Part::default()
        });
        let waiting = analysis(&profile);
        assert_eq!(waiting.verdict.bound(), Some(Bound::Waiting));
        assert_eq!((waiting.advice, waiting.ceilings), (Vec::new(), ceilings));
        assert!(waiting.notes[0].contains(&format!(
            "95% of the CPU time is spinning or waiting for {cause}"
        )));
    }
}

fn not_arithmetic(_: &Case) {
    let notes = |change: fn(&mut Profile)| {
        let mut profile = saved("fresh-memory");
        change(&mut profile);
        (analysis(&profile).notes.join(" "), kinds(&profile))
    };
    let (text, kinds) = notes(|it| it.regions[0].seconds.set_value(Some(100.0)));
    assert!(
        text.contains("No thread ran for 99%") && kinds.is_empty(),
        "{text}"
    );
    let (text, kinds) =
        notes(|it| (detail(it).page_faults, detail(it).system_calls) = (Some(5), Some(9000)));
    assert!(
        text.contains("on I/O") && !kinds.contains(&"avoid-page-faults"),
        "{text}"
    );
    let (text, _) = notes(|it| {
        detail(it)
            .parts
            .iter_mut()
            .for_each(|it| it.mix.integer_vectors = it.mix.instructions / 2)
    });
    assert!(
        text.contains("50% of the instructions are integer SIMD"),
        "{text}"
    );
}

fn no_claims(_: &Case) {
    let mut profile = saved("divide");
    profile.regions[0].distorted = true;
    assert_eq!(kinds(&profile), [""; 0]);
    let mut profile = saved("scalar-saxpy");
    let seconds = profile.regions[0].seconds.value().unwrap();
    set_seconds(&mut profile, 50.0 * seconds);
    assert_eq!(kinds(&profile), ["use-more-threads"]);
    let mut profile = saved("structures");
    detail(&mut profile)
        .parts
        .iter_mut()
        .for_each(|it| it.memory = None);
    assert!(!kinds(&profile).contains(&"vectorize"));
    assert!(analysis(&profile).notes[0].contains("Traffic beyond L1 was not measured"));
}

fn counters(_: &Case) {
    let mut profile = saved("divide");
    let team = Some(Team {
        threads: 2,
        busiest_over_mean: 1.5,
    });
    profile.regions[0] = Row {
        threads: Some(2),
        seconds: Some(1.0).into(),
        flops: Figure::new(8_000_000_000, Source::Counters),
        flops_by_precision: [("f64".into(), 8_000_000_000)].into(),
        flops_by_width: [("scalar".into(), 8_000_000_000)].into(),
        instructions: Some(18_000_000_000).into(),
        bytes: [(Level::Dram, Figure::new(1000, Source::Counters))].into(),
        detail: Some(Box::new(Detail {
            team,
            ..Detail::default()
        })),
        ..Row::default()
    };
    let counted = analysis(&profile);
    assert_eq!(
        names(&counted, Roof::Compute),
        ["scalar code", "FP fraction", "imbalance"]
    );
    assert!(kinds(&profile).contains(&"vectorize") && kinds(&profile).contains(&"balance-threads"));
    assert!(counted.notes[0].contains("--backend both"));
}

fn overstated(_: &Case) {
    let mut profile = saved("matrix-ikj");
    let seconds = profile.regions[0].seconds.value().unwrap();
    let roof = profile.machine.bandwidth_roof("L2", 1).unwrap();
    let bytes = (1.78 * roof * 1e9 * seconds) as u64;
    let memory = detail(&mut profile).parts[0].memory.as_mut().unwrap();
    let flow = memory.levels.get_mut("L2").unwrap();
    (flow.bytes, flow.capacity) = (bytes, bytes);
    profile.regions[0]
        .traffic_mut(Level::L2)
        .set_value(Some(bytes));
    profile.regions[0].traffic_mut(Level::L2).set_error(0.65);
    let above = analysis(&profile);
    assert_eq!(above.above_roof, Some(Cause::CacheModel));
    assert_eq!((above.advice, above.walls), (Vec::new(), Vec::new()));

    // With as much time again in other code, the row is under its roof, but the loop still is not.
    set_seconds(&mut profile, 2.0 * seconds);
    let mut other = detail(&mut saved("divide")).parts.remove(0);
    other.cpu_seconds = Some(seconds);
    detail(&mut profile).parts.push(other);
    let mixed = analysis(&profile);
    assert_eq!(mixed.above_roof, None);
    assert_eq!(kinds(&profile), ["avoid-divide", "use-more-threads"]);
    assert!(
        mixed.notes[0].contains("more than a roof allows"),
        "{mixed:?}"
    );
}

fn imbalance(_: &Case) {
    let shared = |imbalance| {
        let mut profile = saved("divide");
        let row = &mut profile.regions[0];
        (row.threads, row.seconds) = (Some(2), row.seconds.map(|it| it / 2.0 * imbalance));
        detail(&mut profile).team = Some(Team {
            threads: 2,
            busiest_over_mean: imbalance,
        });
        profile
    };
    assert_eq!(kinds(&shared(1.2)), ["avoid-divide", "balance-threads"]);
    let mut profile = shared(1.5);
    assert_eq!(kinds(&profile), ["balance-threads", "avoid-divide"]);

    // Among rows, the gain for the run still decides.
    let mut longer = saved("columns").regions.remove(0);
    longer.name = "longer".into();
    profile.total.seconds.set_value(Some(
        longer.seconds.value().unwrap() + profile.regions[0].seconds.value().unwrap(),
    ));
    profile.regions.push(longer);
    let text = report::terminal(&profile, &Style::for_file());
    let places = [
        "longer (unit-stride)",
        "kernel (balance-threads)",
        "kernel (avoid-divide)",
    ]
    .map(|lead| text.find(lead).unwrap());
    assert!(places.is_sorted(), "{text}");
}
