//! Warns when the program is a launcher whose ranks rprof cannot follow.

use std::ffi::OsString;

use rprof_process::Program;

use crate::launcher::{Launch, RANKS_UNSEEN, host};
use crate::profile::{Profile, Warning};
use crate::report::{printable, shell_word};

pub struct Launcher {
    /// Why ranks will escape, if that is known before the run.
    escape: Option<String>,
    /// The command with rprof inside the launcher, if it has one that rprof knows.
    right_form: Option<String>,
}

impl Launcher {
    pub fn of(command: &[OsString]) -> Self {
        let text = |word: OsString| word.to_string_lossy().into_owned();
        let command: Vec<_> = command.iter().cloned().map(text).collect();
        let launch = Launch::of(&command, |word| Program::find(vec![word.into()]).is_ok());
        let mut own: Vec<_> = std::env::args_os().map(text).collect();
        own.truncate(own.len().saturating_sub(command.len()));
        // A rank cannot run twice.
        if let Some(at) = own.windows(2).position(|it| it == ["--backend", "both"]) {
            own.drain(at..at + 2);
        }
        own.retain(|word| !["--", "--twice", "--backend=both"].contains(&word.as_str()));
        let right_form = |launch: &Launch| {
            let line = |words: &[String]| {
                let quoted: Vec<_> = words.iter().map(|word| shell_word(word)).collect();
                quoted.join(" ")
            };
            let (launcher, program) = match launch.program {
                [] => (format!("{} OPTIONS", launch.name), "PROGRAM".into()),
                program => (line(launch.launcher), line(program)),
            };
            format!("{launcher} {} -- {program}", line(&own))
        };
        Self {
            escape: launch.as_ref().and_then(|launch| launch.escape(&host())),
            right_form: launch.as_ref().map(right_form),
        }
    }

    /// What to say before the run, which may be long. The command is not wrapped, to be copied.
    pub fn notice(&self) -> Option<String> {
        Some(format!(
            "rprof: warning: {}.\nTo measure every rank, run this and then `rprof merge`:\n  {}\n",
            printable(self.escape.as_ref()?),
            self.right_form.as_ref()?
        ))
    }

    pub fn label(&self, mut profile: Profile, has_counters: bool) -> Profile {
        let form = self.right_form.as_deref();
        let remedy = format!(
            "To measure every rank, run `{}` and then `rprof merge`.",
            form.unwrap_or("mpirun OPTIONS rprof run -- PROGRAM")
        );
        let unseen = profile.job.as_ref().filter(|job| job.lacks_ranks());
        let unseen = unseen.map(|job| {
            let size = job.size.unwrap_or(0);
            format!("rprof could follow only {} of the {size} ranks", job.ranks)
        });
        profile.partial |= unseen.is_some();
        let saw_none = form.is_some() && profile.job.is_none();
        let (kind, why) = match unseen.or(self.escape.clone()) {
            Some(why) => (RANKS_UNSEEN, why),
            None if saw_none && has_counters => (
                "ranks-not-split",
                "Counters give only the sum over the ranks on this node".into(),
            ),
            None if saw_none && profile.window.is_none() && profile.exit_code == Some(0) => (
                RANKS_UNSEEN,
                "No rank was seen on this node, so the figures are the launcher's".into(),
            ),
            None => return profile,
        };
        // The back end's own warning knows less of the command.
        profile.warnings.retain(|warning| warning.kind != kind);
        let warning = Warning::new(kind, format!("{why}. {remedy}"));
        profile.warnings.insert(0, warning);
        profile
    }
}
