//! What `rprof doctor` finds, and how it says it.

use std::fmt;

use nix::sys::resource::{Resource, getrlimit};
use rprof_process::proc::kernel_setting;
use rprof_process::{Privileges, Program};

use crate::cli::measuring::Choice;
use crate::measure;
use crate::measure::counters::{
    Cpu, EventSet, Obstacle, Pmus, Recording, Setup, Uncore, set_for, usable_uncore,
};
use crate::measure::{Freshness, ThisMachine};
use crate::report::printable;

const COLUMNS: usize = 80;
const TITLE_COLUMNS: usize = 13;

pub struct Findings {
    privileges: Privileges,
    set: Result<EventSet, Obstacle>,
    counters: Result<Setup, Obstacle>,
    uncore: Result<Uncore, Obstacle>,
    tracing: anyhow::Result<()>,
    pub recording: Option<Recording>,
    gpus: Vec<(String, String)>,
}

impl Findings {
    pub fn gather(events: Option<EventSet>, record: bool) -> anyhow::Result<Self> {
        let rprof = Program::find(vec![std::env::current_exe()?.into()])?;
        let tracing = measure::check_can_trace(&rprof);
        let host = ThisMachine::new(Freshness::Anew);
        let (recording, mut counters) = match record {
            true => Recording::make(&host, events.clone()).map(|it| (Some(it.0), it.1))?,
            false => (None, Setup::checked(&host, events.clone())?),
        };
        counters.iter_mut().for_each(Setup::measure_idle_traffic);
        let set = match &counters {
            Ok(setup) => Ok(setup.set.clone()),
            Err(_) => set_for(&Cpu::this_one(), events),
        };
        let uncore = match (&counters, &set) {
            (Ok(setup), _) => setup.uncore.clone(),
            (_, Ok(set)) => usable_uncore(&host, set),
            _ => Err(Obstacle::without_remedy("they need an event set")),
        };
        Ok(Self {
            privileges: Privileges::of_this_process(),
            set,
            counters,
            uncore,
            tracing,
            recording,
            gpus: super::gpus::findings(),
        })
    }

    /// Both back ends follow the program with ptrace.
    pub fn can_measure(&self) -> bool {
        self.tracing.is_ok()
    }

    fn event_set(&self) -> String {
        match &self.set {
            Ok(set) if !set.is_for(&Cpu::this_one()) => {
                format!("{}, as this CPU has none of its own", set.name)
            }
            Ok(set) => match &set.tested_on {
                Some(hardware) => format!("{}, tested on {hardware}", set.name),
                None => format!("{}, not yet tested on real hardware", set.name),
            },
            Err(obstacle) => obstacle.why.clone(),
        }
    }

    fn perf_events(&self) -> String {
        let Some(paranoid) = self.privileges.paranoid else {
            return "not in this kernel".into();
        };
        let allowed = match paranoid {
            _ if self.privileges.may_monitor => "but this user may count anything",
            ..=0 => "which allows your own programs and whole sockets",
            1 | 2 => "which allows your own programs, but not whole sockets",
            _ => "which allows nothing",
        };
        format!("paranoid level {paranoid}, {allowed}")
    }

    fn counted(&self) -> String {
        let setup = match &self.counters {
            Ok(setup) => setup,
            Err(obstacle) => return format!("none: {}", obstacle.why),
        };
        let plan = &setup.plan;
        let turns = match (plan.is_multiplexed(), plan.is_first_pinned) {
            (false, _) => "",
            (true, false) => "; they take turns",
            (true, true) => "; L2 and L3 take turns",
        };
        let functions = match plan.flops_per_sample {
            Some(_) => "functions and loops get FLOPs",
            None => "functions and loops get only time",
        };
        let figures: Vec<_> = plan.figures().collect();
        format!("{}{turns}; {functions}", figures.join(", "))
    }

    fn uncore(&self) -> String {
        let setup = self.counters.as_ref().ok();
        match (&self.uncore, setup.and_then(|it| it.idle_bytes_per_second)) {
            (Ok(uncore), Some(idle)) => {
                format!("{}, {:.3} GB/s when idle", uncore.name, idle * 1e-9)
            }
            (Ok(uncore), None) => uncore.name.clone(),
            (Err(obstacle), _) => format!("no memory controllers: {}", obstacle.why),
        }
    }

    fn self_check(&self) -> String {
        match self.counters.as_ref().map(|setup| &setup.verdict) {
            Ok(Some(verdict)) => {
                let faults = verdict.faults.iter();
                let faults =
                    faults.map(|(figure, fault)| format!("; {figure} is not used, as {fault}"));
                let error = verdict.flops_error * 100.0;
                format!(
                    "passed, with FLOPs within {error:.2}%{}",
                    faults.collect::<String>()
                )
            }
            Ok(None) => "not possible for this mix of breakpoints and other events".into(),
            Err(_) => "not run or not passed, for the reason above".into(),
        }
    }

