//! Every check that needs a GPU: results, the bandwidth roof, predictions, and speed.
//!
//! `cargo bench --bench gpu -- [MATRIX...]`, where a matrix is a generator or a file, to time
//! besides the usual ones. `CUDA_VISIBLE_DEVICES` chooses the GPU. It fails if a target is missed,
//! or cannot be checked.

mod support;

use std::fs::File;
use std::process::ExitCode;

use anyhow::{Context, Result, bail};
use rprof::profile::{Profile, SparseFormat};
use rprof_gpu::{Device, checks, driver_copy_gbytes_per_s};
use rprof_kernels::sparse::market;
use support::runner::Runner;
use support::{median, shared_matrices};

const RPROF: &str = env!("CARGO_BIN_EXE_rprof");

fn main() -> Result<ExitCode> {
    let device = Device::open(0).context("these checks need a GPU")?;
    let (it, runner) = (device.description.clone(), Runner::without_roofs()?);
    println!(
        "On the {}, with a driver for CUDA {}.\n",
        it.name, it.driver
    );
    println!("All {} products are right.", results(&device)?);
    let copy = driver_copy_gbytes_per_s(&device)?;
    // A GPU in exclusive mode serves one process at a time.
    drop(device);

    runner.native(&[RPROF, "probe", "--gpu", "-o", "gpu.json"])?;
    let given = std::env::args().skip(1).filter(|it| !it.starts_with('-'));
    let given = given.map(|it| std::fs::canonicalize(&it).map_or(it, |p| p.display().to_string()));
    println!("\n| Matrix | Pick | Over fastest | Median error | Speed over cuSPARSE |");
    println!("|---|---|--:|--:|--:|");
    let (mut errors, mut speedups, mut roof) = (Vec::new(), Vec::new(), None);
    for matrix in generated(it.l2_bytes).into_iter().chain(given) {
        runner.native(&[RPROF, "spmv", &matrix, "--gpu", "--machine", "gpu.json"])?;
        let profile = runner.profile()?;
        roof = profile.machine.bandwidth_roof("DRAM", 1);
        let (own_errors, speedup) = show(&matrix, &profile)?;
        if format(&profile, "csr_scalar").is_some_and(|csr| csr.stored_bytes > it.l2_bytes) {
            errors.extend(own_errors);
            speedups.push(speedup);
        }
    }

    let (roof, error) = (roof.context("no roof")?, median(errors));
    let logs: Option<f64> = speedups.iter().map(|it| it.map(f64::ln)).sum();
    let speedup = logs.map(|sum| (sum / speedups.len() as f64).exp());
    let verdicts = [
        (
            (roof / copy - 1.0).abs() <= 0.05,
            format!(
                "the roof is {roof:.4} GB/s and the driver's copy {copy:.4} (target within 5%)"
            ),
        ),
        (
            error <= 0.06,
            format!(
                "the median error beyond L2 is {:.1}% (target 6%)",
                100.0 * error
            ),
        ),
        (
            speedup >= Some(1.0),
            speedup.map_or("cuSPARSE is not installed".into(), |mean| {
                format!("the pick has {mean:.2} times cuSPARSE's speed beyond L2 (target 1)")
            }),
        ),
    ];
    println!();
    for (is_met, text) in &verdicts {
        println!("{}: {text}.", if *is_met { "Met" } else { "MISSED" });
    }
    Ok(ExitCode::from(u8::from(!verdicts.iter().all(|it| it.0))))
}

fn results(device: &Device) -> Result<usize> {
    let mut matrices = checks::odd_matrices();
    for path in shared_matrices() {
        let matrix = market::read(File::open(&path)?, u64::MAX)?.matrix;
        matrices.push((path, matrix));
    }
    let mut products = 0;
    for (name, matrix) in matrices {
        match checks::every_kernel(device, &matrix) {
            Ok(count) => products += count,
            Err(fault) => bail!("{name}: {fault}"),
        }
    }
    Ok(products)
}

/// Of about four times L2 as CSR. The calibration has none of these sizes.
fn generated(l2_bytes: u64) -> Vec<String> {
    let entries = 4.0 * l2_bytes as f64 / 12.0;
    let side = |length: f64, dimensions: f64| (entries / length).powf(1.0 / dimensions).ceil();
    let rows = |length| side(length, 1.0);
    vec![
        format!("stencil:{},5", side(5.0, 2.0)),
        format!("stencil:{},7", side(7.0, 3.0)),
        format!("stencil:{},27", side(27.0, 3.0)),
        format!("banded:{},41", rows(41.0)),
        format!("block:{},3", rows(24.0)),
        format!("block:{},6", rows(48.0)),
        format!("power-law:{},5", rows(5.0)),
        format!("power-law:{},30", rows(30.0)),
        format!("random:{},16", rows(16.0)),
        format!("mixed:{},15", rows(15.0)),
        format!("dense:{}", side(1.0, 2.0)),
    ]
}

fn format<'a>(profile: &'a Profile, name: &str) -> Option<&'a SparseFormat> {
    profile.formats.iter().find(|format| format.name == name)
}

/// Returns the errors of the predictions, and the pick's speed over cuSPARSE's.
fn show(matrix: &str, profile: &Profile) -> Result<(Vec<f64>, Option<f64>)> {
    let pick = profile
        .chosen
        .as_ref()
        .and_then(|name| format(profile, name));
    let (pick, seconds) = pick
        .and_then(|it| Some((it, it.seconds?)))
        .context("no pick ran")?;
    let own = profile.formats.iter().filter(|it| it.name != "cusparse");
    let least = own
        .clone()
        .filter_map(|it| it.seconds)
        .fold(seconds, f64::min);
    let errors = Vec::from_iter(own.filter_map(|it| it.error().map(f64::abs)));
    let speedup = format(profile, "cusparse").and_then(|it| Some(it.seconds? / seconds));
    println!(
        "| {matrix} | {} {} | {:.2} | {:.1}% | {} |",
        pick.name,
        pick.parameters,
        seconds / least,
        100.0 * median(errors.clone()),
        speedup.map_or("-".into(), |it| format!("{it:.2}")),
    );
    Ok((errors, speedup))
}
