//! Fixes that do more FLOPs in each instruction.

use super::callees::math_library;
use super::fix::{Fix, LOOP_OVERHEAD, MISSES, Other};
use crate::model::runtime::build::Ability;
use crate::model::runtime::obstacles::{FEW_TRIPS, Obstacle, Obstacles};
use crate::model::runtime::split::{Slice, Split};
use crate::model::runtime::work::Operation::{Add, Fma, Multiply};
use crate::model::runtime::work::{Arithmetic, Work};
use crate::profile::detail::{Chain, LoopShape};
use crate::words::number::{percent, rough};

/// Compilers stop at this width unless they are asked for more.
const USUAL_BYTES: u32 = 32;
/// A compare, and a blend for each of two values.
const LOGIC_FOR_A_CHOICE: f64 = 3.0;

pub fn obstacles(slice: &Slice, split: &Split) -> Option<Obstacles> {
    let is_scalar = slice
        .work
        .usual_arithmetic()
        .is_none_or(|it| it.lanes() <= 1.0);
    let (shape, calls_math) = (slice.shape()?, math_library(slice, split).is_some());
    is_scalar.then(|| Obstacles::of(&slice.work, shape, &slice.build, calls_math))
}

pub fn vectorize<'a>(slice: &'a Slice<'a>, split: &'a Split<'a>) -> Option<Fix<'a>> {
    let (work, widest, build) = (&slice.work, split.rates.core.widest_bytes, &slice.build);
    let library = math_library(slice, split).unwrap_or_default();
    let of_library = || {
        library
            .iter()
            .find_map(|it| it.slice.work.usual_arithmetic())
    };
    let usual = work.usual_arithmetic().or_else(of_library)?;
    let bytes = if usual.bytes >= USUAL_BYTES {
        widest
    } else {
        widest.min(USUAL_BYTES)
    };
    let factor = Some(f64::from(bytes / usual.bytes)).filter(|&it| it >= 2.0)?;
    let shape = slice.shape().cloned().unwrap_or_default();
    let (mut evidence, mut is_open_ended) = (format!("runs {}", work.width()), false);
    let step = if usual.lanes() > 1.0 {
        let wanted = [Ability::UseThisCpu, Ability::UseWidestVectors];
        let flags = build.lacks(&wanted[..1 + usize::from(bytes > USUAL_BYTES)])?;
        evidence += &format!(", where the machine has {} bits", 8 * widest);
        format!("Build with {flags}")
    } else if slice.part.is_none() {
        "Vectorise its loops".into()
    } else {
        // A compiler vectorises innermost loops.
        (work.iterations > 0.0 && !slice.is_unoptimised()).then_some(())?;
        let found = Obstacles::of(work, &shape, build, !library.is_empty());
        (!found.need_rewriting()).then_some(())?;
        evidence += &found
            .causes()
            .map_or(String::new(), |it| format!(" because {it}"));
        found.remedy(&shape, build).unwrap_or_else(|| {
            is_open_ended = true;
            format!(
                "Build with {}, and the compiler says why",
                build.report_flag()
            )
        })
    };
    let scalar = both_sides(work, &shape);
    let kept = 1.0 / factor;
    Some(Fix {
        others: library.iter().map(|&it| Other { kept, ..it }).collect(),
        untouched: MISSES,
        is_open_ended,
        // The last doubling of width gains less than it promises, as clocks drop and ports are shared.
        is_last_resort: usual.bytes >= USUAL_BYTES,
        ..Fix::new(
            "vectorize",
            in_vectors(&scalar, &shape, factor),
            evidence,
            step,
        )
    })
}

/// A loop that executes both sides of each branch, and then chooses.
pub fn both_sides(work: &Work, shape: &LoopShape) -> Work {
    let mut after = work.clone();
    if shape.choices > 0 {
        after.add(&Work::of_mix(&shape.skipped), 1.0);
        let choices = f64::from(shape.choices) * work.iterations;
        let jumps = (after.branches - work.iterations).max(0.0);
        after.issued += choices * (LOGIC_FOR_A_CHOICE - 1.0) - jumps.min(after.issued / 2.0);
        after.vector_logic += choices * LOGIC_FOR_A_CHOICE;
        (after.branches, after.mispredictions) = (work.iterations, 0.0);
    }
    after
}

/// A loop that takes `factor` iterations at once. Lanes whose data lie apart are fetched one by one.
fn in_vectors(work: &Work, shape: &LoopShape, factor: f64) -> Work {
    let mut after = work.clone();
    let widened = |bytes: u32| (f64::from(bytes) * factor).min(64.0) as u32;
    for kind in &mut after.arithmetic {
        (kind.bytes, kind.count) = (widened(kind.bytes), kind.count / factor);
    }
    let loads = work.loads.iter().map(|it| it.1).sum::<f64>();
    let apart = match shape.irregular_loads {
        _ if work.line_use < 0.5 => loads,
        0 if work.indirect => loads / 2.0,
        each => loads.min(f64::from(each) * work.iterations),
    };
    for (accesses, apart) in [
        (&mut after.loads, apart / loads.max(1.0)),
        (&mut after.stores, 0.0),
    ] {
        let split = |&(bytes, count): &(u32, f64)| {
            let dense = count * (1.0 - apart) / factor;
            [(widened(bytes), dense), (bytes, count * apart)]
        };
        *accesses = accesses.iter().flat_map(split).collect();
    }
    let skipped = Work::of_mix(&shape.skipped);
    if skipped.accesses() > skipped.stack_accesses && !skipped.stores.is_empty() {
        after.masked_stores += work.iterations / factor;
    }
    after.gathered_lanes += apart;
    for amount in [
        &mut after.issued,
        &mut after.branches,
        &mut after.calls,
        &mut after.shuffles,
        &mut after.vector_logic,
        &mut after.subnormals,
        &mut after.stack_accesses,
        &mut after.iterations,
    ] {
        *amount /= factor;
    }
    after
}

