//! Finds which instructions of a loop wait for which, through registers and through memory.

use std::collections::BTreeSet;

use rprof_translator::Effect;

use super::symbolic::{Machine, usual_cycles};
use crate::profile::detail::Chain;

/// By then the longest chain grows at its steady rate.
const SETTLING_ITERATIONS: u32 = 4;

/// A chain, and the addresses of its instructions.
pub type Found = (Chain, BTreeSet<u64>);

/// The longest chain from one iteration to the next, and the longest within one.
pub fn chains(effects: &[&Effect]) -> [Found; 2] {
    let mut machine = Machine::default();
    for _ in 0..2 * SETTLING_ITERATIONS {
        effects.iter().for_each(|it| machine.execute(it));
    }
    let (links, length) = (&machine.links, effects.len());
    let span = SETTLING_ITERATIONS as usize * length;
    let growth = |last: usize| growth(&links[last - span].chain, &links[last].chain);
    let carried = (links.len() - length..links.len())
        .map(|last| (growth(last), last))
        .max_by_key(|(it, _)| (usual_cycles(it), it.adds, it.fmas))
        .map(|(chain, last)| {
            // The two ends of the path also hold what merely feeds the cycle, or follows from it.
            let steady = 2 * length..links.len() - 2 * length;
            let path = machine.path(last).filter(|it| steady.contains(it));
            (chain, path.map(|it| links[it].address).collect())
        });
    let inner = (0..length)
        .max_by_key(|&it| usual_cycles(&links[it].chain))
        .map(|last| {
            let path = machine.path(last).map(|it| links[it].address);
            (links[last].chain.clone(), path.collect())
        });
    [carried, inner].map(Option::unwrap_or_default)
}

/// What the last of `effects` waits for when they start with an empty pipeline.
pub fn condition(effects: &[&Effect]) -> Chain {
    let mut machine = Machine::default();
    effects.iter().for_each(|it| machine.execute(it));
    let Some(last) = machine.links.len().checked_sub(1) else {
        return Chain::default();
    };
    let first = machine.path(last).last().and_then(|it| effects[it].access);
    let mut chain = machine.links[last].chain.clone();
    chain.loads += u32::from(first.is_some_and(|it| it.loads));
    chain
}

fn growth(before: &Chain, after: &Chain) -> Chain {
    let each = |links: fn(&Chain) -> u32| {
        (links(after).saturating_sub(links(before)) + SETTLING_ITERATIONS / 2) / SETTLING_ITERATIONS
    };
    Chain {
        adds: each(|it| it.adds),
        multiplies: each(|it| it.multiplies),
        fmas: each(|it| it.fmas),
        scalings: each(|it| it.scalings),
        divides: each(|it| it.divides),
        loads: each(|it| it.loads),
        reloads: each(|it| it.reloads),
        other_cycles: each(|it| it.other_cycles),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const ADD_ELEMENT: &[u8] = &[0xf2, 0x0f, 0x58, 0x04, 0xc7]; // addsd xmm0, [rdi+rax*8]
    const NEXT_ELEMENT: &[u8] = &[0x48, 0xff, 0xc0]; // inc rax

    fn carried(code: &[&[u8]]) -> Chain {
        let [(carried, _), _] = chains(&Vec::from_iter(&Effect::of_block(0, &code.concat())));
        carried
    }

    #[test]
    fn a_sum_carries_one_add_and_a_map_only_its_index() {
        assert_eq!(
            carried(&[ADD_ELEMENT, NEXT_ELEMENT]),
            Chain {
                adds: 1,
                ..Chain::default()
            }
        );
        let clear: &[u8] = &[0x66, 0x0f, 0xef, 0xc0]; // pxor xmm0, xmm0
        assert_eq!(
            carried(&[clear, ADD_ELEMENT, NEXT_ELEMENT]),
            Chain {
                other_cycles: 1,
                ..Chain::default()
            }
        );
    }

    #[test]
    fn a_sum_kept_in_memory_is_reloaded_and_a_list_is_chased() {
        let load: &[u8] = &[0xf2, 0x0f, 0x10, 0x06]; // movsd xmm0, [rsi]
        let store: &[u8] = &[0xf2, 0x0f, 0x11, 0x06]; // movsd [rsi], xmm0
        assert_eq!(
            carried(&[load, ADD_ELEMENT, store, NEXT_ELEMENT]),
            Chain {
                adds: 1,
                reloads: 1,
                ..Chain::default()
            }
        );
        let follow: &[u8] = &[0x48, 0x8b, 0x3f]; // mov rdi, [rdi]
        assert_eq!(
            carried(&[follow]),
            Chain {
                loads: 1,
                ..Chain::default()
            }
        );
    }

    #[test]
    fn a_sweep_waits_for_the_element_that_it_has_just_stored_and_for_no_other() {
        let store: &[u8] = &[0xf2, 0x0f, 0x11, 0x04, 0xc7]; // movsd [rdi+rax*8], xmm0
        let sweep = |offset: i8| {
            let load: &[u8] = &[0xf2, 0x0f, 0x10, 0x44, 0xc7, offset as u8]; // [rdi+rax*8+offset]
            carried(&[load, ADD_ELEMENT, store, NEXT_ELEMENT])
        };
        assert_eq!((sweep(-8).adds, sweep(-8).reloads), (1, 1));
        assert_eq!((sweep(8).adds, sweep(8).reloads), (0, 0));
    }

    #[test]
    fn an_fma_is_a_sum_only_if_the_value_is_its_addend() {
        let adds_to_it: &[u8] = &[0xc4, 0xe2, 0xf1, 0xb9, 0x04, 0xc7]; // vfmadd231sd xmm0, xmm1, [..]
        let scales_it: &[u8] = &[0xc4, 0xe2, 0xf1, 0xa9, 0x04, 0xc7]; // vfmadd213sd xmm0, xmm1, [..]
        let [sum, decay] = [adds_to_it, scales_it].map(|it| carried(&[it, NEXT_ELEMENT]));
        assert_eq!(
            [sum, decay].map(|it| (it.fmas, it.scalings)),
            [(1, 0), (1, 1)]
        );
    }

    #[test]
    fn a_branch_on_data_waits_longer_than_one_on_the_index() {
        let waits = |compare: &[u8]| {
            let load: &[u8] = &[0xf2, 0x0f, 0x10, 0x06]; // movsd xmm0, [rsi]
            let code = [load, ADD_ELEMENT, compare, &[0x75, 0x00]].concat(); // jne
            let chain = condition(&Vec::from_iter(&Effect::of_block(0, &code)));
            (chain.loads, chain.adds)
        };
        assert_eq!(waits(&[0x66, 0x0f, 0x2f, 0xc1]), (1, 1)); // comisd xmm0, xmm1
        assert_eq!(waits(NEXT_ELEMENT), (0, 0));
    }
}
