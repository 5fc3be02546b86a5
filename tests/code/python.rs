//! Lines of Python, and the names of the code that Numba generates.

use std::path::{Path, PathBuf};

use libtest_mimic::Trial;
use rprof::profile::{Level, Profile, Row};

use crate::support::{Case, ROOT, succeeds, trial};
use crate::tree::{assert_consistent, assert_near, path};

const PYTHON: &str = "/usr/bin/python3";

pub fn trials() -> Vec<Trial> {
    let has = |module| {
        succeeds(&[
            PYTHON,
            "-c",
            &format!("import importlib.util as u; assert u.find_spec('{module}')"),
        ])
    };
    let mut trials = vec![
        trial("python::an_unknown_interpreter_is_named", true, unknown),
        trial(
            "python::blas_calls_go_under_their_lines",
            has("numpy"),
            blas,
        ),
        trial(
            "python::numba_kernels_have_their_names",
            has("numba"),
            numba,
        ),
    ];
    // `RPROF_TEST_PYTHONS` lists other interpreters, as `PATH` lists directories.
    let others = std::env::var_os("RPROF_TEST_PYTHONS");
    let others = others.iter().flat_map(std::env::split_paths);
    for python in [PathBuf::from(PYTHON)].into_iter().chain(others) {
        let name = format!(
            "python::threads_and_processes_have_lines in {}",
            python.display()
        );
        trials.push(trial(&name, python.is_file(), move |case| {
            lines(case, &python)
        }));
    }
    trials
}

struct Script {
    source: String,
    profile: Profile,
}

impl Script {
    fn run(case: &Case, python: &Path, name: &str, arguments: &[&str]) -> Self {
        let script = Path::new(ROOT).join("tests/code/programs").join(name);
        let mut command = case.rprof_run(&["--no-cache-model"], python);
        let profile = case
            .finish(command.arg(&script).args(arguments))
            .whole()
            .profile;
        assert_consistent(&profile);
        let source = std::fs::read_to_string(script).unwrap();
        Self { source, profile }
    }

    fn line(&self, mark: &str) -> Option<u32> {
        let mut lines = (1..).zip(self.source.lines());
        Some(lines.find(|it| it.1.ends_with(&format!("# {mark}")))?.0)
    }

    #[track_caller]
    fn place(&self, mark: &str) -> &Row {
        let is_marked = |it: &&Row| it.line == self.line(mark) && it.id.starts_with(ROOT);
        let all = Vec::from_iter(self.profile.places.iter().map(|it| &it.id));
        (self.profile.places.iter().find(is_marked))
            .unwrap_or_else(|| panic!("no {mark} in {all:?}"))
    }
}

fn lines(case: &Case, python: &Path) {
    let script = Script::run(case, python, "lines.py", &[]);
    assert_eq!(script.place("two").name, "größe");
    let flops = |mark| script.place(mark).flops.value().unwrap() as f64;
    // A few hundred samples tell the lines apart that share the interpreter's code.
    for (mark, truth) in [("two", 3e6), ("one", 1.5e6), ("child", 0.6e6)] {
        assert!(
            (flops(mark) / truth - 1.0).abs() < 0.2,
            "{mark}: {}",
            flops(mark)
        );
    }
    assert!(flops("thread") > 300e3 * 5.0);
}

fn unknown(case: &Case) {
    let program = case.compile("tests/code/programs/interpreter.c", &["-rdynamic"]);
    let run = case.finish(&mut case.rprof_run(&[], program)).whole();
    assert!(
        matches!(run.warnings("python-unreadable")[..], [only] if only.contains("Python 3.99"))
    );
    assert_eq!(
        crate::named(&run.profile.functions, "main").flops.value(),
        Some(10_000_000)
    );
}

fn blas(case: &Case) {
    let script = Script::run(case, PYTHON.as_ref(), "arrays.py", &[]);
    assert_near(
        script.place("large").flops.value(),
        18.0 * 2.0 * 600_f64.powi(3),
    );
    assert_near(
        script.place("small").flops.value(),
        9000.0 * 2.0 * 60_f64.powi(3),
    );
    assert!(script.place("large").bytes_at(Level::L1) > Some(0));
    let tree = &script.profile.tree;
    let large = script.place("large");
    let is_large = |row: &Row| (&row.file, row.line) == (&large.file, large.line);
    let line = (tree.iter()).position(|it| it.kind == "python" && is_large(&it.row));
    let is_beneath = |&index: &usize| {
        std::iter::successors(Some(index), |&it| tree[it].parent).any(|it| Some(it) == line)
    };
    assert!(
        (0..tree.len())
            .filter(is_beneath)
            .any(|it| tree[it].row.name.contains("gemm"))
    );
}

fn numba(case: &Case) {
    let script = Script::run(case, PYTHON.as_ref(), "arrays.py", &["numba"]);
    let kernel = crate::named(&script.profile.places, "__main__::squares");
    assert_eq!(kernel.flops.value(), Some(100 * 2 * 600 * 600));
    assert_eq!(kernel.caller.as_ref().unwrap().line, script.line("numba"));
    let node = script
        .profile
        .tree
        .iter()
        .position(|it| it.row.id == kernel.id)
        .unwrap();
    assert_eq!(path(&script.profile, node)[0], "<module>");
}
