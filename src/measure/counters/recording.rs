//! Saves how a machine answered while its counters were chosen and checked, and answers in its stead.
//!
//! A recording holds numbers, event codes and the PMUs' description. Nothing in it names a host, a
//! user or a path.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::io;

use anyhow::{Context, ensure};
use serde::{Deserialize, Serialize};

use super::host::{Host, Settings};
use super::pmu::PmuFiles;
use super::self_check::Round;
use super::{Code, EventSet, Obstacle, Plan, Pmus, Reading, Setup, Uncore};

const FORMAT: u32 = 1;
/// The PMUs that a built-in set may use, or that one for a new CPU might.
const RECORDED_PMUS: [&str; 4] = ["cpu", "uncore_imc", "amd_df", "amd_umc"];

#[derive(Serialize, Deserialize)]
pub struct Recording {
    format: u32,
    rprof: String,
    pub settings: Settings,
    /// What came of it when it was made.
    pub outcome: Outcome,
    /// The user's own, if there was one.
    event_set: Option<toml::Table>,
    pmus: PmuFiles,
    answers: Answers,
}

#[derive(Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Outcome {
    /// The set that passed, if it is built in.
    pub built_in_set: Option<String>,
    /// Empty if counters cannot be used.
    pub figures: Vec<String>,
    pub has_uncore: bool,
    pub takes_samples: bool,
    pub suits_auto: bool,
}

/// Each is keyed by the events that were asked about. An error is its number.
#[derive(Default, Serialize, Deserialize)]
struct Answers {
    groups: BTreeMap<String, Result<Reading, i32>>,
    plans: BTreeMap<String, Result<(), i32>>,
    uncores: BTreeMap<String, Result<(), i32>>,
    loads: BTreeMap<String, Round>,
}

impl Outcome {
    fn of(checked: &Result<Setup, Obstacle>, is_built_in: bool) -> Self {
        let Ok(setup) = checked else {
            return Self::default();
        };
        Self {
            built_in_set: is_built_in.then(|| setup.set.name.clone()),
            figures: setup.plan.figures().map(String::from).collect(),
            has_uncore: setup.uncore.is_ok(),
            takes_samples: setup.plan.flops_per_sample.is_some(),
            suits_auto: setup.shortfall().is_none(),
        }
    }
}

impl Recording {
    /// Does what [`Setup::checked`] does.
    pub fn make(
        host: &dyn Host,
        own: Option<EventSet>,
    ) -> anyhow::Result<(Self, Result<Setup, Obstacle>)> {
        let text = own.as_ref().map(|set| set.text.clone());
        let recorder = Recorder {
            host,
            answers: RefCell::default(),
        };
        let checked = Setup::checked(&recorder, own)?;
        let is_wanted = |pmu: &str| {
            let family = pmu.trim_end_matches(|c: char| c == '_' || c.is_ascii_digit());
            RECORDED_PMUS.iter().any(|it| pmu.starts_with(it))
                || text.as_ref().is_some_and(|it| it.contains(family))
        };
        let recording = Self {
            format: FORMAT,
            rprof: env!("CARGO_PKG_VERSION").into(),
            settings: host.settings().clone(),
            outcome: Outcome::of(&checked, text.is_none()),
            event_set: text.as_deref().map(without_prose).transpose()?,
            pmus: host.pmus().files(is_wanted),
            answers: recorder.answers.into_inner(),
        };
        Ok((recording, checked))
    }

    /// Chooses and checks counters again, with today's sets and rules and the recorded answers.
    pub fn replay(&self) -> anyhow::Result<Outcome> {
        ensure!(self.format == FORMAT, "it is of format {}", self.format);
        let own = self.event_set.as_ref().map(|it| it.to_string().parse());
        let replayer = Replayer {
            recording: self,
            pmus: Pmus::Recorded(self.pmus.clone()),
        };
        let checked = Setup::checked(&replayer, own.transpose()?)?;
        Ok(Outcome::of(&checked, self.event_set.is_none()))
    }
}

/// A user's comments and notes may name anything.
fn without_prose(text: &str) -> anyhow::Result<toml::Table> {
    let mut set: toml::Table = text.parse()?;
    set.retain(|key, _| ["cpus", "core", "uncore"].contains(&key));
    let sections = set
        .iter_mut()
        .filter_map(|(_, it)| it.as_array_mut())
        .flatten();
    for section in sections.filter_map(toml::Value::as_table_mut) {
        section.retain(|key, _| !["caveats", "libpfm_differs"].contains(&key));
    }
    set.insert("name".into(), "own".into());
    Ok(set)
}

