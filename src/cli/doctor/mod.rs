//! `rprof doctor`

#[cfg(target_arch = "x86_64")]
mod findings;
#[cfg(target_arch = "x86_64")]
mod gpus;

use std::path::PathBuf;

use super::output::{print, say};

/// Say what this machine can measure, and how to get the rest
///
/// Looks at the CPU, its counters, the permissions and the GPUs, and runs the counters' self-check
/// anew. It exits with 0 if some back end works, and with 125 if none does.
#[derive(Debug, clap::Args)]
#[cfg_attr(not(target_arch = "x86_64"), allow(dead_code))]
pub struct Args {
    /// Check the event set in FILE instead of the built-in set for this CPU
    #[arg(long, value_name = "FILE")]
    events: Option<PathBuf>,

    /// Save the self-check's raw readings and the PMU's description, for a bug report or a test
    ///
    /// FILE holds no host or user name.
    #[arg(long, value_name = "FILE")]
    record: Option<PathBuf>,
}

#[cfg(not(target_arch = "x86_64"))]
pub fn run(_: Args) -> anyhow::Result<u8> {
    super::measuring::unsupported()
}

#[cfg(target_arch = "x86_64")]
pub fn run(args: Args) -> anyhow::Result<u8> {
    let events = args
        .events
        .as_deref()
        .map(crate::measure::counters::EventSet::read);
    let events = events.transpose()?;
    let output = args.record.map(crate::profile::Output::claim_keeping_old);
    let output = output.transpose()?;
    let findings = findings::Findings::gather(events, output.is_some())?;
    match output.as_ref().is_some_and(|it| it.is_stream()) {
        true => say(&findings.to_string()),
        false => print(&findings.to_string())?,
    }
    if let Some((output, recording)) = output.zip(findings.recording.as_ref()) {
        output.save(recording)?;
    }
    Ok(if findings.can_measure() {
        0
    } else {
        super::Failure::OWN
    })
}

/// Runs the self-check's loops, and prints what they did.
#[cfg(target_arch = "x86_64")]
pub fn run_load(description: &str) -> anyhow::Result<u8> {
    let load: crate::measure::counters::Load = serde_json::from_str(description)?;
    print(&serde_json::to_string(&load.run()?)?).map(|()| 0)
}
