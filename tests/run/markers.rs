//! The files that `rprof markers` writes, built in the ways that users build.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use libtest_mimic::Trial;

use crate::compiler_finds;
use crate::support::{Case, ROOT, RPROF, succeeds, trial};

const BOTH_PARTS: &[(&str, u64, u64)] = &[("main", 1, 11), ("part", 1, 10)];
const STRICT: &str = "-Wall -Wextra -Werror -pedantic -Wshadow -Wconversion -Wcast-qual -Wundef";

pub fn trials() -> Vec<Trial> {
    let has_cxx = succeeds(&["c++", "--version"]);
    let has_static_libc = compiler_finds(&[], "libc.a");
    let builds = [
        (
            "c99",
            true,
            "cc -std=c99 -O0 -Wmissing-prototypes main.c part.c",
        ),
        ("no_pie", true, "cc -O2 -fno-pie -no-pie main.c part.c"),
        ("static", has_static_libc, "cc -O2 -static main.c part.c"),
        (
            "static_pie",
            has_static_libc,
            "cc -O2 -fpie -static-pie main.c part.c",
        ),
        ("lto", true, "cc -O3 -flto main.c part.c"),
        (
            "gc_sections",
            true,
            "cc -Os -ffunction-sections -fdata-sections -Wl,--gc-sections -s main.c part.c",
        ),
        (
            "cxx11",
            has_cxx,
            "c++ -std=c++11 -O2 -Wold-style-cast -Wzero-as-null-pointer-constant scoped.cpp",
        ),
        ("cxx20_lto", has_cxx, "c++ -std=c++20 -O2 -flto scoped.cpp"),
    ];
    let builds = builds.map(|(name, can_run, line)| {
        trial(
            &format!("markers::a_{name}_build_has_its_regions"),
            can_run,
            move |case| {
                check(case, &build(case, "program", line), &[], BOTH_PARTS);
            },
        )
    });
    let others = crate::trials![
        a_rust_build_has_its_regions,
        a_library_may_be_loaded_and_unloaded,
        unloading_a_library_does_not_hide_a_later_exit_call,
        a_first_marker_in_a_destructor_is_no_early_exit,
        rprof_disable_compiles_markers_away,
        a_variable_that_names_no_runtime_is_ignored,
        a_directory_that_cannot_be_made_is_named,
    ];
    builds.into_iter().chain(others).collect()
}

fn sources() -> PathBuf {
    Path::new(ROOT).join("tests/run/programs/marked")
}

#[track_caller]
fn stdout_of(command: &mut Command) -> String {
    let output = command.output().unwrap();
    assert!(output.status.success(), "{output:?}");
    String::from_utf8(output.stdout).unwrap()
}

fn write_markers(case: &Case) -> PathBuf {
    let directory = case.directory.join("new/markers");
    stdout_of(Command::new(RPROF).arg("markers").arg(&directory));
    directory
}

fn build(case: &Case, name: &str, line: &str) -> PathBuf {
    let (compiler, arguments) = line.split_once(' ').unwrap();
    let built = case.directory.join(name);
    let mut command = Command::new(compiler);
    command
        .current_dir(sources())
        .args(STRICT.split(' '))
        .args(arguments.split(' '));
    stdout_of(
        command
            .arg("-I")
            .arg(write_markers(case))
            .arg("-o")
            .arg(&built),
    );
    built
}

/// Runs a program without rprof, and with it.
fn check(case: &Case, program: &Path, arguments: &[&Path], regions: &[(&str, u64, u64)]) {
    assert_eq!(stdout_of(Command::new(program).args(arguments)), "done\n");
    let run = case
        .finish(case.rprof_run(&["--twice"], program).args(arguments))
        .whole();
    assert_eq!(run.stdout, "done\n");
    run.assert_regions(regions);
    run.assert_no_warning("runs-differ");
    run.assert_no_warning("region-left-open");
}

fn a_rust_build_has_its_regions(case: &Case) {
    let manifest = format!(
        "[workspace]\n\
         [package]\nname = 'scoped'\nedition = '2021'\n\
         [[bin]]\nname = 'scoped'\npath = '{}'\n\
         [dependencies]\nrprof-markers.path = '{}'\n",
        sources().join("scoped.rs").display(),
        write_markers(case).join("rprof-markers").display()
    );
    fs::write(case.directory.join("Cargo.toml"), manifest).unwrap();
    let mut cargo = Command::new(env!("CARGO"));
    cargo.args(["build", "--release", "--offline", "--target-dir", "target"]);
    stdout_of(
        cargo
            .current_dir(&case.directory)
            .env("RUSTFLAGS", "-Dwarnings"),
    );
    check(
        case,
        &case.directory.join("target/release/scoped"),
        &[],
        BOTH_PARTS,
    );
}

fn loader_and_library(case: &Case) -> (PathBuf, PathBuf) {
    let library = build(case, "libpart.so", "cc -O2 -fPIC -shared part.c");
    (case.program("marked/loader.c", &["-ldl"]), library)
}

fn a_library_may_be_loaded_and_unloaded(case: &Case) {
    let (loader, library) = loader_and_library(case);
    check(
        case,
        &loader,
        &[&library],
        &[("main", 1, 21), ("part", 2, 20)],
    );
}

fn unloading_a_library_does_not_hide_a_later_exit_call(case: &Case) {
    let (loader, library) = loader_and_library(case);
    assert!(
        case.finish(case.rprof_run(&[], loader).arg(library).arg("_exit"))
            .profile
            .partial
    );
}

fn a_first_marker_in_a_destructor_is_no_early_exit(case: &Case) {
    check(
        case,
        &build(case, "program", "cc -O2 at_exit.c part.c"),
        &[],
        &[("part", 1, 10)],
    );
}

fn rprof_disable_compiles_markers_away(case: &Case) {
    check(
        case,
        &build(case, "program", "cc -std=c99 -DRPROF_DISABLE main.c part.c"),
        &[],
        &[],
    );
}

fn a_variable_that_names_no_runtime_is_ignored(case: &Case) {
    let program = build(case, "program", "cc main.c part.c");
    let other = case.directory.join("other");
    fs::write(&other, "some other file").unwrap();
    for path in [&other, &case.directory, &case.directory.join("missing")] {
        assert_eq!(
            stdout_of(Command::new(&program).env("RPROF_RUNTIME", path)),
            "done\n"
        );
    }
}

fn a_directory_that_cannot_be_made_is_named(case: &Case) {
    let file = case.directory.join("file");
    fs::write(&file, "").unwrap();
    let output = Command::new(RPROF)
        .arg("markers")
        .arg(&file)
        .output()
        .unwrap();
    assert_eq!(output.status.code(), Some(125));
    assert!(String::from_utf8_lossy(&output.stderr).contains(file.to_str().unwrap()));
}