fn group_key(codes: &[Code], cpu: Option<u32>) -> String {
    let codes = Vec::from_iter(codes.iter().map(Code::to_string)).join(" ");
    codes + &cpu.map(|cpu| format!(" on CPU {cpu}")).unwrap_or_default()
}

fn plan_key(plan: &Plan) -> String {
    let groups = Vec::from_iter(plan.groups.iter().map(|it| group_key(it, None))).join(" | ");
    groups + plan.flops_per_sample.map_or("", |_| ", sampling")
}

fn uncore_key(uncore: &Uncore) -> String {
    let counters = uncore.counters.iter();
    Vec::from_iter(counters.map(|it| group_key(&[it.code], Some(it.cpu)))).join(" | ")
}

fn load_key(setup: &Setup) -> String {
    let uncore = setup
        .uncore
        .as_ref()
        .map(|it| format!("; {}", uncore_key(it)));
    plan_key(&setup.plan) + &uncore.unwrap_or_default()
}

struct Recorder<'a> {
    host: &'a dyn Host,
    answers: RefCell<Answers>,
}

/// A question that is asked twice gets the same answer, as it will in a replay.
fn ask_once<T: Clone>(
    answers: &mut BTreeMap<String, Result<T, i32>>,
    key: String,
    ask: impl FnOnce() -> io::Result<T>,
) -> io::Result<T> {
    let ask = || ask().map_err(|error| error.raw_os_error().unwrap_or(libc::EIO));
    let answer = answers.entry(key).or_insert_with(ask).clone();
    answer.map_err(io::Error::from_raw_os_error)
}

impl Host for Recorder<'_> {
    fn settings(&self) -> &Settings {
        self.host.settings()
    }

    fn pmus(&self) -> &Pmus {
        self.host.pmus()
    }

    fn try_group(&self, codes: &[Code], cpu: Option<u32>) -> io::Result<Reading> {
        let groups = &mut self.answers.borrow_mut().groups;
        ask_once(groups, group_key(codes, cpu), || {
            self.host.try_group(codes, cpu)
        })
    }

    fn try_plan(&self, plan: &Plan) -> io::Result<()> {
        let plans = &mut self.answers.borrow_mut().plans;
        ask_once(plans, plan_key(plan), || self.host.try_plan(plan))
    }

    fn try_uncore(&self, uncore: &Uncore) -> io::Result<()> {
        let uncores = &mut self.answers.borrow_mut().uncores;
        ask_once(uncores, uncore_key(uncore), || self.host.try_uncore(uncore))
    }

    fn run_load(&self, setup: &Setup) -> anyhow::Result<Result<Round, String>> {
        let loads = &mut self.answers.borrow_mut().loads;
        if let Some(round) = loads.get(&load_key(setup)) {
            return Ok(Ok(round.clone()));
        }
        let round = self.host.run_load(setup)?;
        loads.extend(round.iter().map(|it| (load_key(setup), it.clone())));
        Ok(round)
    }
}

struct Replayer<'a> {
    recording: &'a Recording,
    pmus: Pmus,
}

fn recorded<T: Clone>(answers: &BTreeMap<String, Result<T, i32>>, key: &str) -> io::Result<T> {
    let answer = answers.get(key).ok_or(io::ErrorKind::NotFound)?;
    answer.clone().map_err(io::Error::from_raw_os_error)
}

impl Host for Replayer<'_> {
    fn settings(&self) -> &Settings {
        &self.recording.settings
    }

    fn pmus(&self) -> &Pmus {
        &self.pmus
    }

    fn try_group(&self, codes: &[Code], cpu: Option<u32>) -> io::Result<Reading> {
        recorded(&self.recording.answers.groups, &group_key(codes, cpu))
    }

    fn try_plan(&self, plan: &Plan) -> io::Result<()> {
        recorded(&self.recording.answers.plans, &plan_key(plan))
    }

    fn try_uncore(&self, uncore: &Uncore) -> io::Result<()> {
        recorded(&self.recording.answers.uncores, &uncore_key(uncore))
    }

    fn run_load(&self, setup: &Setup) -> anyhow::Result<Result<Round, String>> {
        let key = load_key(setup);
        let round = self.recording.answers.loads.get(&key);
        let round = round.with_context(|| format!("these events were not recorded: {key}"))?;
        Ok(Ok(round.clone()))
    }
}
