//! The targets of `rprof spmv`: its picks and predictions, and its speed against SciPy.
//!
//! `cargo bench --bench spmv -- [PART...]`, where the parts are `shared`, `generated`, `large`,
//! `held-out`, `split`, `reader` and the paths of more matrices. `PYTHON` names an interpreter that has SciPy.
//! It fails if a target is missed.

mod support;

use std::fmt::Write;
use std::fs::{self, File};
use std::process::ExitCode;
use std::time::Instant;

use anyhow::{Context, Result};
use rprof::profile::{Profile, SparseFormat};
use rprof_kernels::sparse::market;
use rprof_kernels::sparse::model::SPLIT;
use support::runner::Runner;
use support::{median, shared_matrices};

/// As in rprof itself.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

const ROOT: &str = env!("CARGO_MANIFEST_DIR");
const RPROF: &str = env!("CARGO_BIN_EXE_rprof");
const GENERATED: [(&str, &str); 3] = [
    (
        "generated",
        "stencil:30,27 stencil:55 banded:3000,41 banded:20000,9 block:1200,6 block:6000,3 \
         power-law:6000,4 power-law:50000,20 power-law:100000 random:900,40 random:200000,5 \
         dense:300 dense:650",
    ),
    (
        "large",
        "stencil stencil:1900,5 banded block block:400000,2 power-law:800000 dense",
    ),
    // The model's form was settled without a look at these.
    (
        "held-out",
        "stencil:22 stencil:700,5 stencil:75,27 banded:150000,5 block:9000,5 block:90000,3 \
         power-law:2500,30 power-law:300000,6 random:30000,16 dense:1400",
    ),
];

fn main() -> Result<ExitCode> {
    let parts = Vec::from_iter(std::env::args().skip(1).filter(|it| !it.starts_with('-')));
    let wants = |part: &str| parts.is_empty() || parts.iter().any(|it| it == part);
    let (runner, shared) = (Runner::new()?, shared_matrices());
    let (mut profiles, mut all_met) = (Vec::new(), true);
    if wants("shared") && !shared.is_empty() {
        let before = scipy(&runner, &shared)?;
        profiles = picks(&runner, "shared", shared.iter().map(String::as_str))?;
        all_met &= against_scipy(&profiles, &before, &scipy(&runner, &shared)?);
    }
    for (part, matrices) in GENERATED.into_iter().filter(|it| wants(it.0)) {
        profiles.extend(picks(&runner, part, matrices.split(' '))?);
    }
    let given = Vec::from_iter(parts.iter().filter(|it| it.contains('/')));
    if !given.is_empty() {
        profiles.extend(picks(
            &runner,
            "given",
            given.into_iter().map(String::as_str),
        )?);
    }
    if !profiles.is_empty() {
        all_met &= score("All together", &profiles);
    }
    if wants("split") {
        all_met &= split(&runner)?;
    }
    if wants("reader") {
        all_met &= reader(&runner, shared)?;
    }
    Ok(ExitCode::from(u8::from(!all_met)))
}

fn file_name(path: &str) -> &str {
    path.rsplit('/').next().unwrap_or(path)
}

fn chosen(profile: &Profile) -> &SparseFormat {
    let is_chosen = |format: &&SparseFormat| Some(&format.name) == profile.chosen.as_ref();
    profile.formats.iter().find(is_chosen).expect("a pick")
}

fn chosen_seconds(profile: &Profile) -> f64 {
    chosen(profile).seconds.unwrap_or(f64::NAN)
}

/// The pick's time over the fastest.
fn loss(profile: &Profile) -> f64 {
    let times = profile.formats.iter().filter_map(|format| format.seconds);
    chosen_seconds(profile) / times.fold(f64::INFINITY, f64::min)
}

fn errors(profile: &Profile) -> impl Iterator<Item = f64> {
    (profile.formats.iter()).filter_map(|format| Some(100.0 * format.error()?.abs()))
}

/// Returns whether the targets are met, as the other reports do.
fn score(part: &str, profiles: &[Profile]) -> bool {
    let good = profiles.iter().filter(|it| loss(it) <= 1.1).count();
    let (all, error) = (profiles.len(), median(profiles.iter().flat_map(errors)));
    println!(
        "\n{part}: {good} of {all} picks within 10% (target 19 in 20); median error {error:.1}% \
         (target 10%).\n"
    );
    20 * good >= 19 * all && error <= 10.0
}

fn picks<'a>(
    runner: &Runner,
    part: &str,
    matrices: impl Iterator<Item = &'a str>,
) -> Result<Vec<Profile>> {
    println!("| Matrix ({part}) | Pick | Over fastest | Median error | Worst | GB/s | Warnings |");
    println!("|---|---|--:|--:|--:|--:|---|");
    let mut profiles = Vec::new();
    for matrix in matrices {
        runner.native(&[RPROF, "spmv", "--no-cache-model", matrix])?;
        let profile = runner.profile()?;
        let (pick, size) = (chosen(&profile), profile.matrix.as_ref());
        let bytes = pick.stored_bytes + size.map_or(0, |it| 8 * it.cols + 16 * it.rows);
        let kinds = profile.warnings.iter().map(|warning| warning.kind.as_str());
        let kinds = kinds.filter(|kind| kind.starts_with("calibration") || *kind == "cores-slowed");
        println!(
            "| {} | {} {} | {:.2} | {:.0}% | {:.0}% | {:.1} | {} |",
            file_name(matrix),
            pick.name,
            pick.parameters,
            loss(&profile),
            median(errors(&profile)),
            errors(&profile).fold(0.0, f64::max),
            1e-9 * bytes as f64 / chosen_seconds(&profile),
            Vec::from_iter(kinds).join(", ")
        );
        profiles.push(profile);
    }
    score(part, &profiles);
    Ok(profiles)
}

