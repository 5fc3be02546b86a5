//! Fixes for instructions that wait for each other, are slow, or are not needed.

use super::math_library::is_in_library;
use super::{Fix, LOOP_OVERHEAD, MISSES};
use crate::model::runtime::split::{Slice, Split};
use crate::model::runtime::times::Resource;
use crate::model::runtime::work::Operation::{Divide, Multiply, Sqrt};
use crate::model::runtime::work::Work;
use crate::model::runtime::work::chain::{is_index, links};
use crate::profile::detail::Chain;
use crate::words::number::{percent, rough};

pub fn break_dependency(slice: &Slice, split: &Split) -> Option<Fix> {
    const UNROLLING: f64 = 4.0;
    let work = &slice.work;
    let (chain, is_carried) = split.rates.slower_chain(work);
    let cycles = split.rates.cycles(chain, work);
    let has_arithmetic =
        chain.adds > 0 || chain.multiplies > 0 || chain.fmas > 0 || chain.divides > 0;
    let in_registers = Chain {
        reloads: 0,
        ..chain.clone()
    };
    if is_index(&in_registers) || !(is_carried || has_arithmetic) {
        return None;
    }
    let spared = work.iterations * (1.0 - 1.0 / UNROLLING);
    let index = Chain {
        reloads: work.lives_on_stack().into(),
        other_cycles: 1,
        ..Chain::default()
    };
    let unrolled = if work.lives_on_stack() { 0.0 } else { spared };
    let after = Work {
        issued: (work.issued - LOOP_OVERHEAD * unrolled).max(work.essential() / 2.0),
        branches: (work.branches - unrolled).max(0.0),
        iterations: work.iterations - unrolled,
        carried: index,
        inner: Chain::default(),
        ..work.clone()
    };
    let step = match chain {
        _ if !is_carried => "Interleave several iterations, or shorten the chain",
        Chain { loads: 1.., .. } => "Follow several chains at once",
        Chain { reloads: 1.., .. } => "Keep the value in a local variable, and use several",
        _ => "Use several accumulators, or interleave independent chains",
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
    Some(Fix::new("break-dependency", after, evidence, step))
}

pub fn avoid_divide(slice: &Slice, _: &Split) -> Option<Fix> {
    /// An estimate of the reciprocal root, and a Newton step.
    const MULTIPLIES_FOR_A_ROOT: f64 = 4.0;
    /// It takes its operands in fixed registers.
    const AROUND_AN_INTEGER_DIVIDE: f64 = 4.0;
    let work = &slice.work;
    let (divides, roots) = (work.count(Divide), work.count(Sqrt));
    if divides + roots + work.integer_divides == 0.0 {
        return None;
    }
    let mut after = Work {
        integer_divides: 0.0,
        issued: (work.issued - AROUND_AN_INTEGER_DIVIDE * work.integer_divides)
            .max(work.essential()),
        ..work.clone()
    };
    for kind in &mut after.arithmetic {
        if kind.operation == Sqrt {
            kind.count *= MULTIPLIES_FOR_A_ROOT;
        }
        if matches!(kind.operation, Divide | Sqrt) {
            kind.operation = Multiply;
        }
    }
    for chain in [&mut after.carried, &mut after.inner] {
        chain.multiplies = chain
            .multiplies
            .saturating_add(std::mem::take(&mut chain.divides));
    }
    let (what, step) = if work.integer_divides > divides + roots {
        (
            "integer divides",
            "Step the index instead of using / or %, or make the divisor a constant",
        )
    } else if roots > divides {
        (
            "square roots",
            "Compare squares, or refine a reciprocal estimate",
        )
    } else {
        (
            "divides",
            "Multiply by a reciprocal, worked out once or refined from an estimate",
        )
    };
    let busy = slice.times.of(Resource::Divider) / slice.cpu_seconds;
    let evidence = format!(
        "keeps the divider busy with {what} for {} of its time",
        percent(busy.min(1.0))
    );
    Some(Fix {
        untouched: MISSES,
        ..Fix::new("avoid-divide", after, evidence, step)
    })
}

pub fn fewer_instructions(slice: &Slice, split: &Split) -> Option<Fix> {
    let work = &slice.work;
    // Counters do not count accesses, so one is allowed for each operation.
    let needed = if slice.part.is_some() {
        work.essential()
    } else {
        4.0 * work.arithmetic_count()
    };
    let has_calls = work.calls > 0.02 * work.issued;
    let is_bloated = work.issued - LOOP_OVERHEAD * work.iterations > 1.5 * needed;
    let computes = split.row.flops.value()? > 0 && (work.arithmetic_count() > 0.0 || has_calls);
    let calls_library = has_calls && split.slices.iter().any(is_in_library);
    if !computes || !(is_bloated || has_calls) || calls_library {
        return None;
    }
    let mut after = Work {
        issued: needed.max(work.iterations).min(work.issued),
        calls: 0.0,
        shuffles: 0.0,
        ..work.clone()
    };
    after.branches = work.branches.min(work.iterations) / 2.0;
    let kept = 1.0 - work.stack_accesses / work.accesses().max(1.0);
    after
        .loads
        .iter_mut()
        .chain(&mut after.stores)
        .for_each(|it| it.1 *= kept);
    for chain in [&mut after.carried, &mut after.inner] {
        (chain.reloads, chain.other_cycles) = (0, 0);
    }
    let step = if work.lives_on_stack() && !has_calls {
        "Turn optimisation on, or need fewer variables at once"
    } else if has_calls {
        "Inline the calls"
    } else {
        "Move index arithmetic, tests and conversions out of the loop"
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
        ..Fix::new("fewer-instructions", after, evidence, step)
    })
}
