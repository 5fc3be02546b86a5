//! Times `rprof report`, `diff` and `check` on a profile of 100,000 rows, and fails if a report
//! takes 2 s, or if its page is slow to open, sort or filter in a browser.
//! The rows are copies of a real run's, with other names and times.

mod support;

use std::path::Path;
use std::process::Command;
use std::time::Instant;

use anyhow::{Context, Result, ensure};
use rprof::profile::{self, Output, Profile, Row};

const ROOT: &str = env!("CARGO_MANIFEST_DIR");
const ROWS: usize = 100_000;
const MOST_SECONDS: f64 = 2.0;
/// A longer wait for a sort or a filter is one that a reader sees.
const LONGEST_WAIT: f64 = 0.3;
const REPEATS: usize = 3;

/// rprof records detail only for the rows that take a notable share of the time.
const ROWS_WITH_DETAIL: usize = 500;

fn main() -> Result<()> {
    let directory = Path::new(env!("CARGO_TARGET_TMPDIR")).join("report");
    std::fs::create_dir_all(&directory)?;
    std::env::set_current_dir(&directory)?;
    Output::claim("large.json")?.save(&enlarged(real_profile()?)?)?;
    println!(
        "{ROWS} rows, {} MB; the median of {REPEATS} runs",
        std::fs::metadata("large.json")?.len() / 1_000_000
    );

    let mut slowest: f64 = 0.0;
    for format in ["table", "json", "csv", "markdown", "svg", "png", "html"] {
        slowest = slowest.max(time(&["report", "large.json", "--format", format])?);
    }
    time(&["diff", "large.json", "large.json"])?;
    time(&[
        "check",
        "large.json",
        "--baseline",
        "large.json",
        "--max-flops-growth",
        "0",
    ])?;
    rprof(&["report", "large.json", "-o", "large.html"])?;
    let too_slow = [time_page("chromium")?, time_page("firefox-esr")?].concat();
    ensure!(slowest < MOST_SECONDS, "a report took {slowest:.2} s");
    ensure!(too_slow.is_empty(), "too slow: {}", too_slow.join("; "));
    Ok(())
}

/// Returns the actions that took too long. `npm ci` in `tests/browser` installs the browser's driver.
fn time_page(browser: &str) -> Result<Vec<String>> {
    let once = |_| -> Result<Vec<(String, f64)>> {
        let script = format!("{ROOT}/tests/browser/timing.js");
        let output = Command::new("node")
            .args([&script, browser, "large.html"])
            .output()?;
        ensure!(
            output.status.success(),
            "{}",
            String::from_utf8_lossy(&output.stderr)
        );
        Ok(serde_json::from_slice(&output.stdout)?)
    };
    let runs = (0..REPEATS).map(once).collect::<Result<Vec<_>>>()?;
    let mut too_slow = Vec::new();
    for (index, (action, _)) in runs[0].iter().enumerate() {
        let seconds = support::median(runs.iter().map(|run| run[index].1).collect::<Vec<_>>());
        println!("{seconds:5.2} s  {browser}: {action}");
        let most = if index == 0 {
            MOST_SECONDS
        } else {
            LONGEST_WAIT
        };
        too_slow.extend((seconds >= most).then(|| format!("{browser}: {action}")));
    }
    Ok(too_slow)
}

fn real_profile() -> Result<Profile> {
    let mut cc = Command::new("cc");
    cc.args([
        "-O2",
        "-g",
        "-DPASSES=2000",
        "-o",
        "solver",
        &format!("-I{ROOT}/markers/include"),
    ]);
    ensure!(
        cc.arg(format!("{ROOT}/tests/formats/solver.c"))
            .status()?
            .success(),
        "cc failed"
    );
    rprof(&[
        "run",
        "--machine",
        &format!("{ROOT}/fixtures/machine-icelake.json"),
        "--",
        "./solver",
    ])?;
    Ok(profile::read("rprof.json")?)
}

fn enlarged(real: Profile) -> Result<Profile> {
    let copies = |rows: &[Row], count: usize| -> Result<Vec<Row>> {
        let row = rows
            .iter()
            .min_by(|a, b| a.longest_first(b))
            .context("a kind of row is missing")?;
        let copy = |index: usize| {
            let stretch = |seconds: Option<f64>| Some(seconds? * (1.0 + 1e3 / (index + 1) as f64));
            Row {
                id: format!("{}-{index}", row.id),
                name: format!("solver::Grid<double, 3>::smooth_{index}"),
                seconds: stretch(row.seconds.value()).into(),
                cpu_seconds: stretch(row.cpu_seconds),
                detail: row.detail.clone().filter(|_| index < ROWS_WITH_DETAIL),
                ..row.clone()
            }
        };
        Ok((0..count).map(copy).collect())
    };
    Ok(Profile {
        regions: copies(&real.regions, ROWS / 50)?,
        functions: copies(&real.functions, ROWS / 2 - ROWS / 50)?,
        loops: copies(&real.loops, ROWS / 2)?,
        places: copies(&real.loops, ROWS_WITH_DETAIL)?,
        ..real
    })
}

fn time(arguments: &[&str]) -> Result<f64> {
    let once = |_| {
        let began = Instant::now();
        rprof(arguments).map(|()| began.elapsed().as_secs_f64())
    };
    let seconds = support::median((0..REPEATS).map(once).collect::<Result<Vec<_>>>()?);
    println!("{seconds:5.2} s  rprof {}", arguments.join(" "));
    Ok(seconds)
}

fn rprof(arguments: &[&str]) -> Result<()> {
    let mut command = Command::new(env!("CARGO_BIN_EXE_rprof"));
    let output = command
        .args(arguments)
        .stdout(std::fs::File::create("output")?)
        .output()?;
    ensure!(
        output.status.success(),
        "{arguments:?}: {}",
        String::from_utf8_lossy(&output.stderr)
    );
    Ok(())
}
