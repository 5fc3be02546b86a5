//! What reading stacks needs from a module's file.

use std::fs::File;
use std::ops::Range;
use std::path::Path;

use object::read::elf::{ElfFile64, Sym};
use object::{Endianness, Object, ObjectSection, ObjectSegment, ReadCache};

type Elf<'a> = ElfFile64<'a, Endianness, &'a ReadCache<File>>;

/// A section, and the address that the linker gave it.
pub struct Section {
    pub address: u64,
    pub bytes: Vec<u8>,
}

#[derive(Default)]
pub struct ModuleFile {
    /// Offsets in the file, and the address that the linker gave the first.
    segments: Vec<(Range<u64>, u64)>,
    pub eh_frame: Option<Section>,
    pub eh_frame_hdr: Option<Section>,
    /// The addresses of `_PyRuntime` and `Py_Version`.
    pub python_runtime: Option<u64>,
    pub python_version: Option<u64>,
    pub has_python: bool,
}

fn with_elf<T>(path: &Path, read: impl FnOnce(&Elf) -> Option<T>) -> Option<T> {
    // Opening anything else could block.
    let file = File::open(path.is_file().then_some(path)?).ok()?;
    read(&Elf::parse(&ReadCache::new(file)).ok()?)
}

fn segments(elf: &Elf) -> Vec<(Range<u64>, u64)> {
    let segment = |it: object::read::elf::ElfSegment64<_, _>| {
        let (offset, len) = it.file_range();
        (offset..offset.saturating_add(len), it.address())
    };
    elf.segments().map(segment).collect()
}

impl ModuleFile {
    pub fn read(path: &Path) -> Option<Self> {
        with_elf(path, |elf| {
            let section = |name| {
                let section = elf.section_by_name(name)?;
                Some(Section {
                    address: section.address(),
                    bytes: section.data().ok()?.to_vec(),
                })
            };
            let exported = |name| defined(elf, false, name);
            Some(Self {
                segments: segments(elf),
                eh_frame: section(".eh_frame"),
                eh_frame_hdr: section(".eh_frame_hdr"),
                python_runtime: exported("_PyRuntime"),
                python_version: exported("Py_Version"),
                has_python: exported("Py_GetVersion").is_some(),
            })
        })
    }

    /// Has no more than [`Self::address_of`] needs. Returns it with the address of the symbol.
    pub fn defining(path: &Path, name: &str) -> Option<(Self, u64)> {
        with_elf(path, |elf| {
            let address = defined(elf, false, name).or_else(|| defined(elf, true, name))?;
            let segments = segments(elf);
            let file = Self {
                segments,
                ..Self::default()
            };
            Some((file, address))
        })
    }

    /// The address that the linker gave an offset.
    pub fn address_of(&self, offset: u64) -> Option<u64> {
        let (offsets, address) = self.segments.iter().find(|it| it.0.contains(&offset))?;
        Some(address.wrapping_add(offset - offsets.start))
    }
}

/// Searches the strings whole, since reading each symbol's name would take a system call.
fn defined(elf: &Elf, is_local: bool, name: &str) -> Option<u64> {
    let (table, strings) = match is_local {
        true => (elf.elf_symbol_table(), ".strtab"),
        false => (elf.elf_dynamic_symbol_table(), ".dynstr"),
    };
    let (strings, endian) = (elf.section_by_name(strings)?.data().ok()?, elf.endian());
    let places = Vec::from_iter(memchr::memmem::find_iter(strings, &format!("{name}\0")));
    places.first()?;
    let mut symbols = table.iter().filter(|it| !it.is_undefined(endian));
    let symbol = symbols.find(|it| places.contains(&(it.st_name(endian) as usize)))?;
    Some(symbol.st_value(endian))
}
