//! Finds what would keep a compiler from vectorising a loop, and what vector code would have to do.

use std::collections::BTreeSet;

use rprof_translator::{Address, Class, Effect, Outline, Register};
use rustc_hash::{FxHashMap, FxHashSet};

use super::mix::mix_of;
use crate::profile::detail::{LoopShape, Mix};

/// Code that never ran is followed for this many blocks.
const MOST_UNRUN_BLOCKS: usize = 16;

/// A stretch of a loop's code that is only entered at its start.
pub struct Stretch<'a> {
    pub start: u64,
    pub end: u64,
    pub effects: &'a [Effect],
    pub executions: u64,
    pub in_every_iteration: bool,
}

/// The code around a loop.
pub trait Surroundings {
    fn has_run(&self, offset: u64) -> bool;
    /// Enough bytes for a block.
    fn code_at(&self, offset: u64) -> Option<Vec<u8>>;
}

/// Where a side of a branch leads that was never taken.
enum UntakenSide {
    Back(Vec<Effect>),
    Call,
    Loop,
    Out,
}

/// `body` is in the order of execution.
pub fn shape(body: &[Stretch], iterations: u64, around: &impl Surroundings) -> LoopShape {
    let is_inside = |at: u64| body.iter().any(|it| (it.start..it.end).contains(&at));
    let (mut shape, mut exits, mut followed) = (LoopShape::default(), 0_u32, BTreeSet::new());
    // Code on one side of a branch, and how many iterations went around it.
    let mut sides = Vec::new();
    for stretch in body {
        if !stretch.in_every_iteration {
            let skipped = iterations.saturating_sub(stretch.executions);
            sides.push((stretch.effects.to_vec(), skipped));
        }
        let Some(branch) = (stretch.effects.last()).filter(|it| it.class == Class::Branch) else {
            continue;
        };
        let mut targets = branch.target.into_iter().chain([stretch.end]);
        let side = match targets.find(|&it| !is_inside(it)) {
            // An innermost loop has no other cycle that ran.
            None if branch.target.is_some_and(|it| is_back(it, stretch, body)) => UntakenSide::Loop,
            None => UntakenSide::Back(Vec::new()),
            Some(start) => follow(start, &is_inside, around, &mut followed),
        };
        match side {
            UntakenSide::Back(effects) => {
                shape.choices += 1;
                sides.push((effects, iterations));
            }
            UntakenSide::Loop => shape.skipped_loops += 1,
            UntakenSide::Call => shape.guarded_calls += 1,
            // A compiler may give each side of a branch its own copy of the loop's last test.
            UntakenSide::Out => exits += u32::from(stretch.in_every_iteration),
        }
    }
    shape.early_exits = exits.saturating_sub(1);
    shape.skipped = skipped(body, &sides, iterations);
    let written = body
        .iter()
        .flat_map(|it| it.effects)
        .flat_map(|it| &it.writes)
        .collect();
    let guarded = sides.iter().find_map(|it| guarded_scalar(&it.0, &written));
    (shape.guarded_scalar.count, shape.guarded_scalar.offset) =
        guarded.map_or((0, 0), |it| (iterations, it));
    add_addressing(body, &written, &mut shape);
    shape
}

/// Each side of a branch may have its own copy of a store that every iteration makes, which vector
/// code would make once and with no mask.
fn skipped(body: &[Stretch], sides: &[(Vec<Effect>, u64)], iterations: u64) -> Mix {
    let address = |it: &Effect| Some(it.access.filter(|it| it.stores)?.address);
    let mut stores = FxHashMap::<Address, u64>::default();
    for stretch in body {
        for address in stretch.effects.iter().filter_map(address) {
            let count = stores.entry(address).or_default();
            *count = count.saturating_add(stretch.executions);
        }
    }
    let is_conditional =
        |it: &&Effect| address(it).and_then(|it| stores.get(&it)) < Some(&iterations);
    let mut mix = Mix::default();
    for (effects, times) in sides {
        let own = Vec::from_iter(effects.iter().filter(is_conditional).cloned());
        mix.add(&mix_of(&own), *times);
    }
    mix
}

