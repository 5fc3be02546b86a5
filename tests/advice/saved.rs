//! The profiles in `fixtures/advice/` are of the flawed programs in `benches/advice/pairs/`.

use std::collections::BTreeSet;
use std::fs;
use std::path::Path;
use std::process::Command;

use libtest_mimic::Trial;
use proptest::prelude::*;
use proptest::test_runner::{RngSeed, TestRunner};
use rprof::model::{Analysis, Analyst, Bound, Roof};
use rprof::profile::detail::{Detail, Mix, Part, Placement, Team};
use rprof::profile::{self, Level, Profile, Row, Source};
use rprof::report::{self, Style};
use serde_json::Value;

use crate::support::{Case, ROOT, RPROF, trial};

const PLAIN: Style = Style {
    width: 80,
    colour: false,
    unicode: true,
};

type Test = fn(&Case);

pub fn trials() -> impl Iterator<Item = Trial> {
    let tests: [(&str, Test); 15] = [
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
        (
            "a_distorted_time_or_unmeasured_traffic_claims_no_gain",
            no_claims,
        ),
        ("counters_alone_give_width_fraction_and_imbalance", counters),
        ("explain_shows_a_rows_ladder", explain),
        ("json_has_the_advice_in_order", json),
        ("no_detail_from_a_file_causes_a_panic", nonsense),
    ];
    tests
        .into_iter()
        .map(|(name, test)| trial(name, true, test))
}

fn fixture(name: &str) -> String {
    format!("{ROOT}/fixtures/advice/{name}.json")
}

fn saved(name: &str) -> Profile {
    let machine = profile::read_machine(fixture("machine")).unwrap();
    Profile {
        machine,
        ..profile::read(fixture(name)).unwrap()
    }
}

fn analysis(profile: &Profile) -> Analysis {
    Analyst::new(profile).analyse(&profile.regions[0])
}

fn kinds(profile: &Profile) -> Vec<&'static str> {
    analysis(profile).advice.iter().map(|it| it.kind).collect()
}

fn detail(profile: &mut Profile) -> &mut Detail {
    profile.regions[0].detail.as_mut().unwrap()
}

fn set_seconds(profile: &mut Profile, seconds: f64) {
    let row = &mut profile.regions[0];
    row.cpu_seconds = Some(seconds * f64::from(row.threads.unwrap()));
    row.seconds = Some(seconds);
}

/// Each pair's name and flaw.
fn pairs() -> Vec<(String, String)> {
    let paths = fs::read_dir(Path::new(ROOT).join("benches/advice/pairs"))
        .unwrap()
        .map(|it| it.unwrap().path());
    let pair = |path: std::path::PathBuf| {
        let flaw = fs::read_to_string(&path).unwrap().lines().next().unwrap()[3..].to_owned();
        (path.file_stem().unwrap().to_str().unwrap().to_owned(), flaw)
    };
    paths
        .filter(|path| path.extension().unwrap() == "c")
        .map(pair)
        .collect()
}

fn misdiagnosed(change: impl Fn(&mut Profile)) -> Vec<String> {
    let miss = |(name, flaw): (String, String)| {
        let mut profile = saved(&name);
        change(&mut profile);
        let kinds = kinds(&profile);
        (kinds.iter().find(|&&it| it != "at-roof") != Some(&&*flaw))
            .then(|| format!("{name}: {kinds:?}"))
    };
    pairs().into_iter().filter_map(miss).collect()
}

