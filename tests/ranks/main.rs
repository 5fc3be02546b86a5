//! Parallel jobs: `rprof run` around a launcher and inside one, and `rprof merge`.

#[path = "../support/mod.rs"]
mod support;
#[allow(dead_code)] // Its check of a single run is not used here.
#[path = "../counters/weighted.rs"]
mod weighted;

mod around;
mod inside;
mod merge;

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::process::{Command, Output, Stdio};

use rprof::profile::{Profile, Row, RowRanks};
use support::{Case, RPROF, succeeds};

/// The suffixes of Debian's `mpicc` and `mpirun`.
const MPIS: [&str; 2] = ["openmpi", "mpich"];

fn main() {
    let topics = [around::trials, inside::trials, merge::trials];
    support::run_trials(topics.iter().flat_map(|trials| trials()).collect())
}

fn has_mpi(mpi: &str) -> bool {
    succeeds(&[&format!("mpicc.{mpi}"), "--version"])
        && succeeds(&[&format!("mpirun.{mpi}"), "--version"])
}

struct Ran {
    status: Option<i32>,
    stdout: String,
    stderr: String,
}

impl Ran {
    #[track_caller]
    fn succeeded(self) -> Self {
        assert_eq!(self.status, Some(0), "{}\n{}", self.stdout, self.stderr);
        self
    }
}

impl Case {
    /// Runs lines of shell, in which `$OPTIONS` make `rprof run` quick and stand-ins come first.
    fn shell(&self, lines: &str) -> Ran {
        let binaries = Path::new(RPROF).parent().unwrap();
        let inherited = std::env::var("PATH").unwrap();
        let path = format!(
            "{}:{}:{inherited}",
            self.directory.display(),
            binaries.display()
        );
        fs::copy(support::machine_file(), self.directory.join("machine")).unwrap();
        let Output {
            status,
            stdout,
            stderr,
        } = Command::new("bash")
            .args(["-c", lines])
            .current_dir(&self.directory)
            .envs([
                ("PATH", path.as_str()),
                ("ROOT", support::ROOT),
                ("OPTIONS", "--backend instrument --machine machine"),
                ("OMPI_ALLOW_RUN_AS_ROOT", "1"),
                ("OMPI_ALLOW_RUN_AS_ROOT_CONFIRM", "1"),
                ("OMPI_MCA_rmaps_base_oversubscribe", "1"),
                // Shared memory alone, so that no network is looked for.
                ("OMPI_MCA_pml", "ob1"),
                ("OMPI_MCA_btl", "self,vader"),
                ("UCX_TLS", "self,sm"),
            ])
            .env("XDG_CACHE_HOME", &self.directory)
            .stdin(Stdio::null())
            .output()
            .unwrap();
        Ran {
            status: status.code(),
            stdout: String::from_utf8_lossy(&stdout).into(),
            stderr: String::from_utf8_lossy(&stderr).into(),
        }
    }

    fn stand_in(&self, name: &str, lines: &str) {
        let path = self.directory.join(name);
        fs::write(&path, format!("#!/bin/bash\n{lines}\n")).unwrap();
        fs::set_permissions(path, fs::Permissions::from_mode(0o755)).unwrap();
    }

    fn build_uneven(&self, mpi: &str) {
        self.compile_with(&format!("mpicc.{mpi}"), "tests/ranks/uneven.c", &[]);
    }

    #[track_caller]
    fn profile(&self, name: &str) -> Profile {
        rprof::profile::read(self.directory.join(name)).unwrap()
    }
}

#[track_caller]
fn region<'a>(profile: &'a Profile, name: &str) -> &'a Row {
    profile.regions.iter().find(|row| row.name == name).unwrap()
}

#[track_caller]
fn ranks_of<'a>(profile: &'a Profile, name: &str) -> &'a RowRanks {
    region(profile, name).ranks.as_ref().unwrap()
}

#[track_caller]
fn assert_warns(profile: &Profile, kind: &str, mention: &str) {
    let mut warnings = profile.warnings.iter();
    let is_said = warnings.any(|it| it.kind == kind && it.message.contains(mention));
    assert!(is_said, "no {kind} with {mention}: {:#?}", profile.warnings);
}

/// Checks a profile of both ranks of `uneven.c`, and its report.
#[track_caller]
fn assert_uneven(profile: &Profile, report: &str) {
    let job = profile.job.as_ref().unwrap();
    assert_eq!((job.size, job.ranks, job.nodes), (Some(2), 2, 1));
    assert!(!profile.partial, "{report}");
    let solve = region(profile, "solve");
    assert_eq!(
        (solve.calls, solve.flops.value()),
        (Some(6), Some(9_000_000))
    );

    let ranks = ranks_of(profile, "solve");
    let each: Vec<_> = ranks.each.iter().map(|it| (it.rank, it.flops)).collect();
    assert_eq!(each, [(0, Some(3_000_000)), (1, Some(6_000_000))]);
    let flops = ranks.flops.unwrap();
    assert_eq!((flops.mean, flops.max_rank), (4.5e6, 1));
    // Rank 1 sleeps for 0.2 s, which no load can shorten.
    assert!(ranks_of(profile, "nap").each[1].seconds > Some(0.15));

    assert_eq!(ranks_of(profile, "report").count, 1);
    assert_warns(
        profile,
        "region-not-entered",
        "\"report\" was never entered by rank 1",
    );
    let has_line = |words: &str| {
        let mut lines = report.lines();
        lines.any(|line| line.split_whitespace().eq(words.split(' ')))
    };
    assert!(
        has_line("solve 2 0.0030 0.0045 0.0060 33% rank 1"),
        "{report}"
    );
}
