//! Fixes for the events that make a core stand still.

use super::Fix;
use super::vectors::{both_sides, rebuilt};
use crate::model::runtime::build::Language;
use crate::model::runtime::split::{Slice, Split};
use crate::model::runtime::times::Resource;
use crate::model::runtime::work::Work;
use crate::profile::detail::LoopShape;
use crate::words::number::{percent, rough};

/// A stall with less of the predicted time is not what is wrong with the code.
const NOTABLE_SHARE: f64 = 0.2;

const MOST_CHOICES: u32 = 4;

fn notable(slice: &Slice, stall: Resource) -> Option<String> {
    let share = slice.times.share(stall);
    (share >= NOTABLE_SHARE).then(|| percent(share))
}

pub fn remove_branches<'a>(slice: &'a Slice<'a>, split: &'a Split<'a>) -> Option<Fix<'a>> {
    let (work, share) = (&slice.work, notable(slice, Resource::Branches)?);
    let shape = slice.shape().cloned().unwrap_or_default();
    // With many branches, or loops within, it is unknown what both sides would cost.
    let is_open_ended = !(1..=MOST_CHOICES).contains(&shape.choices);
    // The loop's own end stays as hard to foresee as it was.
    let exits = work.entries.unwrap_or(0.0).min(work.mispredictions);
    let straight = Work {
        mispredictions: exits,
        condition: Default::default(),
        ..both_sides(work, &shape)
    };
    let without_choices = LoopShape {
        choices: 0,
        skipped: Default::default(),
        ..shape
    };
    let after = rebuilt(straight, &without_choices, slice, split);
    let one_in = rough(work.branches / work.mispredictions);
    let evidence = format!("loses {share} of its time to mispredicting one branch in {one_in}");
    let step =
        "Work out both sides and choose with arithmetic, min or max, or sort the data by the test";
    Some(Fix {
        site: Some(&slice.part?.hazards.mispredictions),
        is_open_ended,
        easier_than: &["vectorize", "fewer-instructions", "break-dependency"],
        ..Fix::new("remove-branches", after, evidence, step)
    })
}

pub fn flush_denormals<'a>(slice: &'a Slice<'a>, _: &'a Split<'a>) -> Option<Fix<'a>> {
    notable(slice, Resource::Subnormals)?;
    let after = Work {
        subnormals: 0.0,
        ..slice.work.clone()
    };
    let share = percent(slice.work.subnormal_share());
    let evidence = format!("has subnormal numbers in up to {share} of its multiplies and divides");
    let how = match slice.build.language {
        Language::Fortran => "call ieee_set_underflow_mode(.false.)",
        Language::Rust => "clamp tiny values",
        _ => "_mm_setcsr(_mm_getcsr() | 0x8040)",
    };
    let step = format!("Flush them to zero in each thread ({how}), which can change results");
    Some(Fix {
        site: Some(&slice.part?.hazards.subnormals),
        easier_than: &["vectorize", "break-dependency", "use-fma"],
        ..Fix::new("flush-denormals", after, evidence, step)
    })
}

pub fn avoid_sharing<'a>(slice: &'a Slice<'a>, _: &'a Split<'a>) -> Option<Fix<'a>> {
    let (work, hazards) = (&slice.work, &slice.part?.hazards);
    let share = notable(slice, Resource::Sharing)?;
    let mut after = Work {
        contended_stores: 0.0,
        ..work.clone()
    };
    let is_false = hazards.falsely_shared > hazards.contended_stores.count / 2;
    let (what, step) = if is_false {
        (
            "a cache line of which another thread writes other bytes",
            "Give each thread's data 64 bytes of its own, or work in a local variable",
        )
    } else {
        (after.atomics, after.carried.reloads) = (0.0, 0);
        let what = match (work.atomics > 0.0, work.contended_stores > 0.0) {
            (true, true) => "atomic updates that threads contend for",
            (true, false) => "atomic updates",
            (false, _) => "a variable that another thread also writes",
        };
        (
            what,
            "Let each thread update a copy of its own, and combine the copies at the end",
        )
    };
    let variable =
        (hazards.contended_variable.as_ref()).map_or(String::new(), |it| format!(" (`{it}`)"));
    Some(Fix {
        site: Some(&hazards.contended_stores),
        easier_than: &["vectorize", "break-dependency"],
        ..Fix::new(
            "avoid-sharing",
            after,
            format!("waits {share} of its time for {what}{variable}"),
            step,
        )
    })
}
