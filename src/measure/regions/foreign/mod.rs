//! Gives each program, as it starts, what its markers need: LIKWID's, PAPI's, ITT's or rprof's own.
//!
//! A preload for the whole job would show in every program that cannot load it. So rprof looks at each
//! program when it stops at `exec`, and changes the environment of only those that have markers.

mod elf;
mod loader;
mod mentions;
mod reach;
mod shims;
mod stack;

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use anyhow::{Context, bail};
use loader::{Library, Loader, Setting, Version, version_of};
use nix::unistd::Pid;
use rprof_translator::ExecHook;
use shims::Shims;
use stack::Stack;

use super::RUNTIME_VARIABLE;
use crate::measure::Concern;

const MODE_VARIABLE: &str = "RPROF_OTHER_MARKERS";
const COLLECTOR_VARIABLE: &str = "INTEL_LIBITTNOTIFY64";
const MARKER_LIBRARIES: &[&str] = &["liblikwid.so", "libpapi.so"];
const MARKER_SYMBOLS: &[&str] = &["likwid_markerStartRegion", "PAPI_hl_region_begin"];
/// It ends the program unless it is the first library.
const ADDRESS_SANITIZER: &[&str] = &["libasan.so", "libclang_rt.asan"];

const LINKED_STATICALLY: &str =
    "LIKWID or PAPI is linked into it statically. Link the shared library";
const UNFORESEEN: &str = "the first run of --twice did not expect LIKWID or PAPI there. \
    Set RPROF_OTHER_MARKERS=always";

/// Which programs have other tools' markers read.
#[derive(Clone, Copy, PartialEq)]
enum Mode {
    Auto,
    Always,
    Never,
}

impl Mode {
    fn from_environment() -> anyhow::Result<Self> {
        let value = std::env::var_os(MODE_VARIABLE).unwrap_or_default();
        Ok(match value.to_str() {
            Some("" | "auto") => Self::Auto,
            Some("always") => Self::Always,
            Some("never") => Self::Never,
            _ => bail!("{MODE_VARIABLE} is {value:?}. Set it to auto, always or never."),
        })
    }
}

/// Serves the runs of one job.
#[derive(Clone)]
pub struct Outfitter(Arc<Mutex<State>>);

struct State {
    mode: Mode,
    shims: Shims,
    loader: Loader,
    /// The value of [`RUNTIME_VARIABLE`] in this run.
    runtime: OsString,
    /// An earlier run started its programs unseen.
    missed_a_run: bool,
    has_marker_symbols: HashMap<Version, bool>,
    /// The programs whose markers were not read, by the reason.
    lost: BTreeMap<&'static str, BTreeSet<String>>,
}

impl Outfitter {
    pub fn new() -> anyhow::Result<Self> {
        Ok(Self(Arc::new(Mutex::new(State {
            mode: Mode::from_environment()?,
            shims: Shims::new().context("cannot make the libraries for other tools' markers")?,
            loader: Loader::new(),
            runtime: OsString::new(),
            missed_a_run: false,
            has_marker_symbols: HashMap::new(),
            lost: BTreeMap::new(),
        }))))
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Starts a run, and gives the variables for its first program.
    pub fn begin_run(&self, runtime: OsString) -> Vec<(&'static str, OsString)> {
        let mut state = self.state();
        state.runtime = runtime;
        state.variables()
    }

    pub fn exec_hook(&self) -> ExecHook {
        let outfitter = self.clone();
        Box::new(move |pid, stack_pointer| outfitter.state().outfit(pid, stack_pointer))
    }

    /// Whether a run that needs no tracer for anything else should have one.
    pub fn must_follow(&self, command: &[OsString]) -> bool {
        let mut state = self.state();
        let [library_path, preload] = ["LD_LIBRARY_PATH", "LD_PRELOAD"].map(std::env::var_os);
        let setting = Setting {
            directory: Path::new("."),
            library_path: library_path.as_deref(),
            preload: preload.as_deref(),
        };
        let must = match state.mode {
            Mode::Auto => mentions::files_named_by(command).iter().any(|file| {
                let libraries = state.loader.libraries(file, &setting);
                libraries.iter().flatten().any(is_marker_library)
            }),
            mode => mode == Mode::Always,
        };
        state.missed_a_run = !must;
        must
    }

    pub fn concerns(&self) -> Vec<Concern> {
        let lost = self.state().lost.clone().into_iter();
        lost.map(|(why, programs)| Concern::MarkersLost(programs.into_iter().collect(), why))
            .collect()
    }
}

fn is_marker_library(library: &Library) -> bool {
    library.is_one_of(MARKER_LIBRARIES)
}

impl State {
    fn variables(&self) -> Vec<(&'static str, OsString)> {
        let mut variables = vec![(RUNTIME_VARIABLE, self.runtime.clone())];
        if self.mode != Mode::Never {
            variables.push((COLLECTOR_VARIABLE, self.shims.collector()));
        }
        variables
    }

