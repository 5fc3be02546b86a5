//! Rows for the functions and loops of programs without markers.

mod estimates;
mod python;
mod source_loops;
#[path = "../support/mod.rs"]
mod support;
mod threads;
mod tree;

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use rprof::profile::{Profile, Row, Source};
use support::{Case, ROOT, run_trials, succeeds, trial};

const NEST: &str = "tests/code/programs/nest.cpp";
const CALLS: u64 = 60_000;
const ROWS: u64 = 50;
const COLUMNS: u64 = 70;
const NEST_FLOPS: u64 = CALLS * ROWS * (COLUMNS + 1);
const RELAX: &str = "grid::relax<double>";

fn main() {
    let has = |tool| succeeds(&[tool, "--version"]);
    let (cpp, binutils) = (has("c++"), has("c++") && has("objcopy"));
    let trials = [
        trial("a_nest_has_exact_counts_names_and_lines", cpp, |case| {
            check_nest(&profile(case, &[], &nest(case)))
        }),
        trial("two_runs_give_the_same_counts", cpp, |case| {
            check_nest(&profile(case, &["--twice"], &nest(case)))
        }),
        trial(
            "time_is_sampled_by_ptrace_where_perf_event_is_denied",
            cpp,
            without_perf_event,
        ),
        trial(
            "a_separate_debug_file_is_followed",
            binutils,
            separate_debug_file,
        ),
        trial(
            "stripped_code_shows_as_module_and_offset",
            binutils,
            stripped,
        ),
        trial(
            "fortran_module_procedures_are_demangled",
            has("gfortran"),
            fortran,
        ),
        trial(
            "generated_code_takes_its_name_from_a_perf_map_or_jitdump",
            true,
            generated,
        ),
    ];
    let topics = [
        estimates::trials,
        python::trials,
        source_loops::trials,
        threads::trials,
        tree::trials,
    ];
    run_trials(
        trials
            .into_iter()
            .chain(topics.iter().flat_map(|it| it()))
            .collect(),
    )
}

fn nest(case: &Case) -> PathBuf {
    case.compile(NEST, &["-fno-tree-vectorize", "-fno-unroll-loops"])
}

fn profile(case: &Case, options: &[&str], program: &Path) -> Profile {
    case.finish(&mut case.rprof_run(options, program))
        .whole()
        .profile
}

#[track_caller]
fn named<'a>(rows: &'a [Row], name: &str) -> &'a Row {
    let names: Vec<_> = rows.iter().map(|row| &row.name).collect();
    rows.iter()
        .find(|row| row.name == name)
        .unwrap_or_else(|| panic!("no {name} among {names:?}"))
}

fn line_marked(mark: &str) -> Option<u32> {
    let source = fs::read_to_string(Path::new(ROOT).join(NEST)).unwrap();
    (1..)
        .zip(source.lines())
        .find(|(_, line)| line.ends_with(&format!("// {mark}")))
        .map(|(number, _)| number)
}

fn check_nest(profile: &Profile) {
    let function = named(&profile.functions, RELAX);
    assert_eq!(
        (function.calls, function.flops.value(), function.threads),
        (Some(CALLS), Some(NEST_FLOPS), Some(1))
    );
    assert!(
        function
            .file
            .as_ref()
            .is_some_and(|file| file.ends_with(NEST))
    );
    assert_eq!(function.seconds.source().cloned().unwrap(), Source::Sampled);
    assert!(function.seconds.error().unwrap() > 0.0 && function.seconds.value().is_some());
    assert_eq!(profile.functions[0].name, RELAX);

    let inner = named(&profile.loops, &format!("grid::row_sum<double> in {RELAX}"));
    let elements = CALLS * ROWS * COLUMNS;
    assert_eq!(
        (inner.calls, inner.iterations, inner.line),
        (Some(CALLS * ROWS), Some(elements), line_marked("inner"))
    );
    assert_eq!(
        (inner.flops.value(), inner.load_bytes, inner.store_bytes),
        (Some(elements), Some(8 * elements), Some(0))
    );
    assert_eq!(inner.flops_by_width, [("scalar".into(), elements)].into());

    let outer = named(&profile.loops, RELAX);
    assert_eq!(
        (outer.calls, outer.flops.value(), outer.line),
        (Some(CALLS), Some(CALLS * ROWS), line_marked("outer"))
    );
}

fn without_perf_event(case: &Case) {
    let plain = case.rprof_run(&[], nest(case));
    let mut denied = case.denying(libc::SYS_perf_event_open, &plain);
    check_nest(&case.finish(&mut denied).whole().profile);
}

fn objcopy(case: &Case, arguments: &[&str]) {
    assert!(
        Command::new("objcopy")
            .args(arguments)
            .current_dir(&case.directory)
            .status()
            .unwrap()
            .success()
    );
}

fn separate_debug_file(case: &Case) {
    let program = nest(case);
    objcopy(
        case,
        &[
            "--only-keep-debug",
            "--compress-debug-sections",
            "nest",
            "nest.debug",
        ],
    );
    objcopy(
        case,
        &["--strip-all", "--add-gnu-debuglink=nest.debug", "nest"],
    );
    check_nest(&profile(case, &[], &program));
}

fn stripped(case: &Case) {
    let program = nest(case);
    let symbols =
        String::from_utf8(Command::new("nm").arg(&program).output().unwrap().stdout).unwrap();
    let address = symbols
        .lines()
        .find(|line| line.contains("relax"))
        .unwrap()
        .split(' ')
        .next()
        .unwrap();
    objcopy(case, &["--strip-all", "nest"]);
    let profile = profile(case, &[], &program);
    let function = named(
        &profile.functions,
        &format!("nest+0x{}", address.trim_start_matches('0')),
    );
    assert_eq!(
        (function.calls, function.flops.value(), function.line),
        (Some(CALLS), Some(NEST_FLOPS), None)
    );
}

fn fortran(case: &Case) {
    let flags = ["-fno-inline", "-J", case.directory.to_str().unwrap()];
    let profile = profile(
        case,
        &[],
        &case.compile_with("gfortran", "tests/code/programs/solver.f90", &flags),
    );
    let function = profile
        .functions
        .iter()
        .find(|row| row.name.starts_with("solver::scale_all"))
        .unwrap();
    assert_eq!(
        (function.calls, function.flops.value()),
        (Some(100_000), Some(100_000_000))
    );
}

fn generated(case: &Case) {
    let program = case.compile("tests/code/programs/generated.c", &[]);
    let unnamed = profile(case, &[], &program);
    assert!(
        unnamed.functions[0].name.starts_with("[generated]+0x"),
        "{}",
        unnamed.functions[0].name
    );

    let dumped = case
        .finish(case.rprof_run(&[], &program).arg("jitdump"))
        .whole();
    assert_eq!(
        named(&dumped.profile.functions, "dumped").flops.value(),
        Some(100_000_000)
    );

    let run = case
        .finish(case.rprof_run(&[], &program).arg("map"))
        .whole();
    fs::remove_file(&run.stdout).unwrap();
    assert_eq!(
        named(&run.profile.functions, "Sum.run(double)")
            .flops
            .value(),
        Some(100_000_000)
    );
    assert_eq!(
        named(&run.profile.loops, "Sum.run(double)+0x0").iterations,
        Some(100_000_000)
    );
}
