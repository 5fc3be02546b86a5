//! Finds which instructions of a loop wait for which, through registers and through memory.

use std::collections::BTreeSet;

use rprof_translator::{Access, Class, Effect, Operation, Register};
use rustc_hash::FxHashMap;

use crate::profile::detail::Chain;

/// By then the longest chain grows at its steady rate.
const SETTLING_ITERATIONS: u32 = 4;

/// A chain, and the addresses of its instructions.
pub type Found = (Chain, BTreeSet<u64>);

/// A value that is not known, plus a constant.
#[derive(Clone, Copy, Default)]
struct Value {
    unknown: u32,
    plus: u64,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Location {
    Register(Register),
    /// Equal ones are the same memory, in whichever iteration.
    Memory {
        unknowns: [u32; 2],
        scale: u32,
        plus: u64,
    },
}

/// One execution of an instruction, at the end of the longest chain that leads to it.
struct Link {
    address: u64,
    chain: Chain,
    before: Option<usize>,
}

#[derive(Default)]
struct Machine {
    values: FxHashMap<Location, Value>,
    unknowns: u32,
    /// The link that last wrote each location.
    writers: FxHashMap<Location, usize>,
    links: Vec<Link>,
}

impl Machine {
    fn unknown(&mut self) -> Value {
        self.unknowns += 1;
        Value {
            unknown: self.unknowns,
            plus: 0,
        }
    }

    fn value(&mut self, location: Location) -> Value {
        let unknown = self.unknown();
        *self.values.entry(location).or_insert(unknown)
    }

    fn location(&mut self, Access { address, .. }: Access) -> Location {
        let [base, index] = (address.registers)
            .map(|it| it.map_or_else(Value::default, |it| self.value(Location::Register(it))));
        Location::Memory {
            unknowns: [base.unknown, index.unknown],
            scale: address.scale,
            plus: (address.displacement.wrapping_add(base.plus))
                .wrapping_add(index.plus.wrapping_mul(address.scale.into())),
        }
    }

    /// Of the one location that an instruction writes, if it is a copy or a step.
    fn result(&mut self, effect: &Effect, loaded: Option<Location>) -> Option<Value> {
        if let Some(step) = effect.step {
            let from = self.value(Location::Register(step.from));
            let plus = from.plus.wrapping_add(step.by);
            return Some(Value { plus, ..from });
        }
        match (effect.class, loaded, &effect.reads[..]) {
            (Class::Move, Some(memory), []) => Some(self.value(memory)),
            (Class::Move, None, &[from]) => Some(self.value(Location::Register(from))),
            _ => None,
        }
    }

    fn execute(&mut self, effect: &Effect) {
        let memory = effect.access.map(|it| (it, self.location(it)));
        let loaded = memory.filter(|it| it.0.loads);
        let behind = |location, loads, reloads| {
            let link = *self.writers.get(&location)?;
            let mut chain = self.links[link].chain.clone();
            (chain.loads, chain.reloads) = (chain.loads + loads, chain.reloads + reloads);
            Some((chain, link))
        };
        let operands = (effect.reads.iter()).map(|&it| behind(Location::Register(it), 0, 0));
        let address = (loaded.iter().flat_map(|it| it.0.address.registers))
            .map(|it| behind(Location::Register(it?), 1, 0));
        let inputs = (operands.chain(address)).chain(loaded.map(|it| behind(it.1, 0, 1)));
        let (chain, before) = inputs
            .flatten()
            .max_by_key(|it| usual_cycles(&it.0))
            .unzip();

        let result = self.result(effect, loaded.map(|it| it.1));
        let registers = effect.writes.iter().copied().map(Location::Register);
        for target in registers.chain(memory.filter(|it| it.0.stores).map(|it| it.1)) {
            let value = result.unwrap_or_else(|| self.unknown());
            self.values.insert(target, value);
            self.writers.insert(target, self.links.len());
        }
        self.links.push(Link {
            address: effect.address,
            chain: extended(chain.unwrap_or_default(), effect.class),
            before,
        });
    }

    /// The links of the chain that ends at `last`, latest first.
    fn path(&self, last: usize) -> impl Iterator<Item = usize> {
        std::iter::successors(Some(last), |&link| self.links[link].before)
    }
}

/// How many divides of an iteration are by a value that it, or the one before, has divided by.
pub fn repeated_divisors(effects: &[&Effect]) -> u32 {
    let (mut machine, mut divisors, mut repeated) = (Machine::default(), BTreeSet::new(), 0);
    for iteration in 0..2 {
        for effect in effects {
            if matches!(effect.class, Class::Arithmetic(it) if it.operation == Operation::Divide) {
                let in_memory = effect.access.map(|it| machine.location(it));
                let in_register = effect.reads.last().copied().map(Location::Register);
                let divisor = in_memory
                    .or(in_register)
                    .map(|it| machine.value(it).unknown);
                repeated += iteration * u32::from(!divisors.insert(divisor));
            }
            machine.execute(effect);
        }
    }
    repeated
}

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

fn extended(mut chain: Chain, class: Class) -> Chain {
    match class {
        Class::Arithmetic(kind) => match kind.operation {
            Operation::Add | Operation::MinMax => chain.adds += 1,
            Operation::Multiply | Operation::Estimate => chain.multiplies += 1,
            Operation::Fma | Operation::Dot => chain.fmas += 1,
            Operation::Divide | Operation::Sqrt | Operation::Transcendental => chain.divides += 1,
        },
        Class::IntegerDivide => chain.divides += 1,
        Class::Convert => chain.other_cycles += 4,
        Class::IntegerMultiply => chain.other_cycles += 3,
        Class::Move | Class::Call => {}
        _ => chain.other_cycles += 1,
    }
    chain
}

/// Only for choosing between chains. The model uses the machine's own latencies.
fn usual_cycles(chain: &Chain) -> u32 {
    4 * (chain.adds + chain.multiplies + chain.fmas)
        + 14 * chain.divides
        + 5 * (chain.loads + chain.reloads)
        + chain.other_cycles
}

fn growth(before: &Chain, after: &Chain) -> Chain {
    let each = |links: fn(&Chain) -> u32| {
        (links(after).saturating_sub(links(before)) + SETTLING_ITERATIONS / 2) / SETTLING_ITERATIONS
    };
    Chain {
        adds: each(|it| it.adds),
        multiplies: each(|it| it.multiplies),
        fmas: each(|it| it.fmas),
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
}
