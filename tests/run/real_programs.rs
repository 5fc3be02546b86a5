//! Unmodified libraries and interpreters, profiled by an ordinary user.

use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::Command;

use libtest_mimic::Trial;

use crate::support::{Case, Profiled, ROOT, RPROF, machine_file, succeeds};
use crate::{assert_within, compiler_finds};

const PYTHON: &str = "/usr/bin/python3";
const FLOPS: f64 = 2.0 * 2000.0 * 2000.0 * 2000.0;

pub fn trials() -> Vec<Trial> {
    let has_two_cpus = std::thread::available_parallelism().unwrap().get() >= 2;
    crate::trials![
        markers_need_no_privilege,
        a_two_thread_dgemm_does_2n3_flops if has_two_cpus && compiler_finds(&[], "libopenblas.so"),
        a_numpy_product_does_2n3_flops if succeeds(&[PYTHON, "-c", "import numpy"]),
    ]
}

/// Runs `command` beside a copy of `file`, as nobody if the tests run as root.
fn as_ordinary_user(file: &Path, command: &[&str]) -> Profiled {
    const NOBODY: u32 = 65534;
    // That user may be unable to reach the build directory.
    let directory = tempfile::tempdir().unwrap();
    let case = Case {
        directory: directory.path().into(),
    };
    fs::set_permissions(&case.directory, Permissions::from_mode(0o777)).unwrap();
    let mut install = Command::new("install");
    install
        .arg(RPROF)
        .arg(machine_file())
        .arg(file)
        .arg(&case.directory);
    assert!(install.status().unwrap().success());

    let mut rprof = Command::new(case.directory.join("rprof"));
    rprof
        .args([
            "run",
            "--backend",
            "instrument",
            "--machine",
            "machine.json",
            "--",
        ])
        .args(command);
    rprof
        .current_dir(&case.directory)
        .env("OPENBLAS_NUM_THREADS", "2");
    // SAFETY: takes nothing and cannot fail.
    if unsafe { libc::geteuid() } == 0 {
        rprof.uid(NOBODY).gid(NOBODY);
    }
    case.finish(&mut rprof).whole()
}

fn markers_need_no_privilege(case: &Case) {
    let run = as_ordinary_user(&case.program("regions.c", &[]), &["./regions", "processes"]);
    run.assert_regions(&[("parent", 1, 1), ("task", 3, 111)]);
}

fn a_two_thread_dgemm_does_2n3_flops(case: &Case) {
    let run = as_ordinary_user(&case.program("dgemm.c", &["-lopenblas"]), &["./dgemm"]);
    assert_within(
        0.01,
        run.region("dgemm").flops.value().unwrap() as f64,
        FLOPS,
    );
    assert_eq!(run.region("dgemm").threads, Some(2));
}

fn a_numpy_product_does_2n3_flops(_: &Case) {
    let script = Path::new(ROOT).join("tests/run/programs/matmul.py");
    let run = as_ordinary_user(&script, &[PYTHON, "matmul.py"]);
    assert_eq!(run.stdout, "4000.0\n");
    assert_within(0.01, run.profile.total.flops.value().unwrap() as f64, FLOPS);
}
