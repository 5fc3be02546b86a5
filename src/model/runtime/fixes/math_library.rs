//! Findings on calls to the scalar math library, whose code is not the user's to change.

use super::Finding;
use crate::model::runtime::split::{Slice, Split};
use crate::profile::detail::{Part, Role};
use crate::words::number::percent;

fn role(slice: &Slice) -> Role {
    slice.part.map_or(Role::Program, Part::role)
}

pub fn is_in_library(slice: &Slice) -> bool {
    matches!(role(slice), Role::Math | Role::Pow)
}

/// The loop that calls the library, and the share of the time in the calls and in the library.
fn calls<'a>(split: &'a Split) -> Option<(Option<&'a Slice<'a>>, f64)> {
    let share_of = |is_chosen: &dyn Fn(&Slice) -> bool| {
        split.sum(|it| if is_chosen(it) { it.share } else { 0.0 })
    };
    let inside = share_of(&is_in_library);

    let callers = split
        .slices
        .iter()
        .filter(|it| !is_in_library(it) && it.work.calls > 0.0);
    let caller = callers.max_by(|a, b| a.work.calls.total_cmp(&b.work.calls));
    // Saving registers round each call takes much of a short caller's time.
    let around =
        share_of(&|it| role(it) == Role::LinkageTable) + caller.map_or(0.0, |it| it.share / 2.0);
    (inside > 0.0).then_some((caller, inside + around.min(inside)))
}

pub fn vectorize<'a>(split: &'a Split) -> Option<Finding<'a>> {
    let (caller, share) = calls(split)?;
    let library = split.slices.iter().filter(|it| is_in_library(it));
    let usual = library
        .max_by(|a, b| a.share.total_cmp(&b.share))?
        .work
        .usual_arithmetic()?;
    // Vector routines do about twice the arithmetic, since they cannot branch.
    let speedup = f64::from(split.rates.core.widest_bytes / usual.lane_bytes) / 2.0;
    Some(Finding {
        kind: "vectorize",
        saved: share * (1.0 - 1.0 / speedup),
        place: caller.and_then(|it| it.part),
        evidence: format!(
            "calls the math library for one value at a time, {} of the time",
            percent(share)
        ),
        step: "Call it less often, or use vector routines, as -O3 -ffast-math -march=native does",
        is_local: true,
        ..Finding::default()
    })
}

/// `pow` works through a logarithm and an exponential, which most exponents do not need.
pub fn avoid_pow<'a>(split: &'a Split) -> Option<Finding<'a>> {
    const MULTIPLY_OVER_POW: f64 = 0.02;
    let (caller, share) = calls(split)?;
    (split.slices.iter()).find(|it| it.share > 0.05 * share && role(it) == Role::Pow)?;
    Some(Finding {
        kind: "fewer-instructions",
        saved: share * (1.0 - MULTIPLY_OVER_POW),
        place: caller.and_then(|it| it.part),
        evidence: format!(
            "calls pow, and the math library takes {} of the time",
            percent(share)
        ),
        step: "For a small whole or half exponent, multiply or take a root instead",
        is_local: true,
        ..Finding::default()
    })
}
