//! Gives each program, as it starts, what its markers need: LIKWID's, PAPI's, ITT's or rprof's own.
//!
//! A preload for the whole job would show in every program that cannot load it. So rprof looks at each
//! program when it stops at `exec`, and changes the environment of only those that may have markers.

mod elf;
mod loader;
mod losses;
mod mentions;
mod mode;
mod reach;
mod scan;
mod shims;
mod stack;

use std::ffi::{OsStr, OsString};
use std::path::Path;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use anyhow::Context;
use loader::{Library, Setting, file_name_starts_with};
use losses::{Loss, Losses};
use mode::Mode;
use nix::unistd::Pid;
use rprof_process::{ExecHook, Start};
use scan::{COLLECTOR_VARIABLE, Linkage, MarkerScan, Scanner, has_marker_code, is_marker_library};
use shims::Shims;
use stack::Stack;

use super::RUNTIME_VARIABLE;
use crate::measure::RunWarning;
use crate::measure::code::Code;
use crate::measure::place::Module;

/// It ends the program unless it is the first library.
const ADDRESS_SANITIZER: &[&str] = &["libasan.so", "libclang_rt.asan"];

/// Serves the runs of one job.
#[derive(Clone)]
pub struct MarkerSetup(Arc<Mutex<State>>);

struct State {
    mode: Mode,
    shims: Shims,
    scanner: Scanner,
    /// The value of [`RUNTIME_VARIABLE`] in this run.
    runtime: OsString,
    /// An earlier run started its programs unseen.
    missed_a_run: bool,
    /// Some program was known at its start to need LIKWID or PAPI.
    saw_a_link: bool,
    losses: Losses,
}

impl MarkerSetup {
    pub fn new() -> anyhow::Result<Self> {
        Ok(Self(Arc::new(Mutex::new(State {
            mode: Mode::from_environment()?,
            shims: Shims::new().context("cannot make the libraries for other tools' markers")?,
            scanner: Scanner::new(),
            runtime: OsString::new(),
            missed_a_run: false,
            saw_a_link: false,
            losses: Losses::default(),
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
        let marker_setup = self.clone();
        Box::new(move |pid, start| _ = marker_setup.state().set_up_program(pid, start))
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
        let mentions = mentions::in_command(command);
        let must = state.mode == Mode::Always
            || mentions.files.iter().any(|file| {
                let scan = state.scanner.scan(file, &setting);
                scan.is_some_and(|it| {
                    matches!(state.linkage_of(&it), Linkage::Shared | Linkage::StaticItt)
                        || mentions.empty_environment && state.may_need_variables(&it)
                })
            });
        state.missed_a_run = !must;
        must
    }

    /// `code` is what a run executed, if that is known.
    pub fn warnings(&self, code: &Code) -> Vec<RunWarning> {
        let mut state = self.state();
        if state.mode == Mode::Auto && !state.saw_a_link {
            for module in code.executed.modules.keys() {
                match module {
                    Module::File(path) if is_marker_library(path) => {
                        state.losses.add(path, Loss::LoadedLate);
                    }
                    Module::File(path) if has_marker_code(path) => {
                        state.losses.add(path, Loss::LinkedStatically);
                    }
                    _ => {}
                }
            }
        }
        state.losses.warnings()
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

    fn linkage_of(&self, scan: &MarkerScan) -> Linkage {
        match self.mode {
            Mode::Never => Linkage::Absent,
            Mode::Auto | Mode::Always => scan.linkage,
        }
    }

    fn may_need_variables(&self, scan: &MarkerScan) -> bool {
        scan.may_load_markers() || self.variables().iter().any(|(name, _)| scan.reads(name))
    }

    /// `None` if the environment stays as it is.
    fn set_up_program(&mut self, pid: Pid, start: &mut Start) -> Option<()> {
        let stack = Stack::of(pid, start.stack_pointer).ok()?;
        let [program, directory] = ["exe", "cwd"].map(|it| format!("/proc/{pid}/{it}"));
        let program = Path::new(&program);
        let setting = Setting {
            directory: directory.as_ref(),
            library_path: stack.variable("LD_LIBRARY_PATH"),
            preload: stack.variable("LD_PRELOAD"),
        };
        let scan = self.scanner.scan(program, &setting)?;
        start.checks_leaks = scan.checks_leaks;
        let linkage = self.linkage_of(&scan);
        let is_linked = linkage == Linkage::Shared;
        self.saw_a_link |= is_linked;
        if let Linkage::Static(loss) = linkage {
            self.losses.add(program, loss);
        }
        if let Some(loss) = reach::obstacle(pid, &self.runtime) {
            let may_have_markers = match loss {
                // What `sudo` and its like load are their own modules.
                Loss::Setuid => scan.reads(RUNTIME_VARIABLE) || scan.reads(COLLECTOR_VARIABLE),
                _ => self.may_need_variables(&scan),
            };
            if is_linked || may_have_markers {
                self.losses.add(program, loss);
            }
            return None;
        }

        let mut variables = self.variables();
        variables.retain(|(name, _)| stack.variable(name).is_none());
        if linkage == Linkage::StaticItt {
            variables.retain(|(name, _)| *name != COLLECTOR_VARIABLE);
            variables.extend(
                self.shims
                    .standalone_collector()
                    .map(|it| (COLLECTOR_VARIABLE, it)),
            );
        }
        let preloads = is_linked || self.mode == Mode::Always && !scan.libraries.is_empty();
        let is_needed = preloads || variables.iter().any(|(name, _)| scan.reads(name));
        if !is_needed && (variables.is_empty() || !scan.may_load_markers()) {
            return None;
        }
        if preloads {
            let preload = self.preload(&scan.libraries, setting.preload);
            variables.push(("LD_PRELOAD", preload));
        }
        if is_needed && self.missed_a_run {
            self.losses.add(program, Loss::NotPredicted);
        }
        let moved = stack.set(&variables);
        moved
            .map(|pointer| start.stack_pointer = pointer)
            .inspect_err(|_| self.losses.add(program, Loss::StackUnchanged))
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
}
