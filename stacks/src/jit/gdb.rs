//! GDB's JIT interface: a list of object files in the target's memory. LLVM always keeps it.

use std::collections::HashSet;

use object::{Object, ObjectKind, ObjectSection, ObjectSymbol, SymbolKind};
use rprof_process::Mapping;

use super::function::JitFunction;
use crate::elf::ModuleFile;
use crate::memory::Memory;

const FIRST_ENTRY: u64 = 16;
const MOST_OBJECT_BYTES: u64 = 256 << 20;

pub struct Descriptor {
    address: u64,
    /// Each entry's address, with its object's address and size.
    seen: HashSet<[u64; 3]>,
}

impl Descriptor {
    pub fn of(Mapping { module, range, .. }: &Mapping) -> Option<Self> {
        let (file, symbol) = ModuleFile::defining(&module.path, "__jit_debug_descriptor")?;
        // A segment may begin part of the way into a mapping.
        let inside = range.start.midpoint(range.end);
        let bias = inside.wrapping_sub(file.address_of(inside.wrapping_sub(module.file_start))?);
        Some(Self {
            address: bias.wrapping_add(symbol),
            seen: HashSet::new(),
        })
    }

    /// New entries come first in the list.
    pub fn read_new(&mut self, memory: &Memory, functions: &mut Vec<JitFunction>) {
        let (known, first) = (functions.len(), memory.word(self.address, FIRST_ENTRY));
        for entry in std::iter::successors(first, |&entry| memory.word(entry, 0)) {
            let Some((start, len)) = memory.word(entry, 16).zip(memory.word(entry, 24)) else {
                break;
            };
            if !self.seen.insert([entry, start, len]) {
                break;
            }
            let object = memory.bytes(start, len, MOST_OBJECT_BYTES);
            functions.extend(object.and_then(|it| functions_in(&it)).unwrap_or_default());
        }
        functions[known..].reverse();
    }
}

/// The compiler has given the sections the addresses at which it loaded them.
fn functions_in(bytes: &[u8]) -> Option<Vec<JitFunction>> {
    let file = object::File::parse(bytes).ok()?;
    let function = |symbol: object::Symbol| {
        let section = file.section_by_index(symbol.section_index()?).ok()?;
        let start = match file.kind() {
            ObjectKind::Relocatable => section.address().checked_add(symbol.address())?,
            _ => symbol.address(),
        };
        Some(JitFunction {
            addresses: start..start.checked_add(symbol.size())?,
            symbol: symbol.name().ok()?.into(),
        })
    };
    let symbols = file.symbols().filter(|it| it.kind() == SymbolKind::Text);
    Some(symbols.filter_map(function).collect())
}
