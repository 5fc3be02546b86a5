//! This machine's roofs: from the cache if they are there, else measured.

mod cache;
pub mod gpu;
mod node;
mod store;

use std::io::IsTerminal;
use std::time::Duration;

use anyhow::{Context, Result};
use indicatif::{ProgressBar, ProgressStyle};
use rprof_probes::{Machine, Options, Ticks, allowed_cpus};

use crate::profile::Warning;
pub use cache::{CacheEntry, cache_home};
pub use node::Turn;
use store::Store;

/// Long enough for some of the kernel's ticks.
const GLANCE: Duration = Duration::from_millis(50);

/// Takes under three seconds, and leaves the calling thread and the process as they were.
pub fn cached_or_probe(reprobe: bool) -> Result<(Machine, Vec<Warning>)> {
    let store = Store::for_this_machine().ok().filter(|_| !reprobe);
    match store.and_then(|store| store.load_unless(is_quieter_than_for)) {
        Some(machine) => Ok((machine, Vec::new())),
        None => probe(Options {
            quick: true,
            threads: None,
        }),
    }
}

/// Whether a new probe would meet under half the other work that this one did.
fn is_quieter_than_for(machine: &Machine) -> bool {
    let cpus = allowed_cpus().unwrap_or_default();
    let before = Ticks::now(&cpus);
    std::thread::sleep(GLANCE);
    let now = Ticks::now(&cpus).busy_share_since(before);
    let then = machine.conditions.as_ref().map(|it| it.other_load);
    now.zip(then).is_some_and(|(now, then)| now < then / 2.0)
}

/// Measures the roofs. Those of the whole machine are kept, and joined to any earlier ones.
pub fn probe(options: Options) -> Result<(Machine, Vec<Warning>)> {
    let mut machine = measure(options).context("cannot measure this machine's roofs")?;
    let mut warnings = Vec::new();
    if options.threads.is_none()
        && let Err(error) = Store::for_this_machine().and_then(|store| store.improve(&mut machine))
    {
        let message = format!(
            "{error:#}; the roofs will be measured on every run until XDG_CACHE_HOME names a \
             writable directory"
        );
        warnings.push(Warning::new("roofs-not-cached", message));
    }
    Ok((machine, warnings))
}

fn measure(options: Options) -> Result<Machine> {
    let probe = |progress: &mut dyn FnMut(f64)| rprof_probes::probe(options, progress);
    Ok(with_progress("Measuring roofs", probe)??)
}

/// Shows a bar on a terminal while `work` tells it the share that is done.
pub fn with_progress<T>(title: &str, work: impl FnOnce(&mut dyn FnMut(f64)) -> T) -> Result<T> {
    const STEPS: u64 = 50;
    let bar = match std::io::stderr().is_terminal() {
        true => ProgressBar::new(STEPS),
        false => ProgressBar::hidden(),
    };
    let style = ProgressStyle::with_template(&format!("{title} [{{bar:40}}] {{percent}}%"))?;
    bar.set_style(style.progress_chars("=> "));
    bar.tick();
    let result = work(&mut |done| {
        // Each redraw wakes the terminal, which then competes with the probes.
        let step = (done * STEPS as f64) as u64;
        if step != bar.position() {
            bar.set_position(step);
        }
    });
    bar.finish_and_clear();
    Ok(result)
}