    fn ptrace(&self) -> String {
        let scope = self.privileges.ptrace_scope;
        let scope = scope.map_or("no Yama scope".into(), |scope| format!("scope {scope}"));
        match (&self.tracing, self.privileges.obstacle_to_attaching()) {
            (Err(_), _) => format!("{scope}; refused"),
            (Ok(()), Some(_)) => format!("{scope}; run works, attach does not"),
            (Ok(()), None) => format!("{scope}; run and attach work"),
        }
    }

    fn container(&self) -> String {
        let place = if self.privileges.in_container {
            "yes"
        } else {
            "none seen"
        };
        let filter = if self.privileges.is_filtered {
            "a seccomp filter"
        } else {
            "no seccomp filter"
        };
        let cpus = std::thread::available_parallelism().map_or(1, usize::from);
        let memory = rprof_probes::free_memory()
            .map(|bytes| format!("; memory free: {:.1} GB", bytes as f64 * 1e-9));
        let descriptors = getrlimit(Resource::RLIMIT_NOFILE)
            .map(|(_, hard)| format!("; descriptors allowed: {hard}"));
        let (memory, descriptors) = (memory.unwrap_or_default(), descriptors.unwrap_or_default());
        format!("{place}; {filter}; CPUs allowed: {cpus}{memory}{descriptors}")
    }

    fn back_end(&self) -> String {
        match self.can_measure() {
            true => Choice::automatic(self.counters.clone())
                .reason
                .unwrap_or_default(),
            false => "none, since both need ptrace".into(),
        }
    }

    /// What each step would give, and the step.
    fn steps(&self) -> Vec<(&'static str, String)> {
        let for_counters = match &self.counters {
            Ok(setup) => setup.shortfall().and_then(|it| it.remedy),
            Err(obstacle) => obstacle.remedy.clone(),
        };
        // With no PMU at all, the first step is the only one.
        let may_count = self.counters.is_ok() || !Pmus::of_this_machine().of_cores().is_empty();
        let for_uncore = self.uncore.clone().err().and_then(|it| it.remedy);
        let for_uncore = for_uncore.filter(|it| may_count && Some(it) != for_counters.as_ref());
        let to_trace = self.tracing.as_ref().err().map(|it| format!("{it:#}"));
        let steps = [
            ("To measure at all", to_trace),
            ("For counters", for_counters),
            ("For measured DRAM traffic", for_uncore),
            ("To attach", self.privileges.obstacle_to_attaching()),
        ];
        steps
            .into_iter()
            .filter_map(|(gain, step)| Some((gain, step?)))
            .collect()
    }
}

fn core_pmus() -> String {
    let pmus = Pmus::of_this_machine().of_cores().join(", ");
    match kernel_setting("nmi_watchdog") {
        _ if pmus.is_empty() => "none".into(),
        Some(1) => pmus + "; the NMI watchdog holds one counter",
        _ => pmus,
    }
}

impl fmt::Display for Findings {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let brand = raw_cpuid::CpuId::new().get_processor_brand_string();
        let brand = brand.as_ref().map_or("unnamed", |it| it.as_str().trim());
        let own = [
            ("CPU", format!("{brand} ({})", Cpu::this_one())),
            ("PMU", core_pmus()),
            ("event set", self.event_set()),
            ("perf events", self.perf_events()),
            ("counters", self.counted()),
            ("uncore", self.uncore()),
            ("self-check", self.self_check()),
            ("ptrace", self.ptrace()),
            ("container", self.container()),
            ("back end", self.back_end()),
        ];
        let own = own.into_iter().map(|(title, text)| (title.into(), text));
        for (title, text) in own.chain(self.gpus.clone()) {
            let (title, indent) = (format!("{title:TITLE_COLUMNS$}"), " ".repeat(TITLE_COLUMNS));
            let layout = textwrap::Options::new(COLUMNS)
                .initial_indent(&title)
                .subsequent_indent(&indent);
            writeln!(f, "{}", textwrap::fill(&printable(&text), layout))?;
        }
        for (gain, step) in self.steps() {
            let text = format!("{gain}: {}.", printable(step.trim_end_matches('.')));
            writeln!(f, "\n{}", textwrap::fill(&text, COLUMNS))?;
            // A command gets a line of its own, to be pasted.
            let mut quoted = step.split('`').skip(1).step_by(2);
            if let Some(command) = quoted.find(|it| it.starts_with("sudo ")) {
                writeln!(f, "    {command}")?;
            }
        }
        Ok(())
    }
}