    /// Returns the new stack pointer, if the environment has changed.
    fn outfit(&mut self, pid: Pid, stack_pointer: u64) -> Option<u64> {
        let stack = Stack::of(pid, stack_pointer).ok()?;
        let [program, directory] = ["exe", "cwd"].map(|it| format!("/proc/{pid}/{it}"));
        let program = Path::new(&program);
        let setting = Setting {
            directory: directory.as_ref(),
            library_path: stack.variable("LD_LIBRARY_PATH"),
            preload: stack.variable("LD_PRELOAD"),
        };
        let libraries = self.loader.libraries(program, &setting)?;
        let files = libraries.iter().filter_map(|it| it.path.clone());
        let files: Vec<PathBuf> = files.chain([program.into()]).collect();
        let reads = |variable| {
            let has = |file: &PathBuf| elf::section_has_any(file, ".rodata", &[variable]);
            files.iter().any(has)
        };

        let is_linked = self.mode != Mode::Never && libraries.iter().any(is_marker_library);
        if !is_linked && self.mode != Mode::Never && self.has_marker_symbols(program) {
            self.lose(program, LINKED_STATICALLY);
        }
        if let Some(why) = reach::obstacle(pid, &self.runtime) {
            if is_linked || reads(RUNTIME_VARIABLE) {
                self.lose(program, why);
            }
            return None;
        }
        if is_linked && self.missed_a_run {
            self.lose(program, UNFORESEEN);
        }

        let preloads = is_linked || self.mode == Mode::Always && !libraries.is_empty();
        let mut variables = self.variables();
        variables.retain(|(name, _)| stack.variable(name).is_none());
        if !preloads && !variables.iter().any(|(name, _)| reads(name)) {
            return None;
        } else if preloads {
            variables.push(("LD_PRELOAD", self.preload(&libraries, setting.preload)));
        }
        let moved = stack.set(&variables);
        moved
            .inspect_err(|_| self.lose(program, "its environment could not be changed"))
            .ok()
    }

    /// In the form that `preload.c` undoes.
    fn preload(&mut self, libraries: &[Library], users: Option<&OsStr>) -> OsString {
        let sanitizer = libraries.first();
        let sanitizer = sanitizer.filter(|it| it.is_one_of(ADDRESS_SANITIZER));
        let mut ours = Vec::from_iter(sanitizer.map(|it| it.name.clone()));
        ours.push(self.shims.preload());
        let missing = libraries.iter().filter(|it| it.path.is_none());
        let missing = missing.filter(|it| is_marker_library(it));
        ours.extend(missing.filter_map(|it| self.shims.stand_in(&it.name)));

        let mut value = OsString::from("::");
        value.push(ours.join(OsStr::new(" ")));
        value.extend(users.into_iter().flat_map(|it| [OsStr::new(":"), it]));
        value
    }

    fn has_marker_symbols(&mut self, program: &Path) -> bool {
        version_of(program).is_some_and(|version| {
            let known = self.has_marker_symbols.entry(version);
            *known.or_insert_with(|| elf::section_has_any(program, ".strtab", MARKER_SYMBOLS))
        })
    }

    fn lose(&mut self, program: &Path, why: &'static str) {
        let path = program.read_link().unwrap_or_default();
        let name = path.file_name().unwrap_or_default().display().to_string();
        self.lost.entry(why).or_default().insert(name);
    }
}