/// Of matrices with a banded half and a power-law half, from L2 to beyond the caches.
fn split(runner: &Runner) -> Result<bool> {
    println!("| Matrix | Blocks | Best one format | Speedup of the split (target 1.1) |");
    println!("|---|---|---|--:|");
    let mut all_met = true;
    for matrix in ["mixed:6000", "mixed:40000", "mixed:200000,9", "mixed"] {
        runner.native(&[RPROF, "spmv", "--no-cache-model", matrix])?;
        let formats = runner.profile()?.formats;
        let timed = formats.iter().filter_map(|it| Some((it.seconds?, it)));
        let (split, whole): (Vec<_>, Vec<_>) = timed.partition(|it| it.1.name == SPLIT);
        let best = whole.into_iter().min_by(|a, b| a.0.total_cmp(&b.0));
        let (seconds, best) = best.context("no format ran")?;
        let speedup = split.first().map_or(1.0, |split| seconds / split.0);
        let blocks = split.iter().flat_map(|it| &it.1.blocks);
        let blocks = Vec::from_iter(blocks.map(|it| it.name.as_str())).join(", ");
        println!("| {matrix} | {blocks} | {} | {speedup:.2} |", best.name);
        all_met &= speedup >= 1.1;
    }
    println!();
    Ok(all_met)
}

struct Scipy {
    version: String,
    /// For each file, of reading it and of a product.
    seconds: Vec<(f64, f64)>,
}

fn scipy(runner: &Runner, paths: &[String]) -> Result<Scipy> {
    let python = std::env::var("PYTHON").unwrap_or("python3".into());
    let mut words = vec![python, format!("{ROOT}/benches/spmv_scipy.py")];
    words.extend_from_slice(paths);
    let output = runner.native(&Vec::from_iter(words.iter().map(String::as_str)))?;
    let mut lines = output.stdout.lines();
    let version = lines.next().context("SciPy printed nothing")?.into();
    let pair = |line: &str| {
        let (read, product) = line.split_once(' ')?;
        Some((read.parse().ok()?, product.parse().ok()?))
    };
    let seconds = lines.map(pair).collect::<Option<_>>();
    let seconds = seconds.context("SciPy printed no times")?;
    Ok(Scipy { version, seconds })
}

fn against_scipy(profiles: &[Profile], before: &Scipy, after: &Scipy) -> bool {
    println!(
        "| Matrix | Pick, us | SciPy {}, us | Speedup |",
        before.version
    );
    println!("|---|--:|--:|--:|");
    let mut logs = 0.0;
    for (at, profile) in profiles.iter().enumerate() {
        let ours = 1e6 * chosen_seconds(profile);
        let theirs = 1e6 * before.seconds[at].1.min(after.seconds[at].1);
        let (name, speedup) = (file_name(&profile.command[2]), theirs / ours);
        println!("| {name} | {ours:.2} | {theirs:.2} | {speedup:.2} |");
        logs += speedup.ln();
    }
    let mean = (logs / profiles.len() as f64).exp();
    println!("\nGeometric mean {mean:.2} (target 1.3).\n");
    mean >= 1.3
}

/// Ten entries a row, with 16 digits each: in order of columns as in the collection, or in none.
fn write_matrix(entries: usize, shuffled: bool) -> Result<String> {
    let (rows, mut rng) = (entries / 10, fastrand::Rng::with_seed(1));
    let mut text =
        format!("%%MatrixMarket matrix coordinate real general\n{rows} {rows} {entries}\n");
    for at in 0..entries {
        let (row, column) = match shuffled {
            true => (rng.usize(..rows), rng.usize(..rows)),
            false => ((at / 10 + at % 10 * 97) % rows, at / 10),
        };
        writeln!(text, "{} {} {:.15e}", row + 1, column + 1, rng.f64() - 0.5)?;
    }
    let order = if shuffled { "shuffled" } else { "ordered" };
    let path = format!("{}/{order}-{entries}.mtx", env!("CARGO_TARGET_TMPDIR"));
    fs::write(&path, text)?;
    Ok(path)
}

/// rprof's time includes sorting into rows, which SciPy's leaves for later.
fn reader(runner: &Runner, mut paths: Vec<String>) -> Result<bool> {
    let first_written = paths.len();
    for (entries, shuffled) in [(300_000, false), (3_000_000, false), (3_000_000, true)] {
        paths.push(write_matrix(entries, shuffled)?);
    }
    let (mut best, mut version) = (vec![[f64::INFINITY; 2]; paths.len()], String::new());
    for _ in 0..3 {
        let scipy = scipy(runner, &paths)?;
        for (at, path) in paths.iter().enumerate().flat_map(|it| [it; 2]) {
            let start = Instant::now();
            market::read(File::open(path)?, u64::MAX)?;
            let ([ours, theirs], seconds) = (best[at], start.elapsed().as_secs_f64());
            best[at] = [ours.min(seconds), theirs.min(scipy.seconds[at].0)];
        }
        version = scipy.version;
    }
    println!("| File | rprof, ms | SciPy {version}, ms | Speedup (target 1) |");
    println!("|---|--:|--:|--:|");
    for (path, seconds) in paths.iter().zip(&best) {
        let (name, [ours, theirs]) = (file_name(path), seconds.map(|it| 1e3 * it));
        println!(
            "| {name} | {ours:.2} | {theirs:.2} | {:.2} |",
            theirs / ours
        );
    }
    paths[first_written..]
        .iter()
        .try_for_each(fs::remove_file)?;
    Ok(best.iter().all(|[ours, theirs]| ours <= theirs))
}
