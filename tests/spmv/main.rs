//! `rprof spmv`, and the collection's matrices.

mod gpu;
#[path = "../support/mod.rs"]
mod support;

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::process::{Command, Output};

use rprof::profile::Profile;
use rprof_kernels::Team;
use rprof_kernels::sparse::{Format, Input, Options, Product, market};
use serde_json::Value;
use support::{Case, ROOT, RPROF, machine_file, run_trials, trial};

const HERMITIAN: &str = "%%MatrixMarket matrix coordinate complex hermitian\n";

fn main() {
    let (measures, has_data) = (cfg!(target_arch = "x86_64"), matrices().is_dir());
    gpu::serve_if_asked();
    let trials = vec![
        trial(
            "collection_gives_its_expected_results",
            has_data,
            collection,
        ),
        trial(
            "formats_are_predicted_measured_and_saved",
            measures,
            formats,
        ),
        trial("bad_input_is_refused_before_any_probe", measures, bad_input),
    ];
    run_trials(trials.into_iter().chain(gpu::trials()).collect())
}

fn matrices() -> PathBuf {
    Path::new(ROOT).join("../shared/data/matrices")
}

/// By the name of each matrix.
fn expected() -> serde_json::Map<String, Value> {
    serde_json::from_slice(&fs::read(matrices().join("expected.json")).unwrap()).unwrap()
}

fn collection(_: &Case) {
    let expected = expected();
    assert!(expected.len() >= 17);
    let (team, options) = (Team::new(1, false).unwrap(), Options::tuned());
    for (name, expected) in expected {
        let loaded = market::read(File::open(matrices().join(&name)).unwrap(), 1 << 30).unwrap();
        let matrix = loaded.matrix;
        assert_eq!(loaded.was_complex, expected["field"] == "complex");
        for (key, found) in [
            ("rows", matrix.rows()),
            ("cols", matrix.cols()),
            ("stored_entries", matrix.entries()),
            ("max_row_entries", matrix.longest_row()),
        ] {
            assert_eq!(expected[key], found, "{key} of {name}");
        }
        let [sum, scale] = ["sum_ax", "sum_abs_ax"].map(|key| expected[key].as_f64().unwrap());
        assert!((matrix.checksum() - sum).abs() <= 1e-12 * scale, "{name}");
        let x = Input::new(matrix.cols(), &options).unwrap();
        for layout in Format::ALL.iter().flat_map(|it| it.layouts(&matrix)) {
            let product = Product::new(&matrix, layout, options, &team).unwrap();
            product.multiply(&x, &team, 1);
            assert_eq!(product.check(&matrix), Ok(()), "{name} as {layout:?}");
        }
    }
}

fn rprof(case: &Case, arguments: &[&str]) -> Output {
    let mut command = Command::new(RPROF);
    command.current_dir(&case.directory).args(arguments);
    (command.env("XDG_CACHE_HOME", &case.directory).output()).unwrap()
}

/// One run, since each calibrates. The matrix is an arrow, which suits neither ELL nor DIA.
fn formats(case: &Case) {
    let entries: String = (1..=700).map(|row| format!("{row} 1 2 5\n")).collect();
    let text = format!("{HERMITIAN}700 700 700\n{entries}");
    fs::write(case.directory.join("arrow.mtx"), text).unwrap();
    let machine = machine_file();
    let options = [
        "--backend",
        "instrument",
        "--machine",
        machine.to_str().unwrap(),
    ];
    let output = rprof(case, &[&["spmv", "arrow.mtx"], &options[..]].concat());
    assert!(output.status.success(), "{output:?}");

    let profile: Profile = rprof::profile::read(case.directory.join("rprof.json")).unwrap();
    let matrix = profile.matrix.as_ref().unwrap();
    assert_eq!((matrix.rows, matrix.cols, matrix.entries), (700, 700, 1399));
    assert_eq!(matrix.checksum, Some(2.0 * (100.0 * 28.0 + 699.0)));
    assert!(profile.warnings.iter().any(|it| it.kind == "real-part"));
    let names: Vec<_> = profile.formats.iter().map(|it| it.name.as_str()).collect();
    assert_eq!(names, ["csr", "coo", "ell", "dia", "hyb", "bcsr", "sell"]);
    let chosen = (profile.formats.iter()).find(|it| Some(&it.name) == profile.chosen.as_ref());
    let least = chosen.unwrap().predicted_seconds.unwrap();
    let [path] = &profile.rows_on_paths()[..] else {
        panic!("{:?}", profile.paths);
    };
    assert_eq!(path[0].name, "csr");
    assert_eq!(path.last().map(|row| &row.name), profile.chosen.as_ref());
    for format in &profile.formats {
        let region = profile.regions.iter().find(|row| row.name == format.name);
        if ["ell", "dia"].contains(&format.name.as_str()) {
            assert!(format.skipped.as_ref().unwrap().contains("padding"));
            assert_eq!((format.seconds, region), (None, None));
            continue;
        }
        let (region, products) = (region.unwrap(), format.products.unwrap());
        assert_eq!(products, 276, "they must follow from the size alone");
        assert!(format.predicted_seconds.unwrap() >= least);
        assert_eq!(
            format.seconds,
            Some(region.seconds.value().unwrap() / products as f64)
        );
        let (flops, floor) = (
            region.flops.value().unwrap(),
            2 * format.stored_values * products,
        );
        assert!(
            (floor..=floor * 3 / 2).contains(&flops),
            "{format:?} {flops}"
        );
    }

    let report = rprof(case, &["report", "rprof.json"]);
    for text in [output.stdout, report.stdout] {
        let text = String::from_utf8(text).unwrap();
        for words in ["700 x 700, 1399 entries", "skipped: ell", "chosen: "] {
            assert!(text.contains(words), "{text}");
        }
        assert!(!text.contains(".rs:"), "advice on rprof itself: {text}");
    }
}

fn bad_input(case: &Case) {
    let write = |name, rest| fs::write(case.directory.join(name), format!("{HERMITIAN}{rest}"));
    write("range.mtx", "2 2 1\n3 1 1 1\n").unwrap();
    write("huge.mtx", "9 9 999999999999999\n").unwrap();
    for (arguments, status, words) in [
        (&["range.mtx"][..], 125, "range.mtx: line 3: row 3"),
        (&["huge.mtx"], 125, "GB of memory"),
        (&["dense:99999999"], 125, "GB of memory"),
        (&["absent.mtx"], 125, "there is no file absent.mtx"),
        (&["."], 125, "directory"),
        (&["stencil:9,8"], 2, "expected stencil:SIDE[,5|7|27]"),
        (&["dense:9", "--threads", "60000"], 2, "usable CPUs"),
    ] {
        let output = rprof(case, &[&["spmv"], arguments].concat());
        let message = String::from_utf8_lossy(&output.stderr);
        assert!(message.contains(words), "{message}");
        assert_eq!(output.status.code(), Some(status));
    }
    assert_eq!(fs::read_dir(&case.directory).unwrap().count(), 2);
}
