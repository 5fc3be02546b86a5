//! What a run records of code whose instructions and accesses are known. Nothing here rests on time.

use libtest_mimic::Trial;
use rprof::profile::detail::{Chain, Flow, Part};
use rprof::report::{self, Style};

use crate::support::{Case, Profiled, trial};

pub fn trials() -> impl Iterator<Item = Trial> {
    let name = "a_run_records_mixes_chains_and_the_causes_of_traffic";
    let is_x86 = cfg!(target_arch = "x86_64");
    [
        trial(name, is_x86, patterns),
        trial("a_run_records_hazards_calls_and_shapes", is_x86, hazards),
    ]
    .into_iter()
}

fn parts<'a>(run: &'a Profiled, region: &str) -> Vec<&'a Part> {
    let mut parts = Vec::from_iter(&run.region(region).detail.as_ref().unwrap().parts);
    parts.sort_by_key(|part| std::cmp::Reverse(part.mix.instructions));
    parts
}

#[track_caller]
fn assert_share(part: &Part, level: &str, bytes: fn(&Flow) -> u64, expected: f64) {
    let flow = &part.memory.as_ref().unwrap().levels[level];
    let share = bytes(flow) as f64 / flow.bytes as f64;
    assert!((share - expected).abs() < 0.1, "{share} of {flow:?}");
}

fn patterns(case: &Case) {
    let program = case.compile("tests/advice/patterns.c", &["-fno-tree-vectorize"]);
    let run = case
        .finish(
            case.rprof_run(&["--twice"], program)
                .env("RPROF_TRACE_GAPS", "off"),
        )
        .whole();

    let sum = parts(&run, "sum")[0];
    let (recurrence, arithmetic) = (sum.recurrence.as_ref().unwrap(), &sum.mix.arithmetic[0]);
    assert!(
        sum.file.as_ref().unwrap().ends_with("patterns.c") && sum.line == Some(18),
        "{sum:?}"
    );
    assert_eq!(
        (recurrence.iterations, recurrence.entries),
        (500_000, Some(500))
    );
    assert_eq!(
        recurrence.carried,
        Chain {
            adds: 1,
            ..Chain::default()
        }
    );
    assert_eq!(
        (
            &*arithmetic.operation,
            &*arithmetic.width,
            arithmetic.instructions
        ),
        ("add", "scalar", 500_000)
    );
    assert_eq!(recurrence.streams, 1);
    assert_eq!(sum.mix.loads, [(8, 500_000)].into());

    // Both sweep one array again and again, but only the second could be blocked.
    let repeated = parts(&run, "repeated")[0];
    assert_share(repeated, "DRAM", |it| it.capacity, 0.0);
    assert_share(repeated, "DRAM", |it| it.allocated, 1.0 / 3.0);
    assert_share(parts(&run, "all pairs")[0], "DRAM", |it| it.capacity, 0.8);

    let columns = parts(&run, "columns")[0];
    let memory = columns.memory.as_ref().unwrap();
    assert_eq!(memory.stride, Some(4096));
    assert!(
        (memory.line_use.unwrap() - 0.125).abs() < 0.01,
        "{memory:?}"
    );
    assert_share(columns, "L2", |it| it.conflict, 7.0 / 8.0);

    // The second loop fetches two arrays and writes one back.
    assert_share(
        parts(&run, "two loops")[0],
        "DRAM",
        |it| it.produced,
        1.0 / 3.0,
    );

    let scatter = parts(&run, "scatter")[0];
    assert_share(scatter, "DRAM", |it| it.scattered, 1.0);
    assert_eq!(
        scatter
            .memory
            .as_ref()
            .unwrap()
            .placement
            .as_ref()
            .unwrap()
            .huge_pages,
        0.0
    );

    let team = run.region("uneven").detail.as_ref().unwrap().team.as_ref();
    assert!(
        team.is_some_and(|it| it.threads == 2 && it.busiest_over_mean > 1.45),
        "{team:?}"
    );
}

fn hazards(case: &Case) {
    let program = case.compile("tests/advice/hazards.c", &["-fno-tree-vectorize", "-lm"]);
    let mut command = case.rprof_run(&["--twice"], program);
    let run = case.finish(command.env("RPROF_TRACE_GAPS", "off")).whole();
    let own = |region| {
        let mut parts = parts(&run, region).into_iter();
        parts.find(|it| it.recurrence.is_some()).unwrap()
    };
    let each = |part: &Part, count: u64| {
        count as f64 / part.recurrence.as_ref().unwrap().iterations as f64
    };
    let shape = |region| own(region).recurrence.clone().unwrap().shape.unwrap();

    let [chance, pattern] = ["chance", "pattern"].map(own);
    let missed = [chance, pattern].map(|it| each(it, it.hazards.mispredictions.count));
    assert!(
        (0.4..0.6).contains(&missed[0]) && missed[1] < 0.02,
        "{missed:?}"
    );
    assert_eq!(chance.hazards.mispredictions.line, Some(18));
    assert_eq!(chance.hazards.condition.loads, 1);
    assert_eq!(shape("chance").choices, 1);
    assert!(
        chance
            .compiler
            .as_ref()
            .unwrap()
            .contains("-fno-tree-vectorize")
    );

    let [tiny, normal] = ["subnormal", "normal"].map(own);
    assert!(each(tiny, tiny.hazards.subnormals.count) > 0.9, "{tiny:?}");
    assert_eq!(normal.hazards.subnormals.count, 0);

    let [same, varied] = ["same argument", "varied argument"].map(|it| &own(it).calls[0]);
    assert_eq!(
        (same.callee.as_deref(), same.is_imported),
        (Some("sin"), true)
    );
    assert!(
        same.repeated > 0.99 && varied.repeated < 0.01,
        "{same:?} {varied:?}"
    );

    let roots = shape("roots");
    assert_eq!((roots.guarded_calls, roots.repeated_divisors), (1, 1));

    let limit = shape("limit");
    assert_eq!(limit.guarded_scalar.line, Some(28));
    assert!(limit.skipped.stores.is_empty(), "{limit:?}");
    assert_eq!(shape("chance").guarded_scalar.count, 0);

    let text = report::assembly(&run.profile, "chance", &Style::for_file()).unwrap();
    assert!(
        text.contains("% mispredicted") && text.contains("   18  "),
        "{text}"
    );
}
