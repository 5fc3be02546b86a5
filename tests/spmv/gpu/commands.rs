//! The commands, on a stand-in GPU that works.

use std::fs;

use rprof::profile::{Level, read_machine};

use super::{PROBED, Test, assert_has, format, measured, rprof, said, saved};
use crate::support::Case;

pub const TESTS: &[Test] = &[
    ("gpu_probe_finds_the_stand_ins_rates", probe),
    ("gpu_formats_are_predicted_measured_and_saved", formats),
    ("gpu_predictions_need_only_the_machine_file", only_predicted),
    ("gpu_rows_of_unlike_kinds_are_split", split),
    ("gpu_calibration_is_cached", cached),
    ("gpu_is_listed_by_doctor", doctor),
];

/// The rates are those in driver.c.
fn probe(case: &Case) {
    let machine = read_machine(&PROBED.0).unwrap();
    let gpu = machine.gpu.as_ref().unwrap();
    for (found, truth) in [
        (machine.compute_roof("f64", 1), 0.4),
        (machine.compute_roof("f32", 1), 0.8),
        (machine.bandwidth_roof("L2", 1), 0.15),
        (machine.bandwidth_roof("DRAM", 1), 0.05),
        (Some(gpu.launch_seconds), 2e-5),
    ] {
        assert!(
            (found.unwrap() / truth - 1.0).abs() < 0.01,
            "{found:?} for {truth}"
        );
    }
    let levels = Vec::from_iter(gpu.levels.iter().map(|it| (it.name.as_str(), it.bytes)));
    assert_eq!(levels, [("L2", 16 << 10), ("DRAM", 1 << 30)]);
    let blocks = gpu.sparse_model.kernels.iter().map(|it| it.block_threads);
    assert_eq!(Vec::from_iter(blocks), [256; 12]);
    assert_has(&PROBED.1, &["GPU: Stand-in GPU", "Roofline:", "20.0 us"]);
    let shown = rprof(case, "probe --machine GPU").output().unwrap();
    assert_eq!(String::from_utf8(shown.stdout).unwrap(), PROBED.1);
}

fn formats(case: &Case) {
    let text = said(&mut rprof(case, "spmv banded:500,9 --gpu --machine GPU"), 0);
    assert_has(
        &text,
        &[
            "declared",
            "on the GPU",
            "chosen: dia 256",
            "the speed of cusparse",
        ],
    );
    assert!(
        !text.contains("warning") && !text.contains("note:"),
        "{text}"
    );
    let profile = saved(case);
    let all = "csr_scalar csr_vector csr_balanced coo ell dia hyb sell cusparse";
    assert_eq!(measured(&profile).join(" "), all);
    let errors = profile.formats.iter().filter_map(|it| it.error());
    let error = rprof_kernels::sparse::fit::median(errors.map(f64::abs));
    assert!(error < 0.1, "{text}");

    let dia = profile
        .regions
        .iter()
        .find(|row| row.name == "dia")
        .unwrap();
    assert_eq!(dia.flops.value(), Some(2 * 9 * 500));
    assert_eq!(
        dia.bytes_at(Level::Dram),
        Some(8 * 9 * 500 + 16 * 500 - (16 << 10))
    );
    assert_eq!(dia.seconds.value(), format(&profile, "dia").seconds);
    assert_eq!(profile.paths, [["dia, predicted", "dia"]]);
    for format in ["table", "json", "csv", "markdown", "svg", "html"] {
        let words = format!("report rprof.json --format {format}");
        assert_has(&said(&mut rprof(case, &words), 0), &["csr_balanced"]);
    }
}

fn only_predicted(case: &Case) {
    let words = "spmv power-law:900 --gpu --machine GPU";
    said(&mut rprof(case, words), 0);
    let with_gpu = saved(case);
    let text = said(rprof(case, words).env("GPU_INIT_ERROR", "100"), 0);
    assert_has(
        &text,
        &["Nothing was measured, since the NVIDIA driver finds no GPU"],
    );
    let without = saved(case);
    assert_eq!(
        (measured(&without).len(), &without.chosen),
        (0, &with_gpu.chosen)
    );
    for it in &without.formats {
        assert_eq!(
            it.predicted_seconds,
            format(&with_gpu, &it.name).predicted_seconds
        );
    }

    let other = fs::read_to_string(&PROBED.0)
        .unwrap()
        .replace("Stand-in", "Other");
    fs::write(case.directory.join("other.json"), other).unwrap();
    let text = said(
        &mut rprof(case, "spmv dense:9 --gpu --machine other.json"),
        0,
    );
    assert_has(&text, &["GPU 0 is of another kind"]);
}

fn split(case: &Case) {
    let text = said(&mut rprof(case, "spmv mixed:2000 --gpu --machine GPU"), 0);
    assert_has(&text, &["split: rows 1 to", "chosen: split"]);
    let profile = saved(case);
    let blocks = &format(&profile, "split").blocks;
    assert_eq!((blocks[0].name.as_str(), blocks[0].first_row), ("dia", 0));
    assert!((900..=1000).contains(&blocks[0].rows), "{text}");
    assert_eq!(blocks.iter().map(|it| it.rows).sum::<u64>(), 2000);
    assert!(measured(&profile).contains(&"split"));
}

/// A second calibration would meet the fault.
fn cached(case: &Case) {
    let directory = std::path::Path::new(&PROBED.0).parent().unwrap();
    let run = |words| {
        let mut command = rprof(case, words);
        command
            .env("XDG_CACHE_HOME", directory)
            .env("GPU_FAULT", "peak_f32");
        command
    };
    said(&mut run("spmv dense:9 --gpu"), 0);
    assert_eq!(saved(case).machine, read_machine(&PROBED.0).unwrap());
    let text = said(&mut run("spmv dense:9 --gpu --reprobe"), 125);
    assert_has(
        &text,
        &["cannot measure the Stand-in GPU", "illegal memory access"],
    );
}

fn doctor(case: &Case) {
    let output = rprof(case, "doctor").output().unwrap();
    let text = String::from_utf8(output.stdout).unwrap();
    let gpu = "Stand-in GPU, compute capability 8.6, 2 multiprocessors, 1.07 GB";
    assert_has(
        &text,
        &["GPU 0 ", gpu, "driver for 12.4; cuSPARSE 12.3; NVRTC 12.4"],
    );
}