/// The first load of one variable through a pointer, which the loop leaves alone or has spilled.
fn guarded_scalar(side: &[Effect], written: &FxHashSet<&Register>) -> Option<u64> {
    let mut is_spilled = FxHashMap::default();
    side.iter().find_map(|effect| {
        let is_fixed = |it| (is_spilled.get(&it).copied()).unwrap_or_else(|| !written.contains(&it));
        let load = effect.access.filter(|it| it.loads && !it.on_stack);
        let is_it = matches!(load.map(|it| it.address.registers), Some([Some(base), None]) if is_fixed(base));
        is_spilled.extend(effect.writes.iter().map(|&it| (it, is_copy(effect))));
        is_it.then_some(effect.address)
    })
}

fn is_back(target: u64, from: &Stretch, body: &[Stretch]) -> bool {
    (from.start..from.end).contains(&target) && body.iter().all(|it| it.start != target)
}

fn follow(
    mut at: u64,
    is_inside: &impl Fn(u64) -> bool,
    around: &impl Surroundings,
    followed: &mut BTreeSet<u64>,
) -> UntakenSide {
    let mut side = Vec::new();
    for _ in 0..MOST_UNRUN_BLOCKS {
        let code = (!around.has_run(at)).then(|| around.code_at(at)).flatten();
        let Some((outline, code)) = code.and_then(|it| Some((Outline::of(at, &it)?, it))) else {
            break;
        };
        let mut effects = Effect::of_block(at, &code);
        let rejoins = effects.iter().position(|it| is_inside(it.address));
        effects.truncate(rejoins.unwrap_or(usize::MAX));
        if (effects.iter()).any(|it| it.class == Class::Call && it.target.is_some()) {
            return UntakenSide::Call;
        }
        let own = at..=effects.last().map_or(at, |it| it.address);
        if rejoins.is_none() && outline.successors.iter().any(|it| own.contains(it)) {
            return UntakenSide::Loop;
        }
        if followed.insert(at) {
            side.extend(effects);
        }
        if rejoins.is_some() || outline.successors.iter().any(|&it| is_inside(it)) {
            return UntakenSide::Back(side);
        }
        let Some(&next) = outline.successors.first() else {
            break;
        };
        at = next;
    }
    UntakenSide::Out
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Storage {
    Register(Register),
    Stack(Address),
}

/// A value is irregular if it comes from an array, or if a branch or a condition chose it.
fn add_addressing(body: &[Stretch], written: &FxHashSet<&Register>, shape: &mut LoopShape) {
    let effects = || (body.iter()).flat_map(|it| it.effects.iter().map(move |effect| (it, effect)));
    let mut irregular = FxHashSet::default();
    let (mut stored, mut loaded) = (FxHashSet::default(), FxHashSet::default());
    for (stretch, effect) in effects() {
        let holds = |register: &Register| irregular.contains(&Storage::Register(*register));
        let is_increment = effect.step.is_some_and(|it| effect.writes == [it.from]);
        let mut is_irregular = effect.reads.iter().any(holds)
            || effect.class == Class::Select
            || !(stretch.in_every_iteration || is_increment || is_copy(effect));
        let mut holders = Vec::from_iter(effect.writes.iter().copied().map(Storage::Register));
        match effect.access {
            Some(access) if access.on_stack => {
                let slot = Storage::Stack(access.address);
                is_irregular |= access.loads && irregular.contains(&slot);
                holders.extend(access.stores.then_some(slot));
            }
            Some(access) => {
                let mut registers = access.address.registers.iter().flatten();
                let is_scattered = registers.clone().any(holds);
                shape.irregular_loads += u32::from(is_scattered && access.loads);
                shape.irregular_stores += u32::from(is_scattered && access.stores);
                is_irregular |= access.loads && registers.any(|it| written.contains(it));
                let is_fixed =
                    !(access.address.registers.iter().flatten()).any(|it| written.contains(it));
                shape.has_fixed_recurrence |= is_fixed && access.stores;
                let base = access.address.registers[0];
                stored.extend(base.filter(|_| access.stores));
                loaded.extend(base.filter(|_| access.loads));
            }
            None => {}
        }
        for holder in holders {
            _ = match is_irregular {
                true => irregular.insert(holder),
                false => irregular.remove(&holder),
            };
        }
    }
    shape.may_alias = (stored.iter()).any(|own| loaded.iter().any(|other| other != own));
}

/// Of a pointer that was spilled, which is as regular on one side of a branch as on the other.
fn is_copy(effect: &Effect) -> bool {
    effect.class == Class::Move && effect.access.is_some_and(|it| it.on_stack && it.loads)
}
