//! Counts a stretch of instructions by kind.

use rprof_translator::{Class, Effect, Operation, Register};

use crate::measure::work::arithmetic_kind;
use crate::profile::detail::Mix;

pub fn mix_of(effects: &[Effect]) -> Mix {
    let (mut mix, mut previous) = (Mix::default(), None);
    mix.unfused_pairs = unfused_pairs(effects);
    for effect in effects {
        mix.instructions += 1;
        match effect.class {
            Class::Arithmetic(kind) => *mix.count_of(&arithmetic_kind(kind)) += 1,
            Class::Branch | Class::Jump => mix.branches += 1,
            Class::Call => mix.calls += 1,
            Class::Shuffle | Class::Convert => mix.shuffles += 1,
            Class::IntegerVector => mix.integer_vectors += 1,
            Class::IntegerDivide => mix.integer_divides += 1,
            Class::Prefetch => mix.prefetches += 1,
            Class::VectorLogic => mix.vector_logic += 1,
            Class::Atomic => mix.atomics += 1,
            Class::String => mix.strings += 1,
            Class::Pause => mix.pauses += 1,
            _ => {}
        }
        let pair = (previous.replace(effect.class), effect.class);
        mix.fused_branches += u64::from(pair == (Some(Class::Fusable), Class::Branch));
        let Some(access) = effect.access else {
            continue;
        };
        mix.gathered_lanes += u64::from(if access.lanes > 1 { access.lanes } else { 0 });
        mix.masked_stores += u64::from(access.is_masked && access.stores);
        for (happens, by_size) in [
            (access.loads, &mut mix.loads),
            (access.stores, &mut mix.stores),
        ] {
            if happens {
                *by_size.entry(access.bytes).or_default() += u64::from(access.lanes);
                mix.stack_accesses += u64::from(access.on_stack);
            }
        }
    }
    mix
}

fn unfused_pairs(effects: &[Effect]) -> u64 {
    let (mut pairs, mut products) = (0, Vec::<Register>::new());
    for effect in effects {
        let does = |operation| matches!(effect.class, Class::Arithmetic(kind) if kind.operation == operation);
        let takes_product = effect.reads.iter().any(|it| products.contains(it));
        if does(Operation::Add) && takes_product {
            pairs += 1;
        }
        products.retain(|it| !effect.writes.contains(it));
        if does(Operation::Multiply) || (effect.class == Class::Move && takes_product) {
            products.extend(&effect.writes);
        }
    }
    pairs
}
