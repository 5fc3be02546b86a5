//! Scales what bursts saw of each block by its exact count.

use std::collections::BTreeMap;

use rprof_translator::{Behaviour, Class, Effect, Operation};

use crate::profile::detail::{Call, Events, Hazards};

/// Calls of a part that are described.
const MOST_CALLS: usize = 8;
/// A value that changes less often than once in this many calls is a constant.
const CONSTANT: f64 = 0.99;

/// Executions of some instructions as part of one block.
pub struct Run<'a> {
    pub effects: &'a [Effect],
    pub executions: u64,
    pub behaviour: Behaviour,
    /// Turns an address into an offset in the module.
    pub origin: u64,
}

impl Run<'_> {
    /// Returns are left out, since a stack of their own predicts them.
    pub fn mispredictions(&self) -> Option<(u64, f64)> {
        let last = self.effects.last()?;
        let is_indirect = matches!(last.class, Class::Jump) && last.target.is_none();
        let count = self.executions as f64 * self.behaviour.mispredicted.share().min(1.0);
        (last.class == Class::Branch || is_indirect).then_some((last.address, count))
    }

    /// A `share` of the executions of the instructions that are `chosen`.
    fn events(&self, share: f64, chosen: fn(&Effect) -> bool) -> impl Iterator<Item = (u64, f64)> {
        let count = self.executions as f64 * share;
        let effects = self.effects.iter().filter(move |it| chosen(it));
        effects.map(move |it| (it.address, count))
    }
}

fn is_product(effect: &Effect) -> bool {
    use Operation::{Divide, Fma, Multiply};
    matches!(effect.class, Class::Arithmetic(it) if matches!(it.operation, Multiply | Fma | Divide))
}

fn stores(effect: &Effect) -> bool {
    effect.access.is_some_and(|it| it.stores)
}

fn site(events: impl Iterator<Item = (u64, f64)>) -> Events {
    let mut by_offset = BTreeMap::<u64, f64>::new();
    events.for_each(|(offset, count)| *by_offset.entry(offset).or_default() += count);
    let count = by_offset.values().sum::<f64>() as u64;
    let commonest = by_offset.into_iter().max_by(|a, b| a.1.total_cmp(&b.1));
    Events {
        count,
        offset: commonest.filter(|_| count > 0).map_or(0, |it| it.0),
        ..Events::default()
    }
}

pub fn hazards(runs: &[Run]) -> Hazards {
    let contended = |share: fn(&Behaviour) -> f64| {
        site((runs.iter()).flat_map(|it| it.events(share(&it.behaviour), stores)))
    };
    let subnormals =
        (runs.iter()).flat_map(|it| it.events(it.behaviour.subnormal.share(), is_product));
    let most_contended = runs.iter().max_by_key(|it| it.behaviour.contended.times);
    let offset = |it: &Run| it.behaviour.contended_address.wrapping_add(it.origin);
    Hazards {
        contended_offset: most_contended.map_or(0, offset),
        mispredictions: site(runs.iter().filter_map(Run::mispredictions)),
        subnormals: site(subnormals),
        contended_stores: contended(|it| it.contended.share()),
        falsely_shared: contended(|it| it.contended.share() * it.falsely_shared.share()).count,
        ..Hazards::default()
    }
}

/// Commonest first.
pub fn calls(runs: &[Run]) -> Vec<Call> {
    let mut sites = BTreeMap::<(u64, u64), (u64, Behaviour)>::new();
    for run in runs {
        let call = run.effects.last().filter(|it| it.class == Class::Call);
        if let Some(key) = call.and_then(|it| Some((it.address, it.target?))) {
            let (count, behaviour) = sites.entry(key).or_default();
            *count = count.saturating_add(run.executions);
            behaviour.add(&run.behaviour);
        }
    }
    let call = |((offset, target), (count, seen)): (_, (_, Behaviour))| Call {
        site: Events {
            count,
            offset,
            ..Events::default()
        },
        target,
        repeated: seen.repeated.share(),
        constant: Some(seen.second)
            .filter(|it| it.is_finite() && seen.repeated_second.share() >= CONSTANT),
        ..Call::default()
    };
    let mut calls = Vec::from_iter(sites.into_iter().map(call));
    calls.sort_by_key(|it| std::cmp::Reverse(it.site.count));
    let most = calls.first().map_or(0, |it| it.site.count);
    calls.retain(|it| it.site.count > (most / 100).max(1000));
    calls.truncate(MOST_CALLS);
    calls
}
