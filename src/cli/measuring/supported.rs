//! Chooses the back end and the roofs, and saves and shows the profile.

use std::path::Path;
use std::sync::Arc;

use anyhow::bail;

use super::options::{Backend, Common, Scope};
use crate::cli::limits;
use crate::failure::Failure;
use crate::measure::counters::{EventSet, Obstacle, Setup};
use crate::measure::{self, Freshness, Options, ThisMachine};
use crate::profile::{self, Machine, Output, Profile, Warning};
use crate::report::{self, Style, Surroundings};
use crate::{model, roofs};

/// How a program is to be measured.
#[derive(Default)]
pub struct Choice {
    counters: Option<Setup>,
    /// What `auto` chose, and why.
    pub reason: Option<String>,
}

impl Choice {
    pub fn new(backend: Backend, events: Option<EventSet>, twice: bool) -> anyhow::Result<Self> {
        limits::check_room_to_measure()?;
        let checked = || Setup::checked(&ThisMachine::new(Freshness::Cached), events);
        match backend {
            Backend::Instrument => Ok(Self::default()),
            Backend::Auto if twice => Ok(Self::translator("--twice asks for a traced run")),
            Backend::Auto => Ok(Self::automatic(checked()?)),
            Backend::Counters | Backend::Both => match checked()? {
                Ok(setup) => Ok(Self {
                    counters: Some(setup),
                    reason: None,
                }),
                Err(obstacle) => {
                    bail!("counters cannot be used: {obstacle} --backend instrument needs none.")
                }
            },
        }
    }

    pub fn automatic(checked: Result<Setup, Obstacle>) -> Self {
        let setup = match checked.and_then(|setup| setup.shortfall().map_or(Ok(setup), Err)) {
            Ok(setup) => setup,
            Err(obstacle) => return Self::translator(&obstacle.why),
        };
        let why = match setup.verdict {
            Some(_) => "they passed their self-check",
            None => "--events gave them",
        };
        Self {
            reason: Some(format!("counters, since {why}")),
            counters: Some(setup),
        }
    }

    fn translator(why: &str) -> Self {
        Self {
            counters: None,
            reason: Some(format!("instrument, since {why}")),
        }
    }

    /// Ranks that all opened the memory controllers' counters would have to take turns at them.
    pub fn leave_node_traffic(&mut self) {
        for setup in self.counters.iter_mut().filter(|it| it.uncore.is_ok()) {
            let why = "the node's first rank reads them for all, and `rprof merge` takes its count";
            setup.uncore = Err(Obstacle::without_remedy(why));
        }
    }

    pub fn measure_idle_traffic(&mut self) {
        self.counters
            .iter_mut()
            .for_each(Setup::measure_idle_traffic);
    }
}

impl Common {
    pub fn events(&self) -> anyhow::Result<Option<EventSet>> {
        if self.events.is_some() && self.backend == Backend::Instrument {
            bail!(Failure::usage(
                "--events is for counters, which --backend instrument does not use"
            ));
        }
        self.events.as_deref().map(EventSet::read).transpose()
    }

    pub fn machine(&self) -> anyhow::Result<(Machine, Vec<Warning>)> {
        machine(self.machine.as_deref(), self.reprobe)
    }

    /// As [`Self::machine`], but measured once for all the ranks of a node.
    pub fn machine_in(
        &self,
        turn: Option<&roofs::Turn>,
    ) -> anyhow::Result<(Machine, Vec<Warning>)> {
        match turn.filter(|_| self.machine.is_none()) {
            Some(turn) => turn.roofs(|| self.machine()),
            None => self.machine(),
        }
    }

    pub fn options(&self, choice: &Choice) -> Options {
        Options {
            counters: choice.counters.clone().map(Arc::new),
            cache_model: !self.no_cache_model,
            seed: self.seed.unwrap_or_else(|| fastrand::u32(..)),
            scope: match self.scope {
                None => measure::Scope::Auto,
                Some(Scope::Thread) => measure::Scope::Thread,
                Some(Scope::Process) => measure::Scope::Process,
            },
            ..Options::default()
        }
    }

    pub fn save_partial(&self, output: &Output, profile: Profile, warnings: &[Warning]) {
        if !output.is_stream() {
            // A failure will show when the whole profile is saved.
            let _ = output.save_profile(&complete(profile, warnings));
        }
    }

    /// Returns the report, which is worth showing even if saving failed.
    pub fn save(
        &self,
        output: &Output,
        profile: Profile,
        warnings: &[Warning],
        choice: &Choice,
        style: &Style,
    ) -> (String, anyhow::Result<()>) {
        let profile = complete(profile, warnings);
        let saved = output.save_profile(&profile);
        let saved = saved.map_err(|error| error.save_elsewhere(&profile));
        let mut footer = String::new();
        if let Some(reason) = &choice.reason {
            footer += &format!("Back end: {}.\n", report::printable(reason));
        }
        let path = output.path().to_string_lossy();
        let file = (saved.is_ok() && !output.is_stream()).then_some(&*path);
        if let Some(file) = file {
            footer += &format!("Saved as {}\n", report::printable(file));
        }
        let around = Surroundings {
            file,
            footer: &footer,
        };
        let text = report::summary(&profile, &self.selection, around, style);
        (text, saved.map_err(Into::into))
    }
}

/// The roofs in the file at `path`, or else this machine's.
pub fn machine(path: Option<&Path>, reprobe: bool) -> anyhow::Result<(Machine, Vec<Warning>)> {
    let Some(path) = path else {
        return roofs::cached_or_probe(reprobe);
    };
    let mut machine = profile::read_machine(path)?;
    if machine.gpu.is_some() {
        let path = path.display();
        bail!(Failure::usage(format!(
            "{path} has a GPU's roofs, which are only for `rprof spmv --gpu`"
        )));
    }
    if machine.caches.is_empty() {
        machine.caches = rprof_probes::local()?.caches;
    }
    let message = "The roofs were given by --machine, not measured. Times are this machine's.";
    let is_typed = machine.measured_at.is_none();
    let typed = is_typed.then(|| Warning::new(model::OTHER_MACHINE, message));
    Ok((machine, typed.into_iter().collect()))
}

fn complete(mut profile: Profile, warnings: &[Warning]) -> Profile {
    let threads = profile.total.threads.filter(|_| profile.job.is_none());
    rprof_probes::limit_doubt_to(&mut profile.machine, threads.unwrap_or(u32::MAX));
    profile.warnings.extend(model::time_warnings(&profile));
    profile.warnings.extend(warnings.iter().cloned());
    profile
}
