//! Saved studies, recorded and made up, as `rprof report` shows them.

use std::path::Path;

use libtest_mimic::Trial;
use rprof::report::{Selection, Style};
use rprof::tools::study::Study;
use rprof::tools::study::findings::Analysed;
use rprof::tools::study::report::Report;
use serde_json::{Value, json};

use crate::support::ROOT;
use crate::{Case, assert_mentions};

pub fn trials() -> Vec<Trial> {
    trials![
        recorded_studies_read_well,
        the_same_times_are_blamed_on_bandwidth_or_on_serial_code,
        a_point_above_its_roof_is_said_in_text_and_picture,
        an_overhead_gives_a_best_thread_count,
        predictions_are_over_the_smallest_count,
        weak_scaling_fits_gustafsons_law_and_checks_the_work,
        threads_without_cpus_are_left_out_of_the_fit,
        a_winner_within_the_noise_is_called_a_tie,
        a_damaged_study_is_refused_or_shown_but_never_a_panic,
    ]
}

const KINDS: [&str; 3] = ["scale", "sweep", "tune"];
const STYLE: Style = Style {
    width: 80,
    colour: false,
    unicode: true,
};

fn fixture(kind: &str) -> Value {
    let path = Path::new(ROOT).join(format!("fixtures/study-{kind}.json"));
    serde_json::from_slice(&std::fs::read(path).unwrap()).unwrap()
}

impl Case {
    fn shows(&self, study: &Value, options: &str, status: i32) -> String {
        std::fs::write(self.directory.join("study.json"), study.to_string()).unwrap();
        self.says(&format!("report study.json {options}"), status)
    }
}

/// A study on 64 CPUs whose memory saturates at four times what one thread gets.
fn scaling(seconds: fn(f64) -> f64, dram_bytes: u64) -> Value {
    let counts = [1, 2, 4, 8, 16, 32, 64];
    let point = |threads: u32| {
        let seconds = seconds(threads.into());
        json!({ "values": { "threads": threads.to_string() }, "total": {
            "name": "total", "threads": threads, "runs": [seconds * 0.995, seconds, seconds * 1.005],
            "seconds": seconds, "cpu_seconds": seconds * f64::from(threads), "flops": 1_000_000_000,
            "bytes": { "L1": dram_bytes, "DRAM": dram_bytes },
        }})
    };
    let compute = |n| json!({ "name": "fma", "precision": "f64", "threads": n, "gflops": 50 * n });
    let memory = |n: u32| json!({ "level": "DRAM", "pattern": "load", "threads": n, "gbytes_per_s": 10 * n.min(4) });
    json!({
        "format": 1, "study": "scale", "command": ["./app"], "cpus": 64, "ending": "complete",
        "parameters": [{ "name": "threads", "values": counts.map(|n| n.to_string()) }],
        "laws": ["amdahl", "amdahl-linear", "amdahl-log"],
        "points": counts.map(point),
        "machine": { "compute": counts.map(compute), "bandwidth": counts.map(memory) },
    })
}

fn recorded_studies_read_well(case: &Case) {
    for kind in KINDS {
        case.shows(&fixture(kind), "-o out.txt", 0);
        let text = case.text("out.txt");
        assert!(text.lines().all(|line| line.chars().count() <= 80));
        // The roofline has tests of its own.
        let (own, roofline) = text.split_once("\nGFLOP/s with").unwrap();
        insta::assert_snapshot!(kind, own);
        assert_mentions(roofline, &["path:"]);

        case.shows(&fixture(kind), "-o out.json", 0);
        assert_eq!(case.json("out.json")["points"], fixture(kind)["points"]);
        let parameter = fixture(kind)["parameters"][0]["name"].clone();
        let table = case.shows(&fixture(kind), "--format csv", 0);
        assert_mentions(&table, &[&format!(" {}=", parameter.as_str().unwrap())]);
        case.shows(&fixture(kind), "-o out.svg", 0);
        assert_mentions(
            &case.text("out.svg"),
            &[&format!("rprof {kind}"), "GFLOP/s"],
        );
    }
}

fn the_same_times_are_blamed_on_bandwidth_or_on_serial_code(case: &Case) {
    let blame = |dram_bytes| case.shows(&scaling(|n| 0.25 + 0.75 / n, dram_bytes), "", 0);
    let law = "Amdahl's law, with 25% serial";
    assert_mentions(
        &blame(9_000_000_000),
        &[law, "limit: DRAM bandwidth, not serial code"],
    );
    assert_mentions(
        &blame(90_000_000),
        &[law, "limit: serial code or uneven work"],
    );

    let mut busy = scaling(|n| 0.25 + 0.75 / n, 90_000_000);
    busy["warnings"] = json!([{ "kind": "machine-busy", "message": "Other work." }]);
    assert_mentions(
        &case.shows(&busy, "", 0),
        &["limit: perhaps only the other work"],
    );
}

