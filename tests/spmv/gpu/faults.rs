//! The commands, where something is missing or fails.

use std::fs;

use super::{PROBED, Test, assert_has, format, libraries, measured, rprof, said, saved};
use crate::support::{Case, machine_file};

pub const TESTS: &[Test] = &[
    ("gpu_that_is_missing_is_named", missing),
    (
        "gpu_machine_files_that_cannot_serve_are_refused",
        bad_machines,
    ),
    ("gpu_formats_that_do_not_fit_leave_the_others", memory),
    ("gpu_kernel_that_fails_leaves_the_others", failing_kernel),
    (
        "gpu_kernel_that_fails_in_calibration_is_left_out",
        failing_calibration,
    ),
];

const BAND: &str = "spmv banded:500,9 --gpu --machine GPU";

fn missing(case: &Case) {
    let refused = |words, code: &str| said(rprof(case, words).env("GPU_INIT_ERROR", code), 125);
    assert_has(
        &refused("probe --gpu 3", "0"),
        &["no GPU 3: the driver finds 1"],
    );
    assert_has(
        &refused("spmv dense:9 --gpu", "100"),
        &["finds no GPU", "--machine FILE"],
    );
    assert_has(
        &refused("probe --gpu", "34"),
        &["libcuda.so.1) was not found"],
    );
    assert_has(&refused("probe --gpu", "803"), &["SYSTEM_DRIVER_MISMATCH"]);
    let old = said(rprof(case, "probe --gpu").env("GPU_VERSION", "11080"), 125);
    assert_has(&old, &["for CUDA 11.8", "the code of NVRTC 12.4"]);
    let swallowed = said(&mut rprof(case, "spmv --gpu a.mtx"), 2);
    assert_has(&swallowed, &["put --gpu after"]);

    // These hold only where the real library is not among the system's.
    let cache = fs::read("/etc/ld.so.cache").unwrap_or_default();
    let lacks = |library| !String::from_utf8_lossy(&cache).contains(library);
    let with = |words, names: &[&str], status| {
        said(
            rprof(case, words).env("LD_LIBRARY_PATH", libraries(names)),
            status,
        )
    };
    if lacks("libcuda.so") {
        assert_has(&with("probe --gpu", &["nvrtc"], 125), &["was not found"]);
        assert_has(&with(BAND, &["nvrtc"], 0), &["All times are predictions"]);
        if lacks("libnvrtc.so") {
            assert_has(&with("probe --gpu", &["cuda"], 125), &["LD_LIBRARY_PATH"]);
        }
    }
    if lacks("libcusparse.so") {
        assert!(!with(BAND, &["cuda", "nvrtc"], 0).contains("cusparse"));
    }
}

fn bad_machines(case: &Case) {
    let good = fs::read_to_string(&PROBED.0).unwrap();
    let good: serde_json::Value = serde_json::from_str(&good).unwrap();
    for (place, value, words) in [
        ("/sparse_model/version", "0", "another version of rprof"),
        ("/sparse_model/kernels/0/prices/slot", "-1", "damaged"),
        ("/sparse_model/kernels/3/block_threads", "0", "damaged"),
        ("/sparse_model/kernels", "[]", "damaged"),
        ("/levels", "[]", "damaged"),
        ("", "null", "describes no GPU"),
    ] {
        let mut bad = good.clone();
        *bad["machine"]["gpu"].pointer_mut(place).unwrap() = value.parse().unwrap();
        fs::write(case.directory.join("bad.json"), bad.to_string()).unwrap();
        let text = said(
            &mut rprof(case, "spmv dense:9 --gpu --machine bad.json"),
            125,
        );
        assert_has(&text, &[words, "rprof probe --gpu -o"]);
    }
    let mut for_a_cpu = rprof(case, "spmv dense:9 --gpu --machine");
    assert_has(
        &said(for_a_cpu.arg(machine_file()), 125),
        &["describes no GPU"],
    );
    let text = said(&mut rprof(case, "run --machine GPU -- true"), 2);
    assert_has(&text, &["has a GPU's roofs"]);
}

/// The vectors take 8,000 bytes, DIA 36,000, CSR 55,760 and COO 71,680.
fn memory(case: &Case) {
    let text = said(rprof(case, BAND).env("GPU_FREE", "70000"), 0);
    assert_has(&text, &["skipped: coo, since it would take 71.7 kB"]);
    assert_eq!(measured(&saved(case)).len(), 8);

    let mut taken = rprof(case, BAND);
    let text = said(
        taken.env("GPU_FREE", "50000").env("GPU_CLAIM", "99999"),
        125,
    );
    assert_has(&text, &["device memory"]);
    assert_eq!(measured(&saved(case)), ["dia"]);

    let text = said(rprof(case, BAND).env("GPU_FREE", "9000"), 125);
    assert_has(&text, &["no format of this matrix fits in the 9.00 kB"]);
    let text = said(rprof(case, "probe --gpu").env("GPU_FREE", "9000"), 125);
    assert_has(&text, &["device memory"]);
}

fn failing_kernel(case: &Case) {
    for (fault, words) in [
        ("GPU_FAULT", "illegal memory access"),
        ("GPU_CRASH", "SIGKILL"),
        ("GPU_SKIP", "y[0] is NaN"),
    ] {
        assert_has(&said(rprof(case, BAND).env(fault, "dia"), 125), &[words]);
        let profile = saved(case);
        assert!(
            format(&profile, "dia")
                .skipped
                .as_ref()
                .unwrap()
                .contains(words)
        );
        assert_eq!(measured(&profile).len(), 8);
        assert!(measured(&profile).contains(&profile.chosen.as_deref().unwrap()));
    }
}

fn failing_calibration(case: &Case) {
    let text = said(
        rprof(case, "spmv banded:500,9 --gpu").env("GPU_FAULT", "csr_vector"),
        0,
    );
    assert_has(
        &text,
        &["skipped: csr_vector, since its kernel failed in the calibration"],
    );
    assert_eq!(measured(&saved(case)).len(), 8);
    assert!(!case.directory.join("rprof").exists(), "it was cached");
}
