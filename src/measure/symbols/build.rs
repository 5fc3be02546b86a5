//! How a module was built: the compiler and flags of each unit, and what it imports.

use std::borrow::Cow;
use std::collections::HashMap;
use std::fs::File;
use std::ops::Range;
use std::os::unix::fs::FileExt;
use std::path::Path;

use addr2line::gimli::{self, DW_AT_producer, DwarfSections, EndianSlice, LittleEndian, SectionId};
use object::{
    Object, ObjectSection, ObjectSymbol, ObjectSymbolTable, RelocationTarget, SymbolKind,
};
use rprof_translator::Effect;

use super::names::readable;
use super::table::Symbols;
use crate::measure::place::Module;

const LONGEST_PRODUCER: usize = 4096;
/// Of code that is read to decode a block.
const BLOCK_BYTES: usize = 1024;

impl Symbols {
    pub fn producer_at(&self, offset: u64) -> Option<String> {
        let read = || with_object(self.debug_file.as_deref()?, units);
        let units = self.build.units.get_or_init(|| read().unwrap_or_default());
        let address = self.address_of(offset);
        let holds = |ranges: &[Range<u64>]| ranges.iter().any(|it| it.contains(&address));
        Some(units.iter().find(|it| holds(&it.0))?.1.clone())
    }

    /// The function of another module that is reached through the pointer or the stub at `offset`.
    pub fn import_at(&self, module: &Module, offset: u64) -> Option<String> {
        let Module::File(path) = module else {
            return None;
        };
        let read = || with_object(path, imports).unwrap_or_default();
        let imports = self.build.imports.get_or_init(read);
        // Code that is decoded at its offset finds its data that much too low.
        let shift = self.code_shift();
        let through_stub = || {
            let stub = Effect::of_block(offset, &code_at(module, offset)?);
            stub.last().filter(|_| stub.len() <= 2)?.target
        };
        let named = |pointer: u64| imports.get(&pointer.wrapping_add(shift)).cloned();
        named(offset).or_else(|| named(through_stub()?))
    }

    /// The static variable that lies at `offset` from the start of a module, as its code counts.
    pub fn variable_at(&self, module: &Module, offset: u64) -> Option<String> {
        let Module::File(path) = module else {
            return None;
        };
        let address = offset.wrapping_add(self.code_shift());
        with_object(self.debug_file.as_deref().unwrap_or(path), |file| {
            let mut symbols = file.symbols().chain(file.dynamic_symbols());
            let found = symbols.find(|it| {
                it.kind() == SymbolKind::Data && address.wrapping_sub(it.address()) < it.size()
            });
            Some(readable(found?.name().ok()?))
        })
    }

    fn code_shift(&self) -> u64 {
        let start = self.functions.first().map_or(0, |it| it.range.start);
        self.address_of(start).wrapping_sub(start)
    }
}

/// The start of the code at an offset, whether it ran or not.
pub fn code_at(module: &Module, offset: u64) -> Option<Vec<u8>> {
    let Module::File(path) = module else {
        return None;
    };
    let mut bytes = vec![0; BLOCK_BYTES];
    let length = open(path)?.read_at(&mut bytes, offset).ok()?;
    bytes.truncate(length);
    Some(bytes)
}

/// Opening anything but a file could block.
fn open(path: &Path) -> Option<File> {
    File::open(path.is_file().then_some(path)?).ok()
}

fn with_object<T>(path: &Path, read: impl FnOnce(&object::File) -> Option<T>) -> Option<T> {
    // SAFETY: the mapping is only read. addr2line maps the same files on the same terms.
    let bytes = unsafe { memmap2::Mmap::map(&open(path)?) }.ok()?;
    read(&object::File::parse(&*bytes).ok()?)
}

fn units(file: &object::File) -> Option<Vec<(Vec<Range<u64>>, String)>> {
    let section = |id: SectionId| {
        let is_needed = !matches!(id, SectionId::DebugLoc | SectionId::DebugLocLists);
        let found = file.section_by_name(id.name()).filter(|_| is_needed);
        let data = found.and_then(|it| it.uncompressed_data().ok());
        Ok::<Cow<[u8]>, gimli::Error>(data.unwrap_or_default())
    };
    let sections = DwarfSections::load(section).ok()?;
    let dwarf = sections.borrow(|it| EndianSlice::new(it, LittleEndian));
    let unit = |header| {
        let unit = dwarf.unit(header).ok()?;
        let producer = (unit.entries().next_dfs().ok()??).attr_value(DW_AT_producer)?;
        let producer = dwarf.attr_string(&unit, producer).ok()?.to_string_lossy();
        let mut ranges = dwarf.unit_ranges(&unit).ok()?;
        let ranges = std::iter::from_fn(|| ranges.next().ok()?).map(|it| it.begin..it.end);
        let producer = producer.chars().take(LONGEST_PRODUCER).collect();
        Some((ranges.collect(), producer))
    };
    let mut headers = dwarf.units();
    let headers = std::iter::from_fn(|| headers.next().ok()?);
    Some(headers.filter_map(unit).collect())
}

fn imports(file: &object::File) -> Option<HashMap<u64, String>> {
    let symbols = file.dynamic_symbol_table()?;
    let import = |(address, relocation): (u64, object::Relocation)| {
        let RelocationTarget::Symbol(index) = relocation.target() else {
            return None;
        };
        let name = symbols.symbol_by_index(index).ok()?.name().ok()?;
        Some((address, name.to_owned()))
    };
    Some(file.dynamic_relocations()?.filter_map(import).collect())
}

#[cfg(test)]
mod tests {
    use std::sync::atomic::AtomicU64;

    use super::*;

    static TALLIES: [AtomicU64; 4] = [const { AtomicU64::new(0) }; 4];

    #[test]
    fn an_element_of_a_static_array_has_its_name_and_the_heap_has_none() {
        let module = Module::File(std::env::current_exe().unwrap().into());
        let symbols = Symbols::of(&module, &Default::default());
        let code = code_at as *const () as u64;
        let maps = std::fs::read_to_string("/proc/self/maps").unwrap();
        let hex = |word| u64::from_str_radix(word, 16).unwrap();
        let file_start = maps.lines().find_map(|line| {
            let words = Vec::from_iter(line.split([' ', '-']).filter(|it| it.len() >= 8));
            (hex(words[0])..hex(words[1]))
                .contains(&code)
                .then(|| hex(words[0]) - hex(words[2]))
        });
        let name = |it: &AtomicU64| {
            symbols.variable_at(&module, (it.as_ptr() as u64).wrapping_sub(file_start?))
        };
        assert!(name(&TALLIES[3]).unwrap().ends_with("TALLIES"));
        assert_eq!(name(&Box::default()), None);
    }
}
