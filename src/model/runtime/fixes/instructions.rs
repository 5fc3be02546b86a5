//! Fixes for instructions that wait for each other, are slow, or are not needed.

use super::Fix;
use super::callees::math_library;
use super::fix::{LOOP_OVERHEAD, MISSES};
use crate::model::runtime::build::Ability;
use crate::model::runtime::split::{Slice, Split};
use crate::model::runtime::times::{Resource, WINDOW};
use crate::model::runtime::work::Operation::{Divide, Multiply, Sqrt};
use crate::model::runtime::work::chain::{is_index, is_sum, links};
use crate::model::runtime::work::{Arithmetic, Work};
use crate::profile::detail::Chain;
use crate::words::number::{percent, rough};

pub fn break_dependency<'a>(slice: &'a Slice<'a>, split: &'a Split<'a>) -> Option<Fix<'a>> {
    const CHAINS: f64 = 4.0;
    let (work, rates) = (&slice.work, split.rates);
    let (chain, is_carried) = rates.slower_chain(work);
    let in_registers = Chain {
        reloads: 0,
        ..chain.clone()
    };
    let cycles = rates.cycles(chain, work);
    let has_arithmetic = [chain.adds, chain.multiplies, chain.fmas, chain.divides] != [0; 4];
    if is_index(&in_registers)
        || !(is_carried || has_arithmetic)
        || slice.is_unoptimised()
        || work.has_calls()
    {
        return None;
    }
    let mut after = work.clone();
    let is_mostly_reloads = is_carried && rates.cycles(&in_registers, work) <= cycles / 2.0;
    let step = if is_mostly_reloads {
        after.carried = in_registers;
        "Keep the value in a local variable from one iteration to the next".into()
    } else {
        let spared = work.iterations * (1.0 - 1.0 / CHAINS);
        after.issued = (work.issued - LOOP_OVERHEAD * spared).max(work.essential() / 2.0);
        after.branches = (work.branches - spared).max(0.0);
        after.iterations -= spared;
        match (chain, slice.build.simd_directive(" reduction(...)")) {
            _ if !is_carried => "Interleave four iterations, or shorten the chain".into(),
            (Chain { loads: 1.., .. }, _) => "Follow four chains at once".into(),
            (_, Some(directive)) if is_sum(chain) => {
                format!("Use four accumulators, or {directive}, which can change results")
            }
            _ => {
                "Work on four independent chains at once, as four rows or a red-black order".into()
            }
        }
    };
    let (links, cycles) = (links(chain), rough(cycles));
    let evidence = match work.usual_arithmetic() {
        _ if !is_carried => {
            format!("waits {cycles} cycles on a chain within each iteration ({links})")
        }
        Some(_) => format!(
            "runs {} in one chain ({links}), {cycles} cycles an iteration",
            work.width()
        ),
        None => format!("runs in one chain ({links}), {cycles} cycles an iteration"),
    };
    Some(Fix {
        easier_than: &["vectorize"],
        // A recurrence may have no others beside it, and a long body has no registers for more.
        is_last_resort: !is_mostly_reloads && !is_sum(chain),
        is_open_ended: !is_carried && work.body() > WINDOW,
        ..Fix::new("break-dependency", after, evidence, step)
    })
}

pub fn avoid_divide<'a>(slice: &'a Slice<'a>, _: &'a Split<'a>) -> Option<Fix<'a>> {
    /// It takes its operands in fixed registers.
    const AROUND_AN_INTEGER_DIVIDE: f64 = 4.0;
    let work = &slice.work;
    let (divides, roots) = (work.count(Divide), work.count(Sqrt));
    let repeated = slice
        .shape()
        .map(|it| f64::from(it.repeated_divisors) * work.iterations);
    let repeated = repeated.unwrap_or(divides).min(divides);
    // One in each iteration of a vector loop is the work that the loop is there to do.
    let is_vector = work.usual_arithmetic().is_some_and(|it| it.lanes() > 1.0);
    let needed = if is_vector { work.iterations } else { 0.0 };
    let mut after = work.clone();
    let (what, step, is_open_ended);
    if work.integer_divides > divides + roots {
        after.integer_divides = 0.0;
        after.issued =
            (work.issued - AROUND_AN_INTEGER_DIVIDE * work.integer_divides).max(work.essential());
        (what, is_open_ended) = ("integer divides".into(), false);
        step = "Step the index instead of using / or %, or make the divisor a constant";
    } else if repeated > 0.0 {
        multiply_instead(&mut after, repeated / divides, 0.0);
        let share = percent(repeated / divides);
        (what, is_open_ended) = (
            format!("divides, {share} of them by a value used before,"),
            false,
        );
        step = "Work out each reciprocal once and multiply by it, which can change the last digit";
    } else if divides + roots > needed {
        multiply_instead(&mut after, 1.0, 1.0);
        is_open_ended = true;
        (what, step) = match roots > divides {
            true => (
                "square roots".into(),
                "Compare squares, or refine a reciprocal estimate",
            ),
            false => (
                "divides".into(),
                "Keep a table of reciprocals, or use a common denominator",
            ),
        };
    } else {
        return None;
    }
    if after.count(Divide) + after.count(Sqrt) + after.integer_divides < 0.5 * work.iterations {
        for chain in [&mut after.carried, &mut after.inner] {
            chain.multiplies =
                (chain.multiplies).saturating_add(std::mem::take(&mut chain.divides));
        }
    }
    let busy = percent(slice.times.share(Resource::Divider));
    let evidence = format!("keeps the divider busy with {what} for {busy} of its time");
    Some(Fix {
        untouched: MISSES,
        easier_than: &["vectorize"],
        is_open_ended,
        ..Fix::new("avoid-divide", after, evidence, step)
    })
}

