//! Real programs from packages give the same output as natively, with nothing uncounted.

use std::fs;
use std::path::Path;

use libtest_mimic::Trial;

use crate::runs::{Mode, natively};
use crate::support::{Case, ROOT, succeeds, trial};

pub fn trials() -> Vec<Trial> {
    let has = |program: &str| succeeds(&["sh", "-c", &format!("command -v {program}")]);
    let has_lapack = succeeds(&[
        "sh",
        "-c",
        "test -f \"$(gfortran -print-file-name=liblapack.so)\"",
    ]);
    vec![
        python("numpy_and_scipy", "scipy", 2 * 200 * 200 * 200),
        python("numba_jit", "numba", 2 * 100_000),
        trial("real::lapack", has_lapack, |case| {
            natively(
                case,
                "gfortran",
                &["-O2", &input("solve.f90"), "-o", "solve", "-llapack"],
            );
            same_output(case, "./solve", &[], 2 * 200 * 200 * 200 / 3);
        }),
        trial("real::hpcc", has("hpcc"), hpcc),
        trial("real::gromacs", has("gmx"), gromacs),
        trial("real::java", has("javac"), |case| {
            natively(case, "javac", &["-d", ".", &input("Sums.java")]);
            same_output(case, "java", &["-Xmx64m", "Sums"], 2 * 4 * 2_000_000);
        }),
        trial("real::node", has("node"), |case| {
            same_output(case, "node", &[&input("sums.js")], 2 * 5_000_000)
        }),
        trial("real::go", has("go"), |case| {
            natively(case, "go", &["build", "-o", "sums", &input("sums.go")]);
            same_output(case, "./sums", &[], 2 * 4 * 20_000_000);
        }),
    ]
}

fn input(name: &str) -> String {
    format!("{ROOT}/tests/translator/real/{name}")
}

/// The first Python on the path may not be the one that the system's packages are for.
fn python(script: &'static str, module: &str, least_flops: u64) -> Trial {
    let probe =
        format!("import importlib.util, sys; sys.exit(not importlib.util.find_spec('{module}'))");
    let python = ["python3", "/usr/bin/python3"]
        .into_iter()
        .find(|python| succeeds(&[python, "-c", &probe]));
    trial(&format!("real::{script}"), python.is_some(), move |case| {
        same_output(
            case,
            python.unwrap(),
            &[&input(&format!("{script}.py"))],
            least_flops,
        )
    })
}

fn same_output(case: &Case, program: &str, arguments: &[&str], least_flops: u64) {
    same_result(case, program, arguments, least_flops, |stdout| stdout);
}

fn same_result(
    case: &Case,
    program: &str,
    arguments: &[&str],
    least_flops: u64,
    result: impl Fn(String) -> String,
) {
    let native = result(natively(case, program, arguments));
    assert!(!native.is_empty());
    let run = Mode::Default.profile(case, Path::new(program), arguments);
    assert_eq!(result(run.stdout), native);
    assert!(
        run.profile.total.flops.value() >= Some(least_flops),
        "{}",
        run.stderr
    );
}

/// Reads a file, and removes it so that the next run must write its own.
fn take(case: &Case, name: &str) -> String {
    let text = fs::read_to_string(case.directory.join(name)).unwrap();
    fs::remove_file(case.directory.join(name)).unwrap();
    text
}

/// Most of its report is timings, and some of its inputs are seeded by the clock.
fn hpcc(case: &Case) {
    const RESULTS: [&str; 6] = [
        "Success=",
        "HPL_RnormI=",
        "HPL_Xnorm1=",
        "PTRANS_residual=",
        "MPIRandomAccess_Errors=",
        "MPIRandomAccess_LCG_Errors=",
    ];
    fs::copy(input("hpccinf.txt"), case.directory.join("hpccinf.txt")).unwrap();
    // Open MPI would start a daemon that outlives the program.
    let arguments = [
        "OMPI_MCA_ess_singleton_isolated=1",
        "OPENBLAS_NUM_THREADS=1",
        "hpcc",
    ];
    same_result(case, "env", &arguments, 2 * 200 * 200 * 200 / 3, |_| {
        let report = take(case, "hpccoutf.txt");
        let results: Vec<_> = report
            .lines()
            .filter(|line| RESULTS.iter().any(|key| line.starts_with(key)))
            .collect();
        assert!(
            results.len() == RESULTS.len() && results.contains(&"Success=1"),
            "{report}"
        );
        results.join("\n")
    });
}

fn gromacs(case: &Case) {
    fs::copy(input("water.top"), case.directory.join("topol.top")).unwrap();
    natively(
        case,
        "gmx",
        &[
            "solvate",
            "-cs",
            "spc216.gro",
            "-box",
            "1.9",
            "-o",
            "conf.gro",
            "-p",
            "topol.top",
        ],
    );
    natively(case, "gmx", &["grompp", "-f", &input("water.mdp")]);
    let arguments = [
        "mdrun", "-ntmpi", "1", "-ntomp", "2", "-reprod", "-pin", "off",
    ];
    same_result(case, "gmx", &arguments, 10_000_000, |_| {
        take(case, "confout.gro")
    });
}
