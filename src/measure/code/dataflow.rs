//! Follows values round a loop: which instructions wait for which, and what changes from one
//! iteration to the next.

use rprof_translator::{Access, Address, Class, Effect, Operation, Register};
use rustc_hash::{FxHashMap, FxHashSet};

use crate::profile::detail::Chain;

/// By then the longest chain grows at its steady rate.
const SETTLING_ITERATIONS: u32 = 4;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Location {
    Register(Register),
    Memory(Address),
}

fn address_registers(access: &Access) -> impl Iterator<Item = Location> {
    let registers = access.address.registers.into_iter().flatten();
    registers.map(Location::Register)
}

struct Body<'a> {
    effects: &'a [&'a Effect],
    written: FxHashSet<Register>,
}

impl<'a> Body<'a> {
    fn new(effects: &'a [&'a Effect]) -> Self {
        let written = effects.iter().flat_map(|it| &it.writes).copied().collect();
        Self { effects, written }
    }

    /// Memory at an address that the loop does not change holds a variable.
    fn variable(&self, access: &Access) -> Option<Location> {
        let mut registers = access.address.registers.iter().flatten();
        (access.on_stack || !registers.any(|it| self.written.contains(it)))
            .then_some(Location::Memory(access.address))
    }

    fn targets(&self, effect: &'a Effect) -> impl Iterator<Item = Location> {
        let stored = effect.access.filter(|access| access.stores);
        let registers = effect.writes.iter().copied().map(Location::Register);
        registers.chain(stored.and_then(|access| self.variable(&access)))
    }

    /// Runs one iteration, extending the chain behind each location. Returns the longest made.
    fn extend_chains(&self, chains: &mut FxHashMap<Location, Chain>) -> Chain {
        let mut longest = Chain::default();
        for effect in self.effects {
            let behind = |location| chains.get(&location).cloned();
            let mut inputs: Vec<_> = effect
                .reads
                .iter()
                .filter_map(|&it| behind(Location::Register(it)))
                .collect();
            if let Some(access) = effect.access.filter(|access| access.loads) {
                let addresses = address_registers(&access).filter_map(behind);
                inputs.extend(addresses.map(|it| Chain {
                    loads: it.loads + 1,
                    ..it
                }));
                let stored = self.variable(&access).and_then(behind);
                inputs.extend(stored.map(|it| Chain {
                    reloads: it.reloads + 1,
                    ..it
                }));
            }
            let chain = extended(
                inputs
                    .into_iter()
                    .max_by_key(usual_cycles)
                    .unwrap_or_default(),
                effect.class,
            );
            chains.extend(self.targets(effect).map(|it| (it, chain.clone())));
            longest = std::cmp::max_by_key(longest, chain, usual_cycles);
        }
        longest
    }

    /// Runs one iteration, and visits each instruction with what its operands and address rest on.
    fn trace_origins(&self, mut visit: impl FnMut(&'a Effect, Value, Value)) -> u128 {
        let mut values = Values::default();
        for effect in self.effects {
            let (mut value, mut address) = (Value::default(), Value::default());
            effect
                .reads
                .iter()
                .for_each(|&it| value.join(values.of(Location::Register(it))));
            if let Some(access) = &effect.access {
                address_registers(access).for_each(|it| address.join(values.of(it)));
                match self.variable(access) {
                    _ if !access.loads => {}
                    Some(variable) => value.join(values.of(variable)),
                    None => value.join(Value {
                        fetched_by: address.origins,
                        is_computed: true,
                        ..address
                    }),
                }
            }
            value.is_computed |= effect.class != Class::Move;
            visit(effect, value, address);
            self.targets(effect).for_each(|it| values.set(it, value));
        }
        values.advancing()
    }
}

/// What a value rests on. A set has a bit for each location, as it was when the iteration began.
#[derive(Clone, Copy, Default)]
struct Value {
    origins: u128,
    /// The origins of the addresses that it was loaded from.
    fetched_by: u128,
    /// It is more than a copy.
    is_computed: bool,
}

impl Value {
    fn join(&mut self, other: Self) {
        self.origins |= other.origins;
        self.fetched_by |= other.fetched_by;
        self.is_computed |= other.is_computed;
    }
}

#[derive(Default)]
struct Values(FxHashMap<Location, (u128, Value)>);

impl Values {
    fn entry(&mut self, location: Location) -> &mut (u128, Value) {
        let origins = 1u128.checked_shl(self.0.len() as u32).unwrap_or(0);
        self.0.entry(location).or_insert((
            origins,
            Value {
                origins,
                ..Value::default()
            },
        ))
    }

    fn of(&mut self, location: Location) -> Value {
        self.entry(location).1
    }

    fn set(&mut self, location: Location, value: Value) {
        self.entry(location).1 = value;
    }

    /// The locations whose new value is computed from their old one.
    fn advancing(&self) -> u128 {
        let computed = self.0.values().filter(|(_, value)| value.is_computed);
        computed.fold(0, |all, (own, value)| all | own & value.origins)
    }
}

/// The longest chain from one iteration to the next, and the longest within one.
pub fn chains(effects: &[&Effect]) -> (Chain, Chain) {
    let (body, mut chains) = (Body::new(effects), FxHashMap::default());
    let inner = body.extend_chains(&mut chains);
    (1..SETTLING_ITERATIONS).for_each(|_| _ = body.extend_chains(&mut chains));
    let before = chains.clone();
    (0..SETTLING_ITERATIONS).for_each(|_| _ = body.extend_chains(&mut chains));
    let growths = chains
        .iter()
        .filter_map(|(location, chain)| Some(growth(before.get(location)?, chain)));
    (
        growths
            .max_by_key(|it| (usual_cycles(it), it.adds, it.fmas))
            .unwrap_or_default(),
        inner,
    )
}

/// Whether some address is read from an array.
pub fn is_indirect(effects: &[&Effect]) -> bool {
    let mut fetched_by = 0;
    Body::new(effects).trace_origins(|_, _, address| fetched_by |= address.fetched_by);
    fetched_by != 0
}

/// Whether each iteration of `outer` merely runs `inner` again on the same data, as a benchmark's
/// repeats and a solver's steps do.
pub fn only_repeats(outer: &[&Effect], inner: &[&Effect]) -> bool {
    let inner: FxHashSet<_> = inner.iter().map(|&it| std::ptr::from_ref(it)).collect();
    let mut chooses_data = 0;
    let advancing = Body::new(outer).trace_origins(|effect, value, address| {
        if inner.contains(&std::ptr::from_ref(effect)) {
            chooses_data |= address.origins | value.fetched_by;
        }
    });
    chooses_data & advancing == 0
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
    const FIRST_ELEMENT: &[u8] = &[0x31, 0xc0]; // xor eax, eax

    fn decoded(code: &[&[u8]]) -> Vec<Effect> {
        Effect::of_block(0, &code.concat())
    }

    fn carried(code: &[&[u8]]) -> Chain {
        chains(&Vec::from_iter(&decoded(code))).0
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
    fn an_outer_loop_repeats_unless_it_chooses_the_data() {
        let repeats = |own: &[u8]| {
            let effects = decoded(&[FIRST_ELEMENT, ADD_ELEMENT, NEXT_ELEMENT, own]);
            let outer = Vec::from_iter(&effects);
            only_repeats(&outer, &outer[1..3])
        };
        assert!(repeats(&[0x48, 0xff, 0xc9])); // dec rcx
        assert!(!repeats(&[0x48, 0x01, 0xd7])); // add rdi, rdx
    }
}
