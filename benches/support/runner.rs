//! Builds and times the benchmark's programs.

use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};
use std::{fs, thread};

use anyhow::{Context, Result, ensure};
use rprof::profile::{self, Machine, Profile};

const ROOT: &str = env!("CARGO_MANIFEST_DIR");
const RPROF: &str = env!("CARGO_BIN_EXE_rprof");

pub struct Runner {
    pub directory: PathBuf,
    pub rprof: String,
    environment: Vec<(String, String)>,
}

pub struct Timed {
    pub seconds: f64,
    pub stdout: String,
}

impl Runner {
    /// Measures the roofs first, so that no run has to.
    pub fn new() -> Result<Self> {
        let runner = Self::without_roofs()?;
        runner.native(&[RPROF, "run", "-o", "machine.json", "--", "true"])?;
        Ok(runner)
    }

    pub fn with_roofs(machine: &Machine) -> Result<Self> {
        Self::without_roofs()?.inside("", machine)
    }

    /// Moves to a directory below the present one, with these roofs.
    pub fn inside(mut self, directory: &str, machine: &Machine) -> Result<Self> {
        self.directory.push(directory);
        fs::create_dir_all(&self.directory)?;
        let file = serde_json::json!({ "format": profile::FORMAT, "machine": machine });
        fs::write(self.directory.join("machine.json"), file.to_string())?;
        Ok(self)
    }

    pub fn without_roofs() -> Result<Self> {
        let directory = Path::new(env!("CARGO_TARGET_TMPDIR")).join(env!("CARGO_CRATE_NAME"));
        fs::create_dir_all(&directory)?;
        let environment = Vec::new();
        Ok(Self {
            directory,
            rprof: RPROF.into(),
            environment,
        })
    }

    /// Sets a variable for all later commands.
    pub fn set(&mut self, name: &str, value: &str) {
        self.environment.push((name.into(), value.into()));
    }

    /// That of the last run.
    pub fn profile(&self) -> Result<Profile> {
        Ok(profile::read(self.directory.join("rprof.json"))?)
    }

    /// Returns how to name the program in a command.
    pub fn compile(&self, source: &str, libraries: &[&str]) -> Result<String> {
        let program = format!(
            "./{}",
            Path::new(source).file_stem().unwrap_or_default().display()
        );
        self.build(
            source,
            &[&["-O3", "-march=native"], libraries].concat(),
            &program,
        )?;
        Ok(program)
    }

    pub fn build(&self, source: &str, flags: &[&str], program: &str) -> Result<()> {
        let (source, include) = (
            format!("{ROOT}/benches/{source}"),
            format!("-I{ROOT}/markers/include"),
        );
        let command = [
            "cc", "-g", "-Wall", "-Wextra", "-Werror", &include, &source, "-o", program,
        ];
        self.native(&[&command, flags].concat()).map(drop)
    }

    fn command(&self, words: &[&str]) -> Command {
        let mut command = Command::new(words[0]);
        command
            .args(&words[1..])
            .current_dir(&self.directory)
            .env("OPENBLAS_NUM_THREADS", "1")
            .env("XDG_CACHE_HOME", &self.directory)
            .envs(self.environment.iter().cloned())
            .stdin(Stdio::null());
        command
    }

    pub fn native(&self, words: &[&str]) -> Result<Timed> {
        let began = Instant::now();
        let output = self
            .command(words)
            .output()
            .with_context(|| format!("cannot run {}", words[0]))?;
        let seconds = began.elapsed().as_secs_f64();
        ensure!(
            output.status.success(),
            "{words:?} failed: {}",
            String::from_utf8_lossy(&output.stderr)
        );
        Ok(Timed {
            seconds,
            stdout: String::from_utf8_lossy(&output.stdout).into(),
        })
    }

    /// As a program's first run. The time is that of the whole command, report included.
    pub fn profiled(&self, options: &[&str], words: &[&str]) -> Result<(Timed, Profile)> {
        let cached = fs::read_dir(self.directory.join("rprof")).into_iter();
        for entry in cached.flatten().flatten() {
            if entry.file_name().to_string_lossy().starts_with("blocks-") {
                fs::remove_file(entry.path())?;
            }
        }
        self.profiled_again(options, words)
    }

    /// With the list of blocks that the last run left.
    pub fn profiled_again(&self, options: &[&str], words: &[&str]) -> Result<(Timed, Profile)> {
        let timed = self.native(&self.under_rprof(options, words))?;
        Ok((timed, self.profile()?))
    }

    /// The most megabytes that the rprof process held, which includes all that it shares with the
    /// program and reads.
    pub fn peak_megabytes(&self, words: &[&str]) -> Result<f64> {
        let mut child = self
            .command(&self.under_rprof(&[], words))
            .stdout(Stdio::null())
            .stderr(Stdio::null())
            .spawn()?;
        let mut peak: f64 = 0.0;
        while child.try_wait()?.is_none() {
            let status =
                fs::read_to_string(format!("/proc/{}/status", child.id())).unwrap_or_default();
            let kibibytes = status.lines().find_map(|line| {
                line.strip_prefix("VmHWM:")?
                    .split_whitespace()
                    .next()?
                    .parse::<f64>()
                    .ok()
            });
            peak = peak.max(kibibytes.unwrap_or(0.0) * 1024e-6);
            thread::sleep(Duration::from_millis(2));
        }
        Ok(peak)
    }

    fn under_rprof<'a>(&'a self, options: &[&'a str], words: &[&'a str]) -> Vec<&'a str> {
        let rprof = [
            &self.rprof,
            "run",
            "--backend",
            "instrument",
            "--machine",
            "machine.json",
        ];
        [&rprof, options, &["--"], words].concat()
    }
}
