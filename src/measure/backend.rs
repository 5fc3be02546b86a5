//! What a way of measuring must do for one run of the program.

use std::collections::{BTreeMap, HashMap};
use std::time::Duration;

use nix::sys::resource::{UsageWho, getrusage};
use nix::sys::time::TimeValLike;
use nix::unistd::Pid;
use rprof_process::{Change, ExecHook};

use super::RunWarning;
use super::code::Code;
use super::reading::Readings;
use super::scopes::TOTAL;
use crate::profile::Row;

/// In user and system mode, of the children that rprof has waited for.
pub fn children_cpu_seconds() -> Option<[f64; 2]> {
    let usage = getrusage(UsageWho::RUSAGE_CHILDREN).ok()?;
    Some([usage.user_time(), usage.system_time()].map(|it| it.num_microseconds() as f64 * 1e-6))
}

/// What one run has measured so far.
#[derive(Clone, Default)]
pub struct Figures {
    pub cache_model: Option<crate::profile::CacheModel>,
    pub total: Row,
    pub regions: Vec<Row>,
    pub code: Code,
    /// The ranks that a launcher started under rprof.
    pub job: Option<crate::profile::Job>,
    pub warnings: Vec<RunWarning>,
    /// Some work was not seen, or the program skipped its exit handlers.
    pub incomplete: bool,
    /// What one marker took.
    pub seconds_per_marker: Option<f64>,
    /// By region, with all that rprof added. Only a run that rprof slows need give them.
    pub wall_seconds: HashMap<String, f64>,
    /// Spent waiting for translations, summed over threads.
    pub paused_seconds: f64,
    /// By region, as counters gave them.
    pub readings: BTreeMap<String, Readings>,
}

impl Figures {
    pub fn before_the_window() -> Self {
        Self {
            total: Row {
                id: TOTAL.into(),
                name: TOTAL.into(),
                ..Row::default()
            },
            warnings: vec![RunWarning::WindowNeverBegan],
            incomplete: true,
            ..Self::default()
        }
    }

    /// Why some code ran unseen, if any did.
    pub fn why_uncounted(&self) -> Option<&str> {
        self.warnings.iter().find_map(|warning| match warning {
            RunWarning::Uncounted(why) => Some(why.as_str()),
            _ => None,
        })
    }
}

/// It is made while the program is held before `exec`, or halted for attaching.
pub trait Backend {
    /// The [`crate::profile::Pass::kind`] of its runs.
    fn kind(&self) -> &'static str;

    /// Has `hook` see each program start, if this back end can.
    fn set_exec_hook(&mut self, hook: ExecHook);

    /// Starts measuring, either before `exec` or while the program runs.
    fn begin(&mut self);

    /// Stops measuring. The program may run on.
    fn end(&mut self);

    /// Does what is due, such as collecting the program's stops and exit. Returns how soon to call
    /// it again if no `SIGCHLD` comes.
    fn service(&mut self, changes: &mut Vec<Change>) -> Duration;

    /// The live processes that it follows, perhaps with repeats.
    fn processes(&self) -> Vec<Pid> {
        Vec::new()
    }

    /// After the program has ended, it is called only once.
    fn figures(&mut self) -> Figures;
}
