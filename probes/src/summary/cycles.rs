//! The figures that are counted in cycles, and so need the clock.

use crate::kernel::{Arithmetic, Isa, Kernel, Op, Pattern};
use crate::plan::teams::Team;
use crate::plan::{Figure, Trial};
use crate::run::Timed;
use crate::topology::Cpu;
use crate::{Clock, InstructionTiming, Penalty};

pub struct Cycles<'a> {
    pub timed: &'a [Timed],
    pub teams: &'a [Team],
    pub cpus: &'a [Cpu],
}

/// Billions of operations a second on each worker.
fn pace(timed: &Timed) -> f64 {
    giga(timed, timed.trial.kernel.work().operations) / timed.trial.workers.len() as f64
}

impl Cycles<'_> {
    fn find(&self, team: usize, matches: impl Fn(Kernel) -> bool) -> Option<f64> {
        let of_team = self.timed.iter().filter(|t| t.trial.team == team);
        let found = of_team.filter(|t| matches(t.trial.kernel));
        found.map(pace).max_by(f64::total_cmp)
    }

    fn ghz(&self, team: usize, isa: Isa) -> Option<f64> {
        let ghz = self.find(team, |k| matches!(k, Kernel::Clock(load, _) if load == isa))?;
        // One 512-bit unit holds the dense chain to 0.6 of the clock.
        let dense = self.find(team, |kernel| kernel == Kernel::DenseClock);
        let dense = dense.filter(|&dense| isa == Isa::Avx512 && dense > 0.72 * ghz);
        Some(dense.unwrap_or(ghz))
    }

    /// One core's clock under light work of this width. A core that slows down for wide vectors
    /// runs light work as fast as heavy work of the next narrower width.
    fn light_ghz(&self, isa: Isa) -> Option<f64> {
        let is_narrow = |k| matches!(k, Kernel::Clock(load, _) if load <= Isa::Sse);
        match isa {
            Isa::Avx512 => self.ghz(0, Isa::Avx2),
            _ => self.find(0, is_narrow),
        }
    }

    pub fn unloaded_ghz(&self) -> Option<f64> {
        self.light_ghz(Isa::Avx2)
    }

    pub fn clocks(&self) -> Vec<Clock> {
        let clock = |timed: &Timed| {
            let Kernel::Clock(isa, _) = timed.trial.kernel else {
                return None;
            };
            let team = &self.teams[timed.trial.team];
            Some(Clock {
                load: isa.name().into(),
                threads: team.workers.len() as u32,
                ghz: self.ghz(timed.trial.team, isa)?,
                core_type: team.core_type.map(|kind| kind.name().into()),
            })
        };
        self.timed.iter().filter_map(clock).collect()
    }

    pub fn issue_width(&self) -> Option<f64> {
        Some(self.find(0, |kernel| kernel == Kernel::Issue)? / self.unloaded_ghz()?)
    }

    pub fn penalties(&self) -> Vec<Penalty> {
        let penalty = |timed: &Timed| {
            let Kernel::Hazard(hazard) = timed.trial.kernel else {
                return None;
            };
            // On the best visit of two cores that contend, one of them was held up.
            let slowdown = match hazard.is_contended() {
                true => timed.typical_slowdown()?,
                false => 1.0,
            };
            Some(Penalty {
                event: hazard.name().into(),
                cycles: Some(self.unloaded_ghz()? / pace(timed) * slowdown)
                    .filter(|it| it.is_finite())?,
            })
        };
        self.timed.iter().filter_map(penalty).collect()
    }

    pub fn instructions(&self) -> Vec<InstructionTiming> {
        let first = self.timed.iter().filter(|timed| timed.trial.team == 0);
        let mut timings: Vec<_> = first.filter_map(|t| self.instruction(t)).collect();
        timings.sort_by_key(|(order, _)| *order);
        timings.into_iter().map(|(_, timing)| timing).collect()
    }

    fn instruction(&self, timed: &Timed) -> Option<(Isa, InstructionTiming)> {
        let (isa, operation, precision, ghz, latency_cycles);
        match (timed.trial.kernel, &timed.trial.figure) {
            (Kernel::Arithmetic(k @ Arithmetic { mix: &[op], .. }), _) if !k.chained => {
                let chain = Kernel::Arithmetic(Arithmetic { chained: true, ..k });
                (isa, operation, precision) = (k.isa, op.name(), k.precision.name());
                ghz = match op {
                    Op::Divide | Op::Sqrt => self.light_ghz(isa)?,
                    _ => self.ghz(0, isa)?,
                };
                latency_cycles = Some(self.light_ghz(isa)? / self.find(0, |k| k == chain)?);
            }
            (Kernel::Stream(k), Figure::Ceiling { level: "L1", .. })
                if matches!(k.pattern, Pattern::Load | Pattern::Store) =>
            {
                (isa, operation, precision) = (k.isa, k.pattern.name(), "f64");
                (ghz, latency_cycles) = (self.light_ghz(isa)?, None);
            }
            _ => return None,
        }
        let timing = InstructionTiming {
            isa: isa.name().into(),
            operation: operation.into(),
            precision: precision.into(),
            latency_cycles,
            per_cycle: pace(timed) / ghz,
        };
        Some((isa, timing))
    }

    /// For FMAs, or adds and multiplies, on cores of one kind. No CPUID leaf counts the units, and
    /// models of one family differ, so that is one core's operations a cycle, rounded up.
    pub fn theoretical_gflops(&self, trial: &Trial) -> Option<f64> {
        let Kernel::Arithmetic(kernel) = trial.kernel else {
            return None;
        };
        let team = &self.teams[trial.team];
        let kind = team.cpus(self.cpus).next()?.core_type;
        let uniform = |team: &Team| team.cpus(self.cpus).all(|cpu| cpu.core_type == kind);
        let is_peak = matches!(kernel.mix, [Op::Fma] | [Op::Add, Op::Multiply]);
        if !is_peak || !uniform(team) {
            return None;
        }
        let mut teams = self.teams.iter();
        let single = teams.position(|team| team.workers.len() == 1 && uniform(team))?;
        let per_cycle = self.find(single, |k| k == trial.kernel)? / self.ghz(single, kernel.isa)?;
        // The margin keeps a clock that read a little low from adding a unit.
        let units = (per_cycle * 0.87).ceil();
        let flops = kernel.mix[0].flops() * kernel.isa.lanes(kernel.precision);
        let cores = team.one_per_core(self.cpus).len();
        (per_cycle > 0.6)
            .then_some(self.ghz(trial.team, kernel.isa)? * units * flops as f64 * cores as f64)
    }
}

/// Billions a second on the trial's best visit, of whatever `per_iteration` counts.
pub(super) fn giga(timed: &Timed, per_iteration: u64) -> f64 {
    timed.best() * per_iteration as f64 / 1e9
}
