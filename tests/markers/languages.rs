//! The examples and the files of `rprof markers`, built as their comments say.

use libtest_mimic::Trial;

use crate::support::{Case, succeeds, trial};
use crate::{PYTHON, has};

const STRICT_FORTRAN: &str = "gfortran -O2 -std=f2008 -Wall -Wextra -pedantic -Werror";

pub fn trials() -> Vec<Trial> {
    let has_fortran = has("gfortran");
    let has_pip = succeeds(&[PYTHON, "-m", "pip", "--version"]);
    let has_numpy = succeeds(&[PYTHON, "-c", "import numpy"]);
    let has_all = has("cmake") && has("make") && has("c++") && has_fortran;
    vec![
        trial("c builds with pkg-config", has("pkg-config"), pkg_config),
        trial("c, c++ and fortran build with cmake", has_all, cmake),
        trial("the rust example is exact", true, rust),
        trial("fortran needs gfortran alone", has_fortran, fortran),
        trial("fortran names are trimmed", has_fortran, fortran_names),
        trial("pip installs offline", has_pip && has_numpy, pip),
        trial("python threads and children", has(PYTHON), python),
        trial("every file has rprof's version", true, versions),
    ]
}

#[track_caller]
fn check_example(case: &Case, command: &[&str]) {
    const OUTPUT: &str = "29999700\n";
    assert_eq!(case.shell(&command.join(" ")), OUTPUT);
    let run = case.profile(&["--no-cache-model"], command);
    let row = run.region("axpy");
    assert_eq!(
        (row.calls, row.flops.value()),
        (Some(100), Some(20_000_000))
    );
    assert_eq!(run.stdout, OUTPUT);
}

fn pkg_config(case: &Case) {
    case.shell(
        "$RPROF markers first; mv first moved; export PKG_CONFIG_PATH=$PWD/moved
         $CC $(pkg-config --cflags --libs rprof) $EXAMPLES/axpy.c -o axpy
         test -f $(pkg-config --variable fortran_source rprof)",
    );
    check_example(case, &["./axpy"]);
}

fn cmake(case: &Case) {
    case.shell(
        "$RPROF markers 'with space'; unset CC
         cmake -S $EXAMPLES -B build \"-DCMAKE_PREFIX_PATH=$PWD/with space\" -DCMAKE_BUILD_TYPE=Release
         cmake --build build",
    );
    for program in ["build/axpy-c", "build/axpy-cpp", "build/axpy-fortran"] {
        check_example(case, &[program]);
    }
}

fn rust(case: &Case) {
    case.shell(
        "$RPROF markers files; mkdir src; cp $EXAMPLES/axpy.rs src/main.rs
         printf '[workspace]\\n[package]\\nname = \"axpy\"\\nedition = \"2021\"\\n' > Cargo.toml
         $CARGO add --offline rprof-markers --path files/rprof-markers
         $CARGO build --offline --release --target-dir target",
    );
    check_example(case, &["target/release/axpy"]);
}

fn fortran(case: &Case) {
    case.shell("$RPROF markers files");
    for flags in ["-O0 -fcheck=all -fdefault-integer-8", "-O3 -flto -static"] {
        let sources = "files/rprof.f90 $EXAMPLES/axpy.f90";
        case.shell(&format!("{STRICT_FORTRAN} {flags} {sources} -o axpy"));
        check_example(case, &["./axpy"]);
    }
    case.shell("for path in axpy.txt files missing; do echo other > axpy.txt; RPROF_RUNTIME=$path ./axpy; done");
}

fn fortran_names(case: &Case) {
    case.shell(&format!(
        "$RPROF markers files; $CC -c $SOURCES/work.c
         {STRICT_FORTRAN} -fopenmp files/rprof.f90 $SOURCES/work.f90 $SOURCES/own.f90 work.o -o own"
    ));
    let regions = [("racing", 40, 0), (" two words", 1, 70), ("two", 1, 0)];
    case.profile(&["--twice"], &["./own"]).has_only(&regions);
}

fn pip(case: &Case) {
    case.shell(&format!(
        "$RPROF markers files; cp $EXAMPLES/axpy.py .
         (cd files/python; {PYTHON} -c 'import build_backend; build_backend.build_sdist(\"../..\")')
         {PYTHON} -m pip install --no-index --no-cache-dir --target . rprof-*.tar.gz
         test -f rprof/py.typed"
    ));
    check_example(case, &[PYTHON, "axpy.py"]);
}

fn python(case: &Case) {
    let alone = case.shell(&format!(
        "$RPROF markers files >/dev/null; cp -r files/python/rprof $SOURCES/concurrent_regions.py .
         $CC -shared $SOURCES/work.c -o libwork.so
         {PYTHON} concurrent_regions.py
         RPROF_RUNTIME=files/rprof.h {PYTHON} concurrent_regions.py"
    ));
    assert_eq!(alone, "task False\ntask True\n");
    let run = case.profile(&["--no-cache-model"], &[PYTHON, "concurrent_regions.py"]);
    assert_eq!(run.stdout, "task True\n");
    assert_eq!(run.warnings("end-without-begin"), [""; 0]);
    for (name, calls, flops) in [
        ("task", 6, 2301),
        ("generator", 1, 7),
        ("raises", 1, 9),
        ("by hand", 1, 2),
    ] {
        let row = run.region(name);
        assert_eq!(
            (row.calls, row.flops.value()),
            (Some(calls), Some(flops)),
            "{name}"
        );
    }
    assert!(
        run.region("parent").flops.value() < Some(1000),
        "it has a child's"
    );
    // The interpreter works out timeouts in floating point.
    for (name, flops) in [("threads é", 300), ("coroutine", 1)] {
        let found = run.region(name).flops.value().unwrap();
        assert!((flops..flops + 100).contains(&found), "{name}: {found}");
    }
}

fn versions(case: &Case) {
    let version = env!("CARGO_PKG_VERSION");
    case.shell(&format!(
        "$RPROF markers .
         for file in rprof.pc rprof-config-version.cmake python/build_backend.py rprof-markers/Cargo.toml
         do grep -Fw {version} $file; done"
    ));
}
