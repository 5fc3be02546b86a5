//! The model's calibration: from the cache beside the roofs, else measured.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::{Path, PathBuf};
use std::time::Instant;

use anyhow::{Context, Result, ensure};
use rprof_kernels::sparse::model;
use rprof_kernels::sparse::model::{Calibration, Capacities};
use rprof_process::proc::seconds_waited;

use super::input::free_bytes;
use crate::profile::{Machine, Output, Warning};
use crate::report::number;
use crate::roofs;

/// Beyond either, the machine was too busy for a calibration to be kept.
const MOST_WAITING: f64 = 0.1;
const MOST_ERROR: f64 = 0.1;

pub fn cached_or_measure(
    machine: &Machine,
    threads: usize,
    anew: bool,
) -> Result<(Calibration, Option<Warning>)> {
    let capacities = Capacities::new(&machine.caches, threads);
    let path = path(threads);
    let cached = path.as_deref().ok().filter(|_| !anew).and_then(load);
    if let Some(cached) = cached.filter(|cached| cached.is_for(threads, capacities))
        && cached.is_current()?
    {
        return Ok((cached, None));
    }
    let (start, waited) = (Instant::now(), seconds_waited());
    let calibration = measure(threads, capacities).context("cannot calibrate the model")?;
    let waiting = (seconds_waited() - waited) / start.elapsed().as_secs_f64();
    let warning = if waiting > MOST_WAITING || calibration.error > MOST_ERROR {
        Some(disturbed(waiting, calibration.error))
    } else {
        let saved = path.and_then(|path| save(&path, &calibration));
        saved.err().map(|error| Warning {
            kind: "calibration-not-cached".into(),
            message: format!(
                "{error:#}; the model will be calibrated on every run until XDG_CACHE_HOME names \
                 a writable directory"
            ),
        })
    };
    Ok((calibration, warning))
}

fn measure(threads: usize, capacities: Capacities) -> Result<Calibration> {
    let (needed, free) = (
        Calibration::memory(threads, capacities),
        free_bytes() as f64,
    );
    ensure!(
        needed <= free,
        "outgrowing the caches takes {} of memory, and {} is free",
        number::bytes(needed),
        number::bytes(free)
    );
    let measure =
        |progress: &mut dyn FnMut(f64)| Calibration::measure(threads, capacities, progress);
    Ok(roofs::with_progress("Calibrating the model", measure)??)
}

fn disturbed(waiting: f64, error: f64) -> Warning {
    Warning {
        kind: "calibration-disturbed".into(),
        message: format!(
            "The calibration waited for a CPU {} of the time and fits its own runs to {}, so \
             predictions may be off and it was not kept. Run again on an idle machine.",
            number::percent(waiting),
            number::percent(error)
        ),
    }
}

fn path(threads: usize) -> Result<PathBuf> {
    let mut hasher = DefaultHasher::new();
    let build = (env!("CARGO_PKG_VERSION"), model::VERSION);
    (rprof_probes::identity()?, build, threads).hash(&mut hasher);
    let name = format!("rprof/spmv-{:016x}.json", hasher.finish());
    Ok(roofs::cache_home()?.join(name))
}

fn load(path: &Path) -> Option<Calibration> {
    let bytes = path.is_file().then(|| std::fs::read(path))?.ok()?;
    serde_json::from_slice(&bytes).ok()
}

fn save(path: &Path, calibration: &Calibration) -> Result<()> {
    let directory = path.parent().unwrap_or(path);
    std::fs::create_dir_all(directory)
        .with_context(|| format!("cannot write to {}", directory.display()))?;
    Ok(Output::claim(path)?.save(calibration)?)
}
