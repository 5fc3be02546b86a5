//! The trials that stay in the core.

use super::trial::{Bench, Figure, Schedule, Trial};
use crate::Hazard;
use crate::kernel::Op::{Add, Divide, Fma, Multiply, Sqrt};
use crate::kernel::{Arithmetic, Isa, Kernel, Op, Precision};
use crate::system::arena::Placement;

type Mix = (&'static str, &'static [Op]);

/// One of these is the peak on any CPU. Zen has adders beside its FMA units, and how many additions
/// they can take depends on the model and on the registers left.
const PEAKS: [Mix; 5] = [
    ("fma", &[Fma]),
    ("fma+add", &[Fma, Fma, Add]),
    ("fma+add", &[Fma, Add, Fma, Add, Fma, Add, Fma]),
    ("fma+add", &[Fma, Add]),
    ("add+multiply", &[Add, Multiply]),
];

const ALONE: [&[Op]; 5] = [&[Add], &[Multiply], &[Fma], &[Divide], &[Sqrt]];

const PRECISIONS: [Precision; 2] = [Precision::F64, Precision::F32];

pub fn roofs(bench: &Bench) -> Vec<Trial> {
    let processor = bench.processor;
    let widest = processor.widest();
    let mut trials = peaks(bench, widest, Schedule::ROOF);
    for &precision in &processor.half_vectors {
        trials.push(ceiling(bench, Isa::Avx512, precision, PEAKS[0], false));
    }
    for &precision in &processor.tiles {
        let name = "amx".to_owned();
        let figure = Figure::Compute { name, precision };
        trials.push(bench.trial(figure, Kernel::Tiles(precision), Schedule::ROOF));
    }
    trials.push(clock(bench, widest));
    if widest == Isa::Avx512 {
        trials.push(Trial {
            kernel: Kernel::DenseClock,
            ..clock(bench, widest)
        });
        // A core with one 512-bit unit has two of 256 bits, and runs those at a higher clock.
        trials.extend(peaks(bench, Isa::Avx2, Schedule::BRIEF));
        trials.push(clock(bench, Isa::Avx2));
    }
    trials
}

pub fn ceilings(bench: &Bench) -> Vec<Trial> {
    let mut trials = Vec::new();
    for &isa in &bench.processor.isas {
        if isa < bench.processor.widest().min(Isa::Avx2) {
            trials.extend(peaks(bench, isa, Schedule::BRIEF));
            trials.push(clock(bench, isa));
        }
        for precision in PRECISIONS {
            for mix in ALONE.into_iter().filter(|mix| supports(bench, mix)) {
                let op = mix[0];
                if op != Fma {
                    trials.push(ceiling(bench, isa, precision, (op.name(), mix), false));
                }
                let chain = ceiling(bench, isa, precision, ("chain", mix), true);
                match op {
                    Add => trials.push(chain),
                    _ if bench.is_first() => trials.push(Trial {
                        figure: Figure::Timing,
                        ..chain
                    }),
                    _ => {}
                }
            }
        }
    }
    if bench.is_first() {
        trials.push(bench.trial(Figure::Timing, Kernel::Issue, Schedule::ROOF));
        trials.extend(Hazard::ALL.into_iter().filter_map(|it| hazard(bench, it)));
    }
    trials
}

fn hazard(bench: &Bench, hazard: Hazard) -> Option<Trial> {
    let mut trial = bench.trial(Figure::Timing, Kernel::Hazard(hazard), Schedule::BRIEF);
    if hazard.is_contended() {
        let own = bench.cpus[*trial.workers.first()?].core;
        (trial.workers).push(bench.cpus.iter().position(|it| it.core != own)?);
        trial.schedule.windows = 1;
    }
    if hazard == Hazard::PageWalk {
        (hazard.footprint() <= bench.arena()).then_some(())?;
        // Without this placement there are no huge pages to avoid.
        if bench.placements.contains(&Placement::SmallPages) {
            trial.schedule.placement = Placement::SmallPages;
        }
    }
    let needs_avx2 = matches!(hazard, Hazard::GatheredLane | Hazard::MaskedStore);
    (!needs_avx2 || bench.processor.isas.contains(&Isa::Avx2)).then_some(trial)
}

fn supports(bench: &Bench, mix: &[Op]) -> bool {
    bench.processor.fma || !mix.contains(&Fma)
}

fn peaks(bench: &Bench, isa: Isa, schedule: Schedule) -> Vec<Trial> {
    let mixes = || PEAKS.into_iter().filter(|mix| supports(bench, mix.1));
    let trial = |precision, mix| Trial {
        schedule,
        ..ceiling(bench, isa, precision, mix, false)
    };
    let of = |precision| mixes().map(move |mix| trial(precision, mix));
    PRECISIONS.into_iter().flat_map(of).collect()
}

fn ceiling(bench: &Bench, isa: Isa, precision: Precision, mix: Mix, chained: bool) -> Trial {
    let name = format!("{} {}", isa.name(), mix.0);
    let kernel = Kernel::Arithmetic(Arithmetic {
        isa,
        precision,
        mix: mix.1,
        chained,
    });
    bench.trial(Figure::Compute { name, precision }, kernel, Schedule::BRIEF)
}

/// An SMT sibling would delay the chain, so each core runs one.
fn clock(bench: &Bench, isa: Isa) -> Trial {
    let op = if bench.processor.fma { Fma } else { Multiply };
    Trial {
        workers: bench.team.one_per_core(bench.cpus),
        ..bench.trial(Figure::Timing, Kernel::Clock(isa, op), Schedule::ROOF)
    }
}
