//! Everything about GPUs that can be tested without one.
//!
//! `stand_in/` has libraries that take the place of the driver, NVRTC and cuSPARSE. The kernels'
//! own source runs in them on the CPU, so results are real, and times are made up.

mod commands;
#[path = "../../../benches/gpu_model/data.rs"]
mod data;
mod faults;
#[path = "../../../benches/gpu_model/score.rs"]
#[allow(dead_code)] // The benchmark prints the rest of a score.
mod score;

use std::fs::File;
use std::path::{Path, PathBuf};
use std::process::{Command, Output};
use std::sync::LazyLock;

use libtest_mimic::Trial;
use rprof::profile::{self, Profile, SparseFormat};
use rprof_gpu::{Compiler, Device, checks};
use rprof_kernels::sparse::market;

use crate::support::{Case, ROOT, RPROF, stdout_of, trial};

/// Tells this program to check the kernels on these matrices, with the libraries that it finds.
const MATRICES: &str = "RPROF_TEST_GPU_MATRICES";

pub fn trials() -> Vec<Trial> {
    // The stand-ins' fibers are tested with GCC on x86-64.
    let (runs, has_data) = (cfg!(target_arch = "x86_64"), crate::matrices().is_dir());
    // NVRTC 13 has no sm_70.
    let has_nvrtc = Compiler::find().is_ok_and(|it| it.architectures.contains(&70));
    let mut trials = vec![
        trial("gpu_kernels_compile_for_sm_70_to_sm_90", has_nvrtc, compile),
        trial("gpu_kernels_multiply_odd_matrices", runs, |_| {
            check_kernels("odd")
        }),
        trial(
            "gpu_kernels_multiply_the_collection",
            runs && has_data,
            |_| check_kernels("shared"),
        ),
        trial(
            "gpu_model_predicts_published_times",
            has_data,
            published_times,
        ),
    ];
    let tests = commands::TESTS.iter().chain(faults::TESTS);
    trials.extend(tests.map(|&(name, test)| trial(name, runs, test)));
    trials
}

