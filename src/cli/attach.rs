//! `rprof attach`

use std::time::Duration;

use super::measuring::{Common, positive_seconds};
use super::output::print;

/// Measure a program that is already running, then leave it as it was
///
/// Covers all its threads and the children that it starts, and reads its markers. Ends after
/// --duration, at Ctrl-C or when the program does, then saves a profile and prints a report. The
/// program runs on whatever happens to rprof.
#[derive(Debug, clap::Args)]
#[cfg_attr(not(target_arch = "x86_64"), allow(dead_code))]
pub struct Args {
    /// The id of the process
    #[arg(value_parser = clap::value_parser!(i32).range(1..))]
    pid: i32,

    /// Measure for this many seconds
    #[arg(long, value_name = "S", value_parser = positive_seconds)]
    duration: Option<Duration>,

    #[command(flatten)]
    common: Common,
}

#[cfg(not(target_arch = "x86_64"))]
pub fn run(_: Args) -> anyhow::Result<u8> {
    super::measuring::unsupported()
}

#[cfg(target_arch = "x86_64")]
pub fn run(
    Args {
        pid,
        duration,
        common,
    }: Args,
) -> anyhow::Result<u8> {
    use std::io::Write;

    use super::Failure;
    use super::measuring::{Backend, Choice};
    use crate::measure::Options;
    use crate::measure::attach::{Progress, Target, attach};
    use crate::profile::Output;
    use crate::report::Style;

    if common.backend == Backend::Both {
        anyhow::bail!(Failure::usage(
            "--backend both runs a program twice, which attach cannot. Attach once with each",
        ));
    }
    // Whatever can fail is tried before the program is touched, quickest first.
    let target = Target::find(pid)?;
    let events = common.events()?;
    let output = Output::claim_keeping_old(&common.output)?;
    let choice = Choice::new(common.backend, events, false)?;
    let (machine, warnings) = common.machine()?;
    let options = Options {
        duration,
        ..common.options(&choice)
    };

    // A second Ctrl-C must not come between leaving and saving.
    let _signals = rprof_process::Signals::take_over()?;
    let profile = attach(
        &target,
        &options,
        &machine,
        &mut |progress| match progress {
            Progress::Attached => {
                // Measuring goes on without a terminal.
                let _ = writeln!(
                    std::io::stderr(),
                    "Attached to process {pid}. Ctrl-C detaches."
                );
            }
            Progress::Partial(profile) => common.save_partial(&output, *profile, &warnings),
        },
    )?;
    if output.is_stream() {
        // Standard output may be where the profile goes.
        let (text, saved) = common.save(&output, profile, &warnings, &choice, &Style::for_stderr());
        let _ = anstream::stderr().write_all(text.as_bytes());
        return saved.map(|()| 0);
    }
    let (text, saved) = common.save(&output, profile, &warnings, &choice, &Style::for_stdout());
    saved.and(print(&text)).map(|()| 0)
}
