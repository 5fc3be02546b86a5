//! Runs a program and measures it.

pub mod attach;
mod backend;
mod code;
pub mod counters;
mod input;
mod instrument;
mod job;
mod load;
mod native;
mod options;
mod overhead;
mod place;
mod reading;
mod regions;
mod sampling;
mod scopes;
mod stacks;
mod subject;
mod supervise;
mod symbols;
mod this_machine;
mod traffic;
mod twice;
mod warning;
mod work;

use instrument::Tracing;
use job::Job;
pub use load::Load;
pub use options::Options;
pub use regions::Scope;
use rprof_process::{HeldChild, Program, Signals, Streams, ptrace};
use subject::Subject;
pub use this_machine::{Freshness, ThisMachine};
pub(crate) use warning::LEFT_OPEN;
use warning::RunWarning;

use crate::profile::{Machine, Profile};

/// Fails if programs cannot be traced here, so that users need not wait to hear it.
pub fn check_can_trace(program: &Program) -> anyhow::Result<()> {
    let held = HeldChild::fork(program, &[], Streams::default(), &Signals::take_over()?)?;
    Ok(ptrace::seize(held.pid())?)
}

/// Runs the program to its end. `save` is given a partial profile every minute, and when the job is
/// told to end. Returns the profile, and the status for rprof to exit with.
pub fn measure(
    program: &Program,
    options: &Options,
    machine: &Machine,
    save: &mut dyn FnMut(Profile),
) -> anyhow::Result<(Profile, u8)> {
    let job = Job::new(program, options, machine)?;
    if options.twice {
        return job.run_twice(save);
    }
    let (streams, mut save) = (Streams::default(), |run| {
        save(job.subject.profile(run, None))
    });
    let run = match options.counters.is_some() || options.time_only {
        true => job.run_natively(streams, &mut save)?,
        false => job.run_instrumented(Tracing::Windows, streams, &mut save)?,
    };
    Ok(with_status(job.subject.profile(run, None)))
}

fn with_status(profile: Profile) -> (Profile, u8) {
    let status = profile.exit_code.unwrap_or_default() as u8;
    (profile, status)
}
