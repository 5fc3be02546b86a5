//! Fixes for calls in a loop. They need a row that holds the callee too.

use super::callees::{callees, calls, without_calls};
use super::fix::{Fix, LOOP_OVERHEAD, MISSES, Other};
use super::vectors::rebuilt;
use crate::model::runtime::split::{Slice, Split};
use crate::model::runtime::work::Work;
use crate::profile::detail::{Call, Chain};
use crate::words::number::{percent, rough};

/// A callee of more instructions than this gains little from being inlined.
const SHORT_CALLEE: f64 = 40.0;

fn name(call: &Call) -> &str {
    call.callee.as_deref().unwrap_or("a function")
}

fn as_rebuilt(after: Work, slice: &Slice, split: &Split) -> Work {
    match slice.shape() {
        Some(shape) => rebuilt(after, shape, slice, split),
        None => after,
    }
}

pub fn hoist<'a>(slice: &'a Slice<'a>, split: &'a Split<'a>) -> Option<Fix<'a>> {
    let repeated = Vec::from_iter(calls(slice).iter().filter(|it| it.repeated >= 0.8));
    // Only a loop has another part around it.
    slice.part?.outer?;
    let first = *repeated.first()?;
    let (mut others, mut spared) = (Vec::new(), 0.0);
    for call in repeated {
        let kept = (1.0 - call.repeated).max(0.0);
        others.extend(callees(call, split).iter().map(|&it| Other { kept, ..it }));
        spared += call.site.count as f64 * (1.0 - kept);
    }
    others.first()?;
    let after = as_rebuilt(without_calls(&slice.work, spared), slice, split);
    let (name, share) = (name(first), percent(first.repeated.min(1.0)));
    let evidence =
        format!("calls {name} with the arguments of the call before, {share} of the time");
    let step = "If its result depends on nothing else, call it once before the loop";
    Some(Fix {
        others,
        site: Some(&first.site),
        easier_than: &["vectorize", "fewer-instructions"],
        ..Fix::new("hoist-calls", after, evidence, step)
    })
}

/// A library routine takes its general path, even for an argument that needs a multiply or a root.
pub fn specialise<'a>(slice: &'a Slice<'a>, split: &'a Split<'a>) -> Option<Fix<'a>> {
    let is_simple = |it: &f64| (2.0 * it).fract() == 0.0 && (0.5..=8.0).contains(&it.abs());
    let mut imported = calls(slice).iter().filter(|it| it.is_imported);
    let (call, constant) = imported.find_map(|it| Some((it, it.constant.filter(is_simple)?)))?;
    let others = Some(callees(call, split)).filter(|it| !it.is_empty())?;
    let count = call.site.count as f64;
    let mut after = without_calls(&slice.work, count);
    after.add_arithmetic("multiply", count * constant.abs().log2().ceil().max(0.0));
    after.add_arithmetic("sqrt", count * 2.0 * constant.abs().fract());
    after.add_arithmetic("divide", if constant < 0.0 { count } else { 0.0 });
    let evidence = format!(
        "always calls {} with {constant} as its second argument",
        name(call)
    );
    let step = "Write that case out, as x * x for a square, which can change the last digit";
    Some(Fix {
        others,
        site: Some(&call.site),
        easier_than: &["vectorize"],
        ..Fix::new(
            "fewer-instructions",
            as_rebuilt(after, slice, split),
            evidence,
            step,
        )
    })
}

pub fn inline<'a>(slice: &'a Slice<'a>, split: &'a Split<'a>) -> Option<Fix<'a>> {
    let short = |call: &'a Call| {
        let others = Some(callees(call, split)).filter(|it| !call.is_imported && !it.is_empty())?;
        let issued: f64 = others
            .iter()
            .map(|it| it.share * it.slice.work.issued)
            .sum();
        let length = issued / call.site.count as f64;
        (length <= SHORT_CALLEE).then_some((call, length, others))
    };
    let found = Vec::from_iter(calls(slice).iter().filter_map(short));
    let &(call, length, _) = found.first()?;
    let count = found.iter().map(|it| it.0.site.count as f64).sum();
    let others = Vec::from_iter(found.into_iter().flat_map(|it| it.2));
    let mut after = without_calls(&slice.work, count);
    for other in &others {
        let mut body = other.slice.work.in_registers();
        body.issued = (body.issued - std::mem::take(&mut body.calls)).max(0.0);
        after.add(&body, other.share);
    }
    after.issued = (after.issued).min(after.essential() + LOOP_OVERHEAD * after.iterations);
    after.inner = Chain::default();
    let (name, length) = (name(call), rough(length));
    let evidence = format!("calls {name}, which has only {length} instructions");
    let step = "Inline it: define it in the same file or a header, or link with -flto";
    Some(Fix {
        others,
        site: Some(&call.site),
        untouched: MISSES,
        ..Fix::new(
            "fewer-instructions",
            as_rebuilt(after, slice, split),
            evidence,
            step,
        )
    })
}