/// The changed loop as the same build would compile it: in vectors, if nothing else is in the way.
pub fn rebuilt(after: Work, shape: &LoopShape, slice: &Slice, split: &Split) -> Work {
    let build = &slice.build;
    let bytes = match build.can(Ability::UseThisCpu) {
        true => split.rates.core.widest_bytes.min(USUAL_BYTES),
        false => 16,
    };
    let factor = f64::from(bytes / after.usual_arithmetic().map_or(8, |it| it.bytes));
    let Obstacles(found) = Obstacles::of(&after, shape, build, false);
    let is_free = found.iter().all(|&it| it == Obstacle::Aliasing) && shape.irregular_loads == 0;
    match build.can(Ability::Vectorise) && is_free && factor > 1.0 {
        true => in_vectors(&after, shape, factor),
        false => after,
    }
}

/// Either the loop is short, or it holds one that is too short to reach its vector code.
pub fn lengthen_loops<'a>(slice: &'a Slice<'a>, split: &'a Split<'a>) -> Option<Fix<'a>> {
    let (work, shape) = (&slice.work, slice.shape()?);
    let outer = split.slices.iter().find(|it| it.is_around(slice));
    let (evidence, outer) = match shape.skipped_loops {
        1.. => (
            "holds a loop that has too few iterations for its vector code".into(),
            None,
        ),
        0 if work.trips() < FEW_TRIPS => (
            format!("runs only {} iterations each time", rough(work.trips())),
            outer,
        ),
        0 => return None,
    };
    (work.usual_arithmetic()).filter(|it| it.bytes < USUAL_BYTES)?;
    let straight = Work {
        issued: work.essential().min(work.issued),
        branches: 0.0,
        mispredictions: 0.0,
        entries: Some(1.0),
        carried: Chain::default(),
        ..work.in_registers()
    };
    let long = LoopShape {
        irregular_loads: if work.indirect {
            shape.irregular_loads
        } else {
            0
        },
        ..LoopShape::default()
    };
    let mut after = rebuilt(straight, &long, slice, split);
    after.issued += LOOP_OVERHEAD * after.iterations / 2.0;
    let other = |slice: &'a Slice| Other {
        slice,
        share: 1.0 / split.slices.iter().filter(|it| slice.is_around(it)).count() as f64,
        kept: slice.work.essential() / slice.work.issued.max(1.0),
    };
    let step = "Swap or merge the loops so that the long one is innermost, or make the short count a constant";
    Some(Fix {
        others: outer.map(other).into_iter().collect(),
        untouched: MISSES,
        easier_than: &["vectorize", "fewer-instructions", "break-dependency"],
        // Where data decides how a loop runs, loops cannot simply be swapped.
        is_open_ended: shape.skipped_loops == 0
            && (shape.choices > 0 || shape.early_exits > 0 || work.indirect),
        ..Fix::new("lengthen-loops", after, evidence, step)
    })
}

pub fn use_fma<'a>(slice: &'a Slice<'a>, split: &'a Split<'a>) -> Option<Fix<'a>> {
    let work = &slice.work;
    let (adds, multiplies) = (work.count(Add), work.count(Multiply));
    let pairs = (slice.part?.mix.unfused_pairs as f64)
        .min(adds)
        .min(multiplies);
    if !split.rates.core.has_fma || pairs <= 0.2 * work.arithmetic_count() {
        return None;
    }
    let mut after = work.clone();
    let mut fmas = Vec::new();
    for kind in &mut after.arithmetic {
        match kind.operation {
            Add => kind.count *= 1.0 - pairs / adds,
            Multiply => {
                let count = kind.count * pairs / multiplies;
                kind.count -= count;
                fmas.push(Arithmetic {
                    operation: Fma,
                    count,
                    ..*kind
                });
            }
            _ => {}
        }
    }
    after.arithmetic.extend(fmas);
    after.issued -= pairs;
    for chain in [&mut after.carried, &mut after.inner] {
        let fused = chain.adds.min(chain.multiplies);
        (chain.adds, chain.multiplies) = (chain.adds - fused, chain.multiplies - fused);
        chain.fmas = chain.fmas.saturating_add(fused);
    }
    let share = percent(2.0 * pairs / work.arithmetic_count());
    let evidence = format!("does {share} of its arithmetic as multiplies and adds that could pair");
    let flags = slice.build.lacks(&[Ability::UseFma, Ability::Contract])?;
    let step = format!("Fuse them with {flags}, which can change the last digit");
    Some(Fix {
        untouched: MISSES,
        ..Fix::new("use-fma", after, evidence, step)
    })
}
