//! `rprof check`

use std::path::PathBuf;

use clap::ArgGroup;

use super::output::print;
use crate::compare::{Finding, Gates, Outcome};
use crate::profile;
use crate::report::{self, Style};

/// In per cent, for a baseline that comes with no tolerance.
const USUAL_FLOPS_GROWTH: f64 = 1.0;
const USUAL_BYTES_GROWTH: f64 = 10.0;

/// Fail if work or traffic has grown, or a region is too far under its roof
///
/// Exits with 0 if every gate passes, 1 if one fails, and otherwise 3 if one cannot be judged. A
/// missing region, a figure that was not measured, a partial profile and a program that failed
/// never pass.
#[derive(Debug, clap::Args)]
#[command(group(ArgGroup::new("gate").args(["baseline", "min_roof"]).required(true).multiple(true)))]
pub struct Args {
    /// A profile written by `rprof run`
    file: PathBuf,

    /// The profile to compare with. Given no tolerance, FLOPs may grow by 1% and bytes by 10%
    #[arg(long, value_name = "FILE")]
    baseline: Option<PathBuf>,

    /// Fail if FLOPs grew by more than this
    #[arg(long, value_name = "PCT", requires = "baseline", value_parser = percent)]
    max_flops_growth: Option<f64>,

    /// Fail if the bytes at any level grew by more than this and their error bars. Both runs need
    /// the same caches: give `rprof run` the baseline as --machine
    #[arg(long, value_name = "PCT", requires = "baseline", value_parser = percent)]
    max_bytes_growth: Option<f64>,

    /// Fail if a row reaches less than this share of the roof that binds it
    #[arg(long, value_name = "PCT", value_parser = percent)]
    min_roof: Option<f64>,

    /// Judge only this region, or else `total`, a function or a loop; may be repeated [default:
    /// every region and the total]
    #[arg(long, value_name = "NAME")]
    region: Vec<String>,
}

fn percent(text: &str) -> Result<f64, &'static str> {
    let number = text.strip_suffix('%').unwrap_or(text).parse::<f64>().ok();
    let number = number.filter(|number| number.is_finite() && *number >= 0.0);
    number.ok_or("expected a percentage that is not negative, such as 5 or 2.5")
}

pub fn run(mut args: Args) -> anyhow::Result<u8> {
    let mut profile = profile::read(&args.file)?;
    let mut baseline = args.baseline.as_ref().map(profile::read).transpose()?;
    if let Some(baseline) = &mut baseline {
        baseline.loops = baseline.source_loops();
        let joined = profile.source_loops();
        // The id of any compiled loop names its source loop.
        for name in &mut args.region {
            let compiled = profile.loops.iter().find(|it| it.id == *name);
            let whole = compiled.and_then(|own| {
                joined
                    .iter()
                    .find(|it| it.source_loop() == own.source_loop())
            });
            *name = whole.map_or(&*name, |it| &it.id).clone();
        }
        profile.loops = joined;
    }
    let (max_flops_growth, max_bytes_growth) = match (args.max_flops_growth, args.max_bytes_growth)
    {
        (None, None) => (Some(USUAL_FLOPS_GROWTH), Some(USUAL_BYTES_GROWTH)),
        given => given,
    };
    let gates = Gates {
        baseline: baseline.as_ref(),
        max_flops_growth,
        max_bytes_growth,
        min_roof: args.min_roof,
        names: &args.region,
    };
    let findings = gates.check(&profile);
    print(&report::check(&findings, &profile, &Style::for_stdout()))?;
    Ok(match findings.iter().map(Finding::outcome).max() {
        Some(Outcome::Passed) => 0,
        Some(Outcome::Failed) => 1,
        Some(Outcome::Unknown) | None => 3,
    })
}
