//! Follows values round a loop: what changes from one iteration to the next, and what it rests on.

use rprof_translator::{Access, Address, Class, Effect, Register};
use rustc_hash::{FxHashMap, FxHashSet};

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Location {
    Register(Register),
    Flags,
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
        let registers = registers.chain(effect.writes_flags.then_some(Location::Flags));
        registers.chain(stored.and_then(|access| self.variable(&access)))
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
            if effect.reads_flags {
                value.join(values.of(Location::Flags));
            }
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

/// The accesses whose address rests on what this iteration, or the one before, read from an array.
pub fn indirect_accesses(effects: &[&Effect]) -> Vec<Access> {
    let (twice, mut visited, mut found) = (effects.repeat(2), 0, Vec::new());
    Body::new(&twice).trace_origins(|effect, _, address| {
        visited += 1;
        found
            .extend((effect.access).filter(|_| visited > effects.len() && address.fetched_by != 0));
    });
    found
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

#[cfg(test)]
mod tests {
    use super::*;

    const ADD_ELEMENT: &[u8] = &[0xf2, 0x0f, 0x58, 0x04, 0xc7]; // addsd xmm0, [rdi+rax*8]
    const NEXT_ELEMENT: &[u8] = &[0x48, 0xff, 0xc0]; // inc rax
    const FIRST_ELEMENT: &[u8] = &[0x31, 0xc0]; // xor eax, eax

    fn decoded(code: &[&[u8]]) -> Vec<Effect> {
        Effect::of_block(0, &code.concat())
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

    #[test]
    fn a_store_at_a_count_of_the_elements_that_pass_a_test_is_indirect() {
        let effects = decoded(&[
            &[0xf2, 0x0f, 0x11, 0x04, 0xd6], // movsd [rsi+rdx*8], xmm0
            &[0x66, 0x0f, 0x2f, 0x04, 0xc7], // comisd xmm0, [rdi+rax*8]
            &[0x48, 0x83, 0xd2, 0x00],       // adc rdx, 0
            NEXT_ELEMENT,
        ]);
        let found = indirect_accesses(&Vec::from_iter(&effects));
        assert_eq!(Vec::from_iter(found.iter().map(|it| it.stores)), [true]);
    }
}
