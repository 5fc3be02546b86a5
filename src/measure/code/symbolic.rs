//! Runs instructions on unknown values, to tell which of their operands and addresses are the same.

use std::collections::BTreeSet;

use rprof_translator::{Access, Class, Effect, Operation, Register};
use rustc_hash::FxHashMap;

use crate::profile::detail::Chain;

/// A value that is not known, plus a constant.
#[derive(Clone, Copy, Default)]
struct Value {
    unknown: u32,
    plus: u64,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Location {
    Register(Register),
    Flags,
    /// Equal ones are the same memory, in whichever iteration.
    Memory {
        unknowns: [u32; 2],
        scale: u32,
        plus: u64,
    },
}

/// One execution of an instruction, at the end of the longest chain that leads to it.
pub struct Link {
    pub address: u64,
    pub chain: Chain,
    before: Option<usize>,
}

#[derive(Default)]
pub struct Machine {
    values: FxHashMap<Location, Value>,
    unknowns: u32,
    /// The link that last wrote each location.
    writers: FxHashMap<Location, usize>,
    pub links: Vec<Link>,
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
            // A shuffle of one register is taken to spread a value over its lanes.
            (Class::Move, None, &[from]) | (Class::Shuffle, None, &[from, ..])
                if effect.reads.iter().all(|&it| it == from) =>
            {
                Some(self.value(Location::Register(from)))
            }
            _ => None,
        }
    }

    pub fn execute(&mut self, effect: &Effect) {
        let memory = effect.access.map(|it| (it, self.location(it)));
        let loaded = memory.filter(|it| it.0.loads);
        let behind = |location, loads, reloads| {
            let link = *self.writers.get(&location)?;
            let mut chain = self.links[link].chain.clone();
            (chain.loads, chain.reloads) = (chain.loads + loads, chain.reloads + reloads);
            Some((chain, link))
        };
        let operands = effect.reads.iter().copied().map(Location::Register);
        let operands = operands.chain(effect.reads_flags.then_some(Location::Flags));
        let operands = operands.map(|it| behind(it, 0, 0));
        let address = (loaded.iter().flat_map(|it| it.0.address.registers))
            .map(|it| behind(Location::Register(it?), 1, 0));
        let inputs = (operands.chain(address)).chain(loaded.map(|it| behind(it.1, 0, 1)));
        let (chain, before) = inputs
            .flatten()
            .max_by_key(|it| usual_cycles(&it.0))
            .unzip();
        let mut chain = extended(chain.unwrap_or_default(), effect.class);
        if matches!(effect.class, Class::Arithmetic(it) if it.operation == Operation::Fma) {
            let addend = effect
                .addend
                .map(Location::Register)
                .or(loaded.map(|it| it.1));
            chain.scalings +=
                u32::from(before != addend.and_then(|it| self.writers.get(&it).copied()));
        }

        let result = self.result(effect, loaded.map(|it| it.1));
        let registers = effect.writes.iter().copied().map(Location::Register);
        for target in registers.chain(memory.filter(|it| it.0.stores).map(|it| it.1)) {
            let value = result.unwrap_or_else(|| self.unknown());
            self.values.insert(target, value);
            self.writers.insert(target, self.links.len());
        }
        if effect.writes_flags {
            self.writers.insert(Location::Flags, self.links.len());
        }
        self.links.push(Link {
            address: effect.address,
            chain,
            before,
        });
    }

    /// The links of the chain that ends at `last`, latest first.
    pub fn path(&self, last: usize) -> impl Iterator<Item = usize> {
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

/// How many separate places in memory a loop moves along.
pub fn streams(effects: &[&Effect]) -> u32 {
    /// Accesses this near each other are to the same few lines, one iteration or another.
    const NEAR_BYTES: u64 = 1024;
    let mut machine = Machine::default();
    let [first, second] = [(); 2].map(|()| {
        let execute = |effect: &&Effect| {
            let access = effect.access.filter(|it| !it.on_stack);
            let location = access.map(|it| machine.location(it));
            machine.execute(effect);
            location
        };
        Vec::from_iter(effects.iter().filter_map(execute))
    });
    let moving = first.into_iter().zip(second).filter_map(|pair| match pair {
        (before, now @ Location::Memory { unknowns, plus, .. }) if before != now => {
            Some((unknowns, plus as i64))
        }
        _ => None,
    });
    let places = Vec::from_iter(BTreeSet::from_iter(moving));
    let runs = places.chunk_by(|a, b| a.0 == b.0 && a.1.abs_diff(b.1) < NEAR_BYTES);
    runs.count() as u32
}

fn extended(mut chain: Chain, class: Class) -> Chain {
    match class {
        Class::Arithmetic(kind) => match kind.operation {
            Operation::Add | Operation::MinMax => chain.adds += 1,
            Operation::Multiply | Operation::Estimate => chain.multiplies += 1,
            Operation::Fma => chain.fmas += 1,
            // The products are summed in a tree.
            Operation::Dot => {
                (chain.multiplies, chain.adds) = (chain.multiplies + 1, chain.adds + 2)
            }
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
pub fn usual_cycles(chain: &Chain) -> u32 {
    4 * (chain.adds + chain.multiplies + chain.fmas)
        + 14 * chain.divides
        + 5 * (chain.loads + chain.reloads)
        + chain.other_cycles
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn neighbours_are_one_stream_and_a_constant_is_none() {
        let code: [&[u8]; 5] = [
            &[0xf2, 0x0f, 0x10, 0x44, 0xc7, 0xf8], // movsd xmm0, [rdi+rax*8-8]
            &[0xf2, 0x0f, 0x58, 0x04, 0xc7],       // addsd xmm0, [rdi+rax*8]
            &[0xf2, 0x0f, 0x58, 0x02],             // addsd xmm0, [rdx]
            &[0xf2, 0x0f, 0x11, 0x04, 0xc6],       // movsd [rsi+rax*8], xmm0
            &[0x48, 0xff, 0xc0],                   // inc rax
        ];
        let effects = Effect::of_block(0, &code.concat());
        assert_eq!(streams(&Vec::from_iter(&effects)), 2);
    }
}