/// For these shares of the divides and of the roots.
fn multiply_instead(work: &mut Work, divides: f64, roots: f64) {
    let mut multiplies = Vec::new();
    for kind in &mut work.arithmetic {
        let count = match kind.operation {
            Divide => kind.count * divides,
            Sqrt => kind.count * roots,
            _ => continue,
        };
        kind.count -= count;
        multiplies.push(Arithmetic {
            operation: Multiply,
            count,
            ..*kind
        });
    }
    work.arithmetic.extend(multiplies);
}

/// With only its arithmetic, its accesses to data and its loop.
fn essential_work(work: &Work, needed: f64) -> Work {
    let mut after = Work {
        issued: (needed + LOOP_OVERHEAD * work.iterations).min(work.issued),
        branches: work.branches.min(work.iterations),
        calls: 0.0,
        shuffles: 0.0,
        ..work.in_registers()
    };
    for chain in [&mut after.carried, &mut after.inner] {
        chain.other_cycles = chain.other_cycles.min(1);
    }
    after
}

pub fn optimise<'a>(slice: &'a Slice<'a>, _: &'a Split<'a>) -> Option<Fix<'a>> {
    let (work, build) = (&slice.work, &slice.build);
    slice.is_unoptimised().then_some(())?;
    let flags = build.lacks(&[Ability::Optimise])?;
    let step = match build.has_flags() {
        true => format!("Build with {flags}"),
        false => format!("See that it is built with {flags}"),
    };
    let share = percent(work.stack_accesses / work.accesses().max(1.0));
    let evidence = format!("is not optimised: {share} of its accesses are to the stack");
    Some(Fix {
        untouched: MISSES,
        easier_than: &["fewer-instructions"],
        is_open_ended: !build.has_flags(),
        ..Fix::new(
            "fewer-instructions",
            essential_work(work, work.essential()),
            evidence,
            step,
        )
    })
}

/// Only the programmer can tell how many of the other instructions are needed.
pub fn fewer_instructions<'a>(slice: &'a Slice<'a>, split: &'a Split<'a>) -> Option<Fix<'a>> {
    let work = &slice.work;
    // Counters do not count accesses, so one is allowed for each operation.
    let needed = match slice.part {
        Some(_) => work.essential(),
        None => 4.0 * work.arithmetic_count(),
    };
    let has_calls = work.calls > 0.02 * work.issued;
    let is_bloated = work.issued - LOOP_OVERHEAD * work.iterations > 2.0 * needed;
    let computes = split.row.flops.value()? > 0 && (work.arithmetic_count() > 0.0 || has_calls);
    if !computes || !(is_bloated || has_calls) || math_library(slice, split).is_some() {
        return None;
    }
    let step = match has_calls {
        true => "Inline the calls",
        false => "Move index arithmetic, tests and conversions out of the loop",
    };
    let evidence = match work.arithmetic_count() / work.issued {
        0.0 => "makes calls, and does no arithmetic of its own".into(),
        share => format!(
            "does arithmetic in only {} of its instructions",
            percent(share)
        ),
    };
    Some(Fix {
        untouched: MISSES,
        is_open_ended: true,
        ..Fix::new(
            "fewer-instructions",
            essential_work(work, needed),
            evidence,
            step,
        )
    })
}
