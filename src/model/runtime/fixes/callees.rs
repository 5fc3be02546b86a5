//! The functions that a loop calls.

use super::fix::Other;
use crate::model::runtime::split::{Slice, Split};
use crate::model::runtime::work::Work;
use crate::profile::detail::{Call, Role};

pub(super) fn calls<'a>(slice: &Slice<'a>) -> &'a [Call] {
    slice.part.map_or(&[], |it| &it.calls)
}

/// The code that a call runs, as a share of each part. The row's imported calls are taken to
/// share the math library evenly.
pub(super) fn callees<'a>(call: &Call, split: &'a Split) -> Vec<Other<'a>> {
    let is_rival = |it: &&Call| match call.is_imported {
        true => it.is_imported,
        false => it.callee == call.callee,
    };
    let rivals = split.slices.iter().flat_map(calls).filter(is_rival);
    let share = call.site.count as f64 / rivals.map(|it| it.site.count as f64).sum::<f64>();
    let is_callee = |slice: &&Slice| match call.is_imported {
        true => slice.role() != Role::Program,
        false => slice
            .part
            .is_some_and(|it| it.function == Some(call.target)),
    };
    let other = |slice| Other {
        slice,
        share,
        kept: 0.0,
    };
    let found = Vec::from_iter(split.slices.iter().filter(is_callee).map(other));
    let has_code = found.iter().any(|it| it.slice.role() != Role::LinkageTable);
    if has_code { found } else { Vec::new() }
}

/// The share of the math library that a part runs, if it calls nothing else. Older profiles do not
/// say what is called.
pub fn math_library<'a>(slice: &Slice, split: &'a Split) -> Option<Vec<Other<'a>>> {
    let all_imported = [Call {
        is_imported: true,
        ..Call::default()
    }];
    let is_recorded = slice.part?.offset.is_some();
    let own = if is_recorded {
        calls(slice)
    } else {
        &all_imported
    };
    own.iter().all(|it| it.is_imported).then_some(())?;
    let mut found = Vec::from_iter(own.iter().flat_map(|it| callees(it, split)));
    if !is_recorded {
        let of_program = |it: &Slice| {
            if it.role() == Role::Program {
                it.work.calls
            } else {
                0.0
            }
        };
        (found.iter_mut()).for_each(|it| it.share = slice.work.calls / split.sum(of_program));
    }
    (slice.work.calls > 0.0 && !found.is_empty()).then_some(found)
}

/// Without `count` of its calls. With none left, it saves no registers around them.
pub fn without_calls(work: &Work, count: f64) -> Work {
    let mut after = work.clone();
    after.calls = (work.calls - count).max(0.0);
    after.issued -= (work.calls - after.calls).min(work.issued / 2.0);
    if !after.has_calls() {
        after = after.in_registers();
    }
    after
}
