//! Adds what a kernel declares to its profile.

use rprof_kernels::{Declared, Plan, Request, host};

use crate::profile::{Declaration, KernelRun, Profile, Warning};

pub fn annotate(profile: &mut Profile, request: &Request, plan: &Plan, declared: &[Declared]) {
    profile.command = vec!["rprof".into(), "kernel".into()];
    profile.command.extend(request.arguments().split_off(1));
    let threads = plan.variants.iter().map(|it| it.settings.number("threads"));
    let threads = threads.max().unwrap_or(1);
    profile.warnings.extend(oversubscribed(threads));
    // Each variant starts a team of its own, and the set-up around them deserves no advice.
    profile.total.threads = profile.total.threads.min(Some(threads as u32));
    profile.total.detail = None;

    let mut declared: Vec<_> = declared.iter().collect();
    let phases = plan.kernel.phases();
    let position = |d: &&Declared| phases.iter().position(|&p| Some(p) == d.phase.as_deref());
    declared.sort_by_key(position);
    if plan.is_ladder {
        let ladders = declared.chunk_by(|a, b| a.phase == b.phase);
        let ids = |steps: &[&Declared]| steps.iter().map(|step| step.region.clone()).collect();
        profile.paths = ladders.map(ids).collect();
    }
    let declaration = |declared: &Declared| {
        let variant = plan.variants.get(declared.variant)?;
        Some(Declaration {
            region: declared.region.clone(),
            variant: variant.name.into(),
            parameters: variant.settings.0.clone(),
            repeats: declared.repeats,
            flops: declared.cost.flops,
            bytes: declared.cost.bytes,
            pattern: declared.cost.pattern.clone(),
        })
    };
    profile.kernel = Some(KernelRun {
        name: plan.kernel.name().into(),
        size: plan.size as u64,
        working_set_bytes: working_set(plan, &declared),
        cold: plan.cold,
        declared: declared.into_iter().filter_map(declaration).collect(),
    });
}

/// A kernel may hold data that only serves to check it. A repeat uses no more than it moves.
fn working_set(plan: &Plan, declared: &[&Declared]) -> u64 {
    let moved = declared.iter().map(|it| it.cost.bytes / it.repeats);
    moved.max().unwrap_or(0).min(plan.memory() as u64)
}

fn oversubscribed(threads: usize) -> Option<Warning> {
    let cpus = host().cpus.len();
    (threads > cpus).then(|| Warning {
        kind: "oversubscribed".into(),
        message: format!(
            "{threads} threads took turns on fewer CPUs, which lowers the rates shown. Give \
             --threads {cpus} at most."
        ),
    })
}