fn each_flaw(_: &Case) {
    assert_eq!(misdiagnosed(|_| {}), [""; 0]);
    // All kinds but `numa-placement` and `at-roof`, which have tests of their own.
    assert_eq!(
        pairs()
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
            && advice[0].message.ends_with("Then DRAM binds.")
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
    for level in ["L2", "L3", "DRAM"] {
        profile.regions[0]
            .bytes
            .entry(level.into())
            .and_modify(|it| *it = it.map(|it| it / 4 * 3));
    }
    assert_eq!(kinds(&saturated(profile, "triad-nt")), ["at-roof"]);
}

fn at_compute_roof(_: &Case) {
    assert_eq!(kinds(&saved("serial")), ["at-roof", "use-more-threads"]);
}

fn numa(_: &Case) {
    let placed = |pages: [f64; 2], slowdown: f64| {
        let mut profile = saturated(saved("triad"), "triad");
        let seconds = profile.regions[0].seconds.unwrap();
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
    profile.total.seconds = profile.regions[0].seconds.map(|it| 2.0 * it);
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
            profile.regions[0].seconds.unwrap(),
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
        assert!(waiting.remarks[0].contains(&format!(
            "95% of the CPU time is spinning or waiting for {cause}"
        )));
    }
}

fn not_arithmetic(_: &Case) {
    let remarks = |change: fn(&mut Profile)| {
        let mut profile = saved("fresh-memory");
        change(&mut profile);
        (analysis(&profile).remarks.join(" "), kinds(&profile))
    };
    let (text, kinds) = remarks(|it| it.regions[0].seconds = Some(100.0));
    assert!(
        text.contains("No thread ran for 99%") && kinds.is_empty(),
        "{text}"
    );
    let (text, kinds) =
        remarks(|it| (detail(it).page_faults, detail(it).system_calls) = (Some(5), Some(9000)));
    assert!(
        text.contains("on I/O") && !kinds.contains(&"avoid-page-faults"),
        "{text}"
    );
    let (text, _) = remarks(|it| {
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
    let mut profile = saved("structures");
    detail(&mut profile)
        .parts
        .iter_mut()
        .for_each(|it| it.memory = None);
    assert!(!kinds(&profile).contains(&"vectorize"));
    assert!(analysis(&profile).remarks[0].contains("Traffic beyond L1 was not measured"));
}

fn counters(_: &Case) {
    let mut profile = saved("divide");
    let team = Some(Team {
        threads: 2,
        imbalance: 1.5,
    });
    profile.regions[0] = Row {
        threads: Some(2),
        seconds: Some(1.0),
        flops: Some(8_000_000_000),
        flops_by_precision: [("f64".into(), 8_000_000_000)].into(),
        flops_by_width: [("scalar".into(), 8_000_000_000)].into(),
        instructions: Some(18_000_000_000),
        bytes: [("DRAM".into(), Some(1000))].into(),
        source: ["flops", "DRAM"]
            .map(|it| (it.into(), Source::Counters))
            .into(),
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
    assert!(counted.remarks[0].contains("--backend both"));
}

fn report(name: &str, options: &[&str]) -> (Option<i32>, String) {
    let mut command = Command::new(RPROF);
    command.args(["report", &fixture(name), "--machine", &fixture("machine")]);
    let output = command.args(options).output().unwrap();
    (
        output.status.code(),
        String::from_utf8([output.stdout, output.stderr].concat()).unwrap(),
    )
}

fn explain(_: &Case) {
    let (status, text) = report("power-of-two-rows", &["--explain", "kernel"]);
    assert_eq!(status, Some(0));
    for part in [
        "compute roof",
        "  scalar code",
        "+ conflict",
        "pad-arrays: power-of-two-rows.c:",
        "stride of 4096",
    ] {
        assert!(
            text.replace("\n  of", " of").contains(part),
            "{part}\n{text}"
        );
    }
    assert!(
        text.lines().all(|line| line.chars().count() <= 80),
        "{text}"
    );
    assert_eq!(report("divide", &["--explain", "nothing"]).0, Some(2));
    assert!(
        report("divide", &[])
            .1
            .contains("kernel (avoid-divide): divide.c:")
    );

    let mut profile = saved("divide");
    detail(&mut profile).parts[0].file = Some("\x1b[2J.c".into());
    let texts =
        report::terminal(&profile, &PLAIN) + &report::explain(&profile, "kernel", &PLAIN).unwrap();
    assert!(!texts.contains('\x1b') && texts.contains("[2J.c:"));
}

fn json(_: &Case) {
    let json: Value = serde_json::from_str(&report("columns", &["--format", "json"]).1).unwrap();
    let (last, advice) = json["regions"][0]["advice"]
        .as_array()
        .unwrap()
        .split_last()
        .unwrap();
    assert_eq!(
        [&advice[0]["kind"], &last["kind"]],
        ["unit-stride", "use-more-threads"]
    );
    assert!(advice.is_sorted_by(|a, b| a["speedup"].as_f64() >= b["speedup"].as_f64()));
    assert!(
        advice[0]["message"]
            .as_str()
            .unwrap()
            .contains("24000 bytes")
    );
}

fn nonsense(_: &Case) {
    fn numbers<'a>(value: &'a mut Value, found: &mut Vec<&'a mut Value>) {
        match value {
            Value::Array(items) => items.iter_mut().for_each(|it| numbers(it, found)),
            Value::Object(fields) => fields.values_mut().for_each(|it| numbers(it, found)),
            Value::Number(_) => found.push(value),
            _ => {}
        }
    }
    let profiles: Vec<_> = pairs().iter().map(|it| saved(&it.0)).collect();
    let odd = prop::sample::select(vec![0, 1, u64::from(u32::MAX), u64::MAX]);
    let changes = (
        prop::sample::select(profiles),
        prop::collection::vec((any::<prop::sample::Index>(), odd), 1..12),
    );
    let config = ProptestConfig {
        rng_seed: RngSeed::Fixed(1),
        cases: 2000,
        failure_persistence: None,
        ..ProptestConfig::default()
    };
    let run = TestRunner::new(config).run(&changes, |(mut profile, changes)| {
        let (mut json, mut found) = (
            serde_json::to_value(&profile.regions[0]).unwrap(),
            Vec::new(),
        );
        numbers(&mut json, &mut found);
        changes
            .iter()
            .for_each(|(index, number)| **index.get_mut(&mut found) = (*number).into());
        if let Ok(row) = serde_json::from_value(json) {
            profile.regions[0] = row;
            let analysis = analysis(&profile);
            prop_assert!(
                analysis
                    .advice
                    .iter()
                    .all(|it| (1.0..=100.0).contains(&it.speedup)),
                "{:?}",
                analysis.advice
            );
            prop_assert!(analysis.ceilings.iter().all(|it| it.rate.is_finite()));
        }
        Ok(())
    });
    run.map_err(|error| error.to_string().chars().take(600).collect::<String>())
        .unwrap();
}