fn a_point_above_its_roof_is_said_in_text_and_picture(case: &Case) {
    let study = scaling(|n| 1.0 / n, 9_000_000_000);
    assert_mentions(&case.shows(&study, "", 0), &["above the DRAM roof"]);
    case.shows(&study, "-o out.svg", 0);
    assert_mentions(&case.text("out.svg"), &["above the DRAM roof"]);
}

fn an_overhead_gives_a_best_thread_count(case: &Case) {
    let study = scaling(|n| 0.001 + 0.999 / n + 0.0001 * n, 1000);
    let mentions = [
        "overhead of 1.0e-4 (n - 1)",
        "best: 100 threads (",
        "Beyond 64, this is extrapolated",
    ];
    assert_mentions(&case.shows(&study, "", 0), &mentions);
}

fn predictions_are_over_the_smallest_count(case: &Case) {
    let shown = |seconds| {
        let mut study = scaling(seconds, 1000);
        study["points"].as_array_mut().unwrap().remove(0);
        case.shows(&study, "", 0)
    };
    let text = shown(|n| 0.25 + 0.75 / n);
    assert_mentions(&text, &["Efficiency falls to 50% at 7 threads"]);
    // 0.52 s with 2 threads, and 0.2 s with 10.
    let text = shown(|n| 1.0 / n + 0.01 * n);
    assert_mentions(&text, &["at 2.60 times the speed of 2."]);
}

fn weak_scaling_fits_gustafsons_law_and_checks_the_work(case: &Case) {
    let mut study = scaling(|n| n / (0.05 + 0.95 * n), 1000);
    study["laws"] = json!(["gustafson"]);
    let mentions = [
        "Gustafson's law, with 5.0% serial",
        "--weak assumes that they grow",
    ];
    assert_mentions(&case.shows(&study, "", 0), &mentions);
}

fn threads_without_cpus_are_left_out_of_the_fit(case: &Case) {
    let mut study = scaling(|n| 0.02 + 0.98 / n.min(8.0), 1000);
    study["cpus"] = json!(8);
    let mentions = [
        "with 2.0% serial",
        "with 8 CPUs, 16 threads or more take turns",
    ];
    assert_mentions(&case.shows(&study, "", 0), &mentions);
}

fn a_winner_within_the_noise_is_called_a_tie(case: &Case) {
    let mut study = fixture("tune");
    let point = |block: &str, runs: [f64; 4]| json!({ "values": { "block": block }, "total": { "runs": runs } });
    study["region"] = Value::Null;
    study["points"] = json!([
        point("8", [2.0, 2.1, 2.0, 2.2]),
        point("16", [1.0, 1.1, 1.02, 1.07]),
        point("32", [1.05, 0.99, 1.01, 1.08]),
    ]);
    let mentions = [
        "best: block=32, 1.99 times as fast",
        "cannot be told from block=16.",
    ];
    assert_mentions(&case.shows(&study, "", 0), &mentions);
}

fn a_damaged_study_is_refused_or_shown_but_never_a_panic(case: &Case) {
    let mut study = fixture("scale");
    study["points"] = json!(3);
    assert_mentions(&case.shows(&study, "", 125), &["study.json is damaged"]);
    study["format"] = json!(2);
    assert_mentions(&case.shows(&study, "", 125), &["upgrade rprof"]);

    let odd = json!([
        0,
        -1,
        1e308,
        1e-320,
        u32::MAX,
        [],
        [0],
        [-1, 1e308],
        {},
        null,
        "0",
        "\u{1b}<b>"
    ]);
    let (odd, mut random) = (odd.as_array().unwrap(), fastrand::Rng::with_seed(1));
    let (originals, mut shown) = (KINDS.map(fixture), 0);
    for round in 0..300 {
        let mut json = originals[round % 3].clone();
        let mut places = vec!["/parameters".into(), "/points".into(), "/laws".into()];
        for point in 0..4 {
            let within = [
                "values",
                "values/threads",
                "values/n",
                "total/runs",
                "regions",
                "regions/0/runs",
                "regions/0/seconds",
                "regions/0/flops",
                "regions/0/bytes/L1",
                "regions/0/name",
            ];
            places.extend(within.map(|place| format!("/points/{point}/{place}")));
        }
        for _ in 0..2 {
            let place: &String = &places[random.usize(..places.len())];
            if let Some(value) = json.pointer_mut(place) {
                *value = odd[random.usize(..odd.len())].clone();
            }
        }
        let Ok(study) = serde_json::from_value::<Study>(json) else {
            continue;
        };
        let report = Report::new(&study, &Selection::default());
        assert!(!report.terminal(&STYLE).contains('\x1b'));
        serde_json::to_string(&Analysed::new(&study)).unwrap();
        if round % 5 == 0 {
            let svg = report.svg();
            assert!(!svg.contains("<b>") && !svg.contains("NaN"), "{svg}");
        }
        shown += 1;
    }
    assert!(shown > 30, "{shown}");
}
