//! Traffic and overhead on real applications, against a simulation of every access.
//!
//! `cargo bench --bench apps -- [OPTIONS] [CASE...]` fails if a target is missed. It needs
//! `../shared/data/apps` and Debian's gfortran, g++, gromacs, hpcc, povray, python3-scipy and xtb.

#[path = "../support/mod.rs"]
mod support;

mod accuracy;
mod applications;
mod case;
mod prediction;
mod reference;

use std::path::PathBuf;

use accuracy::Accuracy;
use anyhow::{Result, ensure};
use applications::{APPLICATIONS, Application};
use case::Case;
use clap::Parser;
use prediction::Predictions;
use reference::Reference;
use rprof::profile::{self, Cache, Machine, Profile};
use support::runner::Runner;

#[derive(Parser)]
struct Options {
    /// Run only the cases whose names contain one of these, such as `lulesh` or `hpcc-2`
    cases: Vec<String>,
    /// Simulate every access, which is slow, and save that as the reference
    #[arg(long)]
    renew: bool,
    /// Leave out `--twice`
    #[arg(long)]
    once: bool,
    /// Also time this other build of rprof, side by side
    #[arg(long, value_name = "RPROF")]
    against: Option<PathBuf>,
    /// Judge the profiles of the last run again
    #[arg(long)]
    saved: bool,
    #[arg(long, hide = true)]
    bench: bool,
}

/// This machine's roofs, with the caches of two Zen 3 cores.
fn machine() -> Result<Machine> {
    let cache = |level, kibibytes: u64, ways, instances| Cache {
        level,
        bytes: kibibytes << 10,
        ways,
        line_bytes: 64,
        instances,
        victim: level == 3,
        ..Cache::default()
    };
    Ok(Machine {
        caches: vec![
            cache(1, 32, 8, 2),
            cache(2, 512, 8, 2),
            cache(3, 32 << 10, 16, 1),
        ],
        ..profile::read_machine(Runner::new()?.directory.join("machine.json"))?
    })
}

/// Of the whole command by default, and of the traced pass of `--twice`.
fn seconds(name: &str, whole_command: f64, profile: &Profile) -> f64 {
    let traced_pass = profile.passes.last().filter(|_| name == "twice");
    traced_pass.map_or(whole_command, |it| it.seconds)
}

fn renew(application: &Application, threads: usize, machine: &Machine) -> Result<()> {
    let whole = [application.sizes[threads - 1]];
    let sizes = match application.reference_steps {
        [] => &whole,
        steps => steps,
    };
    for (index, &size) in sizes.iter().enumerate() {
        let mut case = Case::prepare(application, (threads, size), machine)?;
        case.runner.set("RPROF_SAMPLING", "off");
        let (seconds, profile) = case.profile("complete", &["--twice", "--seed", "1"])?;
        let native = profile.passes[0].seconds;
        println!(
            "{}: {native:.1} s natively, and simulated in {seconds:.0} s",
            case.name
        );
        Reference::save(&profile, &case.name, index > 0)?;
    }
    Ok(())
}

fn main() -> Result<()> {
    let (options, machine) = (Options::parse(), machine()?);
    let is_wanted =
        |name: String| options.cases.is_empty() || options.cases.iter().any(|it| name.contains(it));
    let mut modes = vec![(Accuracy::new("default", 0.1), vec![], Vec::new())];
    if !options.once {
        modes.push((Accuracy::new("twice", 0.05), vec!["--twice"], Vec::new()));
    }
    let (mut is_met, mut predictions) = (true, Predictions::default());
    let mut times = Vec::new();
    let all = APPLICATIONS.iter().flat_map(|it| [(it, 1), (it, 2)]);
    for (application, threads) in all.filter(|&(it, threads)| is_wanted(Case::name(it, threads))) {
        if options.renew {
            renew(application, threads, &machine)?;
            continue;
        }
        let size = application.sizes[threads - 1];
        let mut case = Case::prepare(application, (threads, size), &machine)?;
        let Some(reference) = Reference::read(&case.name)? else {
            println!(
                "{}: skipped, since it has no reference; `--renew` makes one",
                case.name
            );
            is_met = false;
            continue;
        };
        let native = (!options.saved)
            .then(|| case.native_seconds())
            .transpose()?;
        println!(
            "{}: {:.1} s natively",
            case.name,
            native.unwrap_or(f64::NAN)
        );
        for (accuracy, flags, slowdowns) in &mut modes {
            let name = accuracy.name;
            let Some(native) = native else {
                let file = case.runner.directory.join(format!("{name}.json"));
                let profile = profile::read(file)?;
                accuracy.add(&profile, &reference);
                predictions.add(&profile);
                continue;
            };
            let (whole, profile) = case.profile(name, flags)?;
            // Other guests slow a machine for seconds at a time.
            let native = f64::midpoint(native, case.native_seconds()?);
            let mut ratios = vec![seconds(name, whole, &profile) / native];
            if let Some(other) = &options.against {
                let own = std::mem::replace(&mut case.runner.rprof, other.display().to_string());
                let (whole, profile) = case.profile("other", flags)?;
                ratios.push(seconds(name, whole, &profile) / native);
                case.runner.rprof = own;
            }
            let time = &profile.total.seconds;
            let (reported, error) = (
                time.value().unwrap_or(f64::NAN) / native,
                time.error().unwrap_or(0.0),
            );
            println!(
                "  {name}: {ratios:.2?} times native, and reports {reported:.2} ±{:.0}% of it",
                100.0 * error
            );
            times.extend((profile.passes.len() == 1).then_some((reported, error)));
            slowdowns.push(ratios);
            predictions.add(&profile);
            accuracy.add(&profile, &reference);
        }
    }
    for (accuracy, _, slowdowns) in modes.iter().filter(|_| !options.renew) {
        is_met &= accuracy.conclude();
        for (index, build) in ["this build", "the other"].into_iter().enumerate() {
            let ratios: Vec<f64> = slowdowns
                .iter()
                .filter_map(|it| it.get(index).copied())
                .collect();
            if let Some(worst) = ratios.iter().copied().reduce(f64::max) {
                let mean =
                    (ratios.iter().map(|it| it.ln()).sum::<f64>() / ratios.len() as f64).exp();
                println!("  times native, {build}: geometric mean {mean:.2}, worst {worst:.2}");
            }
        }
    }
    if !times.is_empty() {
        let covered = times
            .iter()
            .filter(|(it, error)| (it - 1.0).abs() <= error * it);
        let (covered, half_width) = (
            covered.count(),
            support::median(times.iter().map(|it| it.1)),
        );
        println!(
            "one run's time bar covers native time in {covered} of {}, median half-width {:.0}%",
            times.len(),
            100.0 * half_width
        );
        is_met &= 10 * covered >= 9 * times.len() && half_width <= 0.12;
    }
    is_met &= predictions.conclude();
    ensure!(is_met, "a target was missed");
    Ok(())
}