type Test = (&'static str, fn(&Case));

fn compile(_: &Case) {
    let compiler = Compiler::find().unwrap();
    for architecture in [70, 75, 80, 86, 89, 90] {
        let image = compiler.compile(architecture).unwrap();
        assert!(image.starts_with(b"\x7fELF"), "sm_{architecture}");
    }
    let newest = compiler.architectures.iter().max().unwrap();
    let ptx = String::from_utf8(compiler.compile(newest + 50).unwrap()).unwrap();
    assert!(ptx.contains(".entry csr_balanced(") && ptx.ends_with('\0'));
    let too_old = compiler.compile(20).unwrap_err().to_string();
    assert!(too_old.contains("as old as sm_20"), "{too_old}");
}

/// A process loads its libraries once, so the check has one of its own.
fn check_kernels(matrices: &str) {
    let mut command = Command::new(std::env::current_exe().unwrap());
    command.env("LD_LIBRARY_PATH", libraries(&ALL));
    let products: usize = stdout_of(command.env(MATRICES, matrices))
        .trim()
        .parse()
        .unwrap();
    assert!(products >= 15 * 11, "{products}");
}

pub fn serve_if_asked() {
    let matrices = match std::env::var(MATRICES).as_deref() {
        Ok("odd") => checks::odd_matrices(),
        Ok(_) => {
            let names = crate::expected().into_iter().map(|(name, _)| name);
            let open = |name: &String| File::open(crate::matrices().join(name)).unwrap();
            let read = |name| (market::read(open(&name), 1 << 30).unwrap().matrix, name);
            names
                .map(read)
                .map(|(matrix, name)| (name, matrix))
                .collect()
        }
        Err(_) => return,
    };
    let device = Device::open(0).unwrap();
    let check = |(name, matrix)| {
        checks::every_kernel(&device, &matrix).unwrap_or_else(|it| panic!("{name}: {it}"))
    };
    println!("{}", matrices.into_iter().map(check).sum::<usize>());
    std::process::exit(0)
}

/// Nothing here is timed, so the score is the same everywhere.
fn published_times(_: &Case) {
    let data = data::Data::read(&Path::new(ROOT).join("../shared/data/gpu-spmv.json")).unwrap();
    for name in ["A100", "V100"] {
        let predictions = score::cross_validate(name, &data, 1);
        let score = score::Score::of(&predictions, &data, &data.datasets[name]).unwrap();
        let figures = (score.matrices, score.error, score.good_picks);
        assert!(
            score.matrices > 300 && score.meets_targets(),
            "{name}: {figures:?}"
        );
    }
}

const ALL: [&str; 3] = ["cuda", "nvrtc", "cusparse"];

/// A search path with those of the stand-ins, each of which has a directory to itself.
fn libraries(names: &[&str]) -> std::ffi::OsString {
    static BUILT: LazyLock<PathBuf> = LazyLock::new(|| {
        // Test runners may start a process for each test.
        let case = Case::new(&format!("stand-ins-{}", std::process::id()));
        for (name, source) in ALL.into_iter().zip(["driver", "nvrtc", "cusparse"]) {
            let driver = format!("-L{}/libcuda", case.directory.display());
            let needs = if name == "cusparse" { "-lcuda" } else { "-lm" };
            let source = format!("tests/spmv/gpu/stand_in/{source}.c");
            let built = case.compile(&source, &["-shared", "-fPIC", &driver, needs]);
            let directory = case.directory.join(format!("lib{name}"));
            std::fs::create_dir(&directory).unwrap();
            std::fs::rename(built, directory.join(format!("lib{name}.so"))).unwrap();
        }
        case.directory
    });
    std::env::join_paths(names.iter().map(|name| BUILT.join(format!("lib{name}")))).unwrap()
}

/// The file of one `rprof probe --gpu`, which the tests share, and what it printed.
static PROBED: LazyLock<(String, String)> = LazyLock::new(|| {
    let case = Case::new(&format!("probed-{}", std::process::id()));
    let text = stdout_of(&mut rprof(&case, "probe --gpu -o gpu.json"));
    (case.directory.join("gpu.json").display().to_string(), text)
});

/// With all the stand-ins. The word `GPU` stands for the probed file.
fn rprof(case: &Case, words: &str) -> Command {
    let words = words.split(' ');
    let mut command = Command::new(RPROF);
    command
        .args(words.map(|word| {
            if word == "GPU" {
                PROBED.0.as_str()
            } else {
                word
            }
        }))
        .current_dir(&case.directory)
        .env("XDG_CACHE_HOME", &case.directory)
        .env("LD_LIBRARY_PATH", libraries(&ALL));
    command
}

/// All that it printed, as one line.
#[track_caller]
fn said(command: &mut Command, status: i32) -> String {
    let Output {
        stdout,
        stderr,
        status: found,
    } = command.output().unwrap();
    let text = String::from_utf8([stdout, stderr].concat()).unwrap();
    assert_eq!(found.code(), Some(status), "{text}");
    Vec::from_iter(text.split_whitespace()).join(" ")
}

#[track_caller]
fn assert_has(text: &str, phrases: &[&str]) {
    for phrase in phrases {
        assert!(text.contains(phrase), "no {phrase:?} in {text}");
    }
}

fn saved(case: &Case) -> Profile {
    profile::read(case.directory.join("rprof.json")).unwrap()
}

#[track_caller]
fn format<'a>(profile: &'a Profile, name: &str) -> &'a SparseFormat {
    profile.formats.iter().find(|it| it.name == name).unwrap()
}

fn measured(profile: &Profile) -> Vec<&str> {
    let formats = profile.formats.iter().filter(|it| it.seconds.is_some());
    formats.map(|it| it.name.as_str()).collect()
}
