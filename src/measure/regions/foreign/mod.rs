//! Gives each program, as it starts, what its markers need: LIKWID's, PAPI's, ITT's or rprof's own.
//!
//! A preload for the whole job would show in every program that cannot load it. So rprof looks at each
//! program when it stops at `exec`, and changes the environment of only those that have markers.

mod elf;
mod loader;
mod mentions;
mod mode;
mod reach;
mod shims;
mod stack;
mod survey;

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::{OsStr, OsString};
use std::path::Path;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use anyhow::Context;
use loader::{Library, Setting, file_name_starts_with};
use mode::Mode;
use nix::unistd::Pid;
use rprof_translator::ExecHook;
use shims::Shims;
use stack::Stack;
use survey::{Linkage, Surveyor, is_marker_library};

use super::RUNTIME_VARIABLE;
use crate::measure::Concern;
use crate::measure::code::Code;
use crate::measure::place::Module;

const COLLECTOR_VARIABLE: &str = "INTEL_LIBITTNOTIFY64";
/// It ends the program unless it is the first library.
const ADDRESS_SANITIZER: &[&str] = &["libasan.so", "libclang_rt.asan"];

const LINKED_STATICALLY: &str =
    "LIKWID or PAPI is linked into it statically. Link the shared library";
const UNFORESEEN: &str =
    "the first run of --twice did not expect them. Set RPROF_OTHER_MARKERS=always";
const LOADED_LATE: &str = "it was loaded at run time. Set RPROF_OTHER_MARKERS=always";

/// Serves the runs of one job.
#[derive(Clone)]
pub struct Outfitter(Arc<Mutex<State>>);

struct State {
    mode: Mode,
    shims: Shims,
    surveyor: Surveyor,
    /// The value of [`RUNTIME_VARIABLE`] in this run.
    runtime: OsString,
    /// An earlier run started its programs unseen.
    missed_a_run: bool,
    /// Some program was known at its start to need LIKWID or PAPI.
    saw_a_link: bool,
    /// The programs whose markers were not read, by the reason.
    lost: BTreeMap<&'static str, BTreeSet<String>>,
}

impl Outfitter {
    pub fn new() -> anyhow::Result<Self> {
        Ok(Self(Arc::new(Mutex::new(State {
            mode: Mode::from_environment()?,
            shims: Shims::new().context("cannot make the libraries for other tools' markers")?,
            surveyor: Surveyor::new(),
            runtime: OsString::new(),
            missed_a_run: false,
            saw_a_link: false,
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
        let (mode, mentions) = (state.mode, mentions::in_command(command));
        let files = mentions.files.iter();
        let mut surveys = files.filter_map(|file| state.surveyor.survey(file, &setting));
        let must = mode == Mode::Always
            || surveys.any(|it| {
                mode == Mode::Auto && it.linkage == Linkage::Shared
                    || mentions.empty_environment && it.reads(RUNTIME_VARIABLE)
            });
        state.missed_a_run = !must;
        must
    }

    /// `code` is what a run executed, if that is known.
    pub fn concerns(&self, code: &Code) -> Vec<Concern> {
        let mut state = self.state();
        if state.mode == Mode::Auto && !state.saw_a_link {
            for module in code.executed.modules.keys() {
                match module {
                    Module::File(path) if is_marker_library(path) => state.lose(path, LOADED_LATE),
                    _ => {}
                }
            }
        }
        let lost = state.lost.clone().into_iter();
        lost.map(|(why, programs)| Concern::MarkersLost(programs.into_iter().collect(), why))
            .collect()
    }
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
        let survey = self.surveyor.survey(program, &setting)?;
        let is = |linkage| self.mode != Mode::Never && survey.linkage == linkage;
        let (is_linked, is_static) = (is(Linkage::Shared), is(Linkage::Static));
        self.saw_a_link |= is_linked;
        if is_static {
            self.lose(program, LINKED_STATICALLY);
        }
        if let Some(why) = reach::obstacle(pid, &self.runtime) {
            if is_linked || survey.reads(RUNTIME_VARIABLE) {
                self.lose(program, why);
            }
            return None;
        }

        let mut variables = self.variables();
        variables.retain(|(name, _)| stack.variable(name).is_none());
        if is_linked || self.mode == Mode::Always && !survey.libraries.is_empty() {
            let preload = self.preload(&survey.libraries, setting.preload);
            variables.push(("LD_PRELOAD", preload));
        } else if !variables.iter().any(|(name, _)| survey.reads(name)) {
            return None;
        }
        if self.missed_a_run {
            self.lose(program, UNFORESEEN);
        }
        let moved = stack.set(&variables);
        moved
            .inspect_err(|_| self.lose(program, "its environment could not be changed"))
            .ok()
    }

    /// In the form that `preload.c` undoes.
    fn preload(&mut self, libraries: &[Library], users: Option<&OsStr>) -> OsString {
        let sanitizer = libraries.first().map(|it| it.name.clone());
        let sanitizer =
            sanitizer.filter(|it| file_name_starts_with(it.as_ref(), ADDRESS_SANITIZER));
        let mut ours = Vec::from_iter(sanitizer);
        ours.push(self.shims.preload());
        let missing = libraries.iter().filter(|it| it.path.is_none());
        let missing = missing.filter(|it| is_marker_library(&it.name));
        ours.extend(missing.filter_map(|it| self.shims.stand_in(&it.name)));

        let mut value = OsString::from("::");
        value.push(ours.join(OsStr::new(" ")));
        value.extend(users.into_iter().flat_map(|it| [OsStr::new(":"), it]));
        value
    }

    fn lose(&mut self, file: &Path, why: &'static str) {
        let path = file.read_link().unwrap_or_else(|_| file.into());
        let name = path.file_name().unwrap_or_default().display().to_string();
        self.lost.entry(why).or_default().insert(name);
    }
}
