//! `rprof tune`

use std::ffi::OsString;
use std::time::Duration;

use rprof_kernels::{Plan, Request};

use super::design::{Design, Shared};
use super::run_design;
use crate::cli::kernel::{size, with_status};
use crate::cli::measuring::positive_seconds;
use crate::failure::Failure;
use crate::tools::study::search::{Strategy, Tuning, combinations};
use crate::tools::study::{Kind, Parameter};

/// Up to this many combinations, all are tried by default.
const FEW_COMBINATIONS: usize = 64;
/// More would take hours, even if each run took no time.
const MOST_COMBINATIONS: usize = 10_000;

/// Search for the parameters with which a program or a reference kernel is fastest
///
/// For example: `rprof tune --param block=16,32,64 --region solve -- ./app --block {block}`. It
/// minimises the region's time, or else the whole program's, measures the leaders again, and says
/// if it cannot tell them apart. A candidate that fails or hangs is recorded and passed over; the
/// default timeout is ten times the quickest run, and at least 10 s. It exits with 1 if none
/// works. `rprof report` shows a saved search again.
#[derive(Debug, clap::Args)]
pub struct Args {
    /// A parameter and its values: a list, FIRST..LAST:+STEP or FIRST..LAST:xFACTOR; may be repeated
    #[arg(long, value_name = "NAME=VALUES", required_unless_present = "kernel")]
    param: Vec<Parameter>,

    /// Tune a reference kernel over its own parameters, whose values --param can replace
    #[arg(long, value_name = "NAME", conflicts_with_all = ["command", "build"])]
    kernel: Option<String>,

    /// The kernel's size
    #[arg(long, value_name = "N", value_parser = size)]
    #[arg(requires = "kernel", conflicts_with = "command")]
    size: Option<usize>,

    /// How to search [default: budget with --budget, exhaustive up to 64 combinations, else greedy]
    #[arg(long, value_enum, requires_if("budget", "budget"))]
    search: Option<Strategy>,

    /// Search for at most this many seconds
    #[arg(long, value_name = "S", value_parser = positive_seconds)]
    budget: Option<Duration>,

    /// Stop early at this share of the roof, or never with `off`
    #[arg(long, value_name = "PCT", default_value = "95", value_parser = share_of_roof)]
    stop_at: StopAt,

    #[command(flatten)]
    shared: Shared,

    /// The program and its arguments, with {NAME} for a value and {{NAME}} for literal braces
    #[arg(
        required_unless_present = "kernel",
        trailing_var_arg = true,
        value_name = "CMD"
    )]
    command: Vec<OsString>,
}

#[derive(Clone, Copy, Debug)]
struct StopAt(Option<f64>);

fn share_of_roof(text: &str) -> Result<StopAt, &'static str> {
    match text.trim_end_matches('%').parse() {
        Ok(percent @ 1.0..=100.0) => Ok(StopAt(Some(percent / 100.0))),
        _ if text == "off" => Ok(StopAt(None)),
        _ => Err("give a percentage from 1 to 100, or off"),
    }
}

pub fn run(mut args: Args) -> anyhow::Result<u8> {
    let mut design = match args.kernel.clone() {
        Some(name) => {
            args.shared.region.get_or_insert(name.clone());
            args.kernel_design(&name)?
        }
        None => Design {
            command: args.command.clone(),
            parameters: args.param.clone(),
            ..Design::default()
        },
    };
    design.kind = Kind::Tune;
    design.tuning = Some(Tuning {
        strategy: args.strategy(&design.parameters)?,
        repeat: args.shared.repeat.into(),
        budget: args.budget,
        stop_at: args.stop_at.0,
    });
    run_design(design, &args.shared)
}

impl Args {
    fn strategy(&self, parameters: &[Parameter]) -> Result<Strategy, Failure> {
        let sizes: Vec<_> = parameters.iter().map(|it| it.values.len()).collect();
        match (self.search, self.budget, combinations(&sizes)) {
            (Some(Strategy::Exhaustive), None, all) if all > MOST_COMBINATIONS => {
                Err(Failure::usage(format!(
                    "there are over {MOST_COMBINATIONS} combinations, too many to try all. \
                     Use --search greedy, or give a --budget"
                )))
            }
            (Some(strategy), ..) => Ok(strategy),
            (None, Some(_), _) => Ok(Strategy::Budget),
            (None, None, ..=FEW_COMBINATIONS) => Ok(Strategy::Exhaustive),
            (None, None, _) => Ok(Strategy::Greedy),
        }
    }

    fn kernel_design(&self, name: &str) -> anyhow::Result<Design> {
        let request = |set| Request {
            size: self.size,
            set,
            ..Request::new(name)
        };
        let check = |set| Plan::new(&request(set)).map_err(with_status);
        let kernel = check(Vec::new())?.kernel;
        for Parameter { name, values } in &self.param {
            let check_value = |value: &String| check(vec![(name.clone(), value.clone())]).map(drop);
            values.iter().try_for_each(check_value)?;
        }
        let own = rprof_kernels::space(kernel).into_iter();
        let own = own.filter(|own| self.param.iter().all(|given| given.name != own.name));
        let own = own.map(|own| Parameter {
            name: own.name.into(),
            values: own.values,
        });
        let parameters: Vec<_> = self.param.iter().cloned().chain(own).collect();

        let placeholder = |it: &Parameter| (it.name.clone(), format!("{{{}}}", it.name));
        let arguments = request(parameters.iter().map(placeholder).collect()).arguments();
        let mut shown = vec!["rprof".into(), "kernel".into()];
        shown.extend(request(Vec::new()).arguments().split_off(1));
        let mut command = vec![std::env::current_exe()?.into()];
        command.extend(arguments.into_iter().map(OsString::from));
        Ok(Design {
            command,
            shown_command: Some(shown),
            parameters,
            ..Design::default()
        })
    }
}
