//! Reads a module's functions from its symbol tables, its separate debug file and its unwind table.

use std::ffi::OsStr;
use std::fs::File;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use addr2line::gimli::{BaseAddresses, CieOrFde, EhFrame, LittleEndian, UnwindSection};
use object::read::elf::Sym;
use object::{
    Object, ObjectSection, ObjectSegment, ObjectSymbol, ReadCache, StringTable, SymbolKind,
};

use super::table::{Function, Segment, Symbols};

type Elf<'a> = object::read::elf::ElfFile64<'a, object::Endianness, &'a ReadCache<File>>;
/// An address, a size and perhaps a name.
type Extent = (u64, u64, Option<String>);

const DEBUG_ROOT: &str = "/usr/lib/debug";

fn with_elf<T>(path: &Path, read: impl FnOnce(&Elf) -> Option<T>) -> Option<T> {
    // Opening anything else could block.
    let file = File::open(path.is_file().then_some(path)?).ok()?;
    read(&Elf::parse(&ReadCache::new(file)).ok()?)
}

pub fn read(path: &Path) -> Option<Symbols> {
    with_elf(path, |elf| {
        let segment = |segment: object::read::elf::ElfSegment64<_, _>| {
            let (offset, len) = segment.file_range();
            Segment {
                offsets: offset..offset.saturating_add(len),
                address: segment.address(),
            }
        };
        let segments: Vec<_> = elf.segments().map(segment).collect();
        let has_dwarf = elf.section_by_name(".debug_info").is_some();
        let debug_file = if has_dwarf {
            Some(path.to_owned())
        } else {
            separate_debug_file(path, elf)
        };
        let separate = debug_file
            .as_deref()
            .filter(|_| !has_dwarf)
            .and_then(|path| with_elf(path, |debug| Some(named(debug))));

        let in_file = |(address, size, symbol): Extent| {
            let offset = |segment: &Segment| {
                Some(
                    segment
                        .offsets
                        .start
                        .checked_add(address.checked_sub(segment.address)?)?,
                )
                .filter(|offset| segment.offsets.contains(offset))
            };
            let start = segments.iter().find_map(offset)?;
            Some(Function {
                range: start..start.saturating_add(size),
                symbol,
            })
        };
        let extents = named(elf)
            .into_iter()
            .chain(linkage_tables(path, elf))
            .chain(separate.unwrap_or_default())
            .chain(unwound(elf).unwrap_or_default());
        Some(Symbols {
            functions: extents.filter_map(in_file).collect(),
            segments,
            debug_file,
            ..Symbols::default()
        })
    })
}

/// Where code has several names, the one that a user would write comes first.
fn named(elf: &Elf) -> Vec<Extent> {
    let mut named = Vec::new();
    for (table, symbols) in [
        (elf.elf_symbol_table(), elf.symbols()),
        (elf.elf_dynamic_symbol_table(), elf.dynamic_symbols()),
    ] {
        // In one piece, since each name would otherwise take a system call.
        let section = elf.section_by_index(table.string_section());
        let bytes = section.and_then(|it| it.data()).unwrap_or_default();
        let strings = StringTable::new(bytes, 0, bytes.len() as u64);
        let functions = symbols.filter(|it| it.kind() == SymbolKind::Text && !it.is_undefined());
        named.extend(functions.filter_map(|symbol| {
            let name = symbol.elf_symbol().name(elf.endian(), strings).ok()?;
            Some((symbol.address(), symbol.size(), str::from_utf8(name).ok()?))
        }));
    }
    named.sort_by_key(|&(address, _, name)| {
        (
            address,
            name.len() - name.trim_start_matches('_').len(),
            name.len(),
        )
    });
    named
        .into_iter()
        .map(|(address, size, name)| (address, size, Some(name.to_owned())))
        .collect()
}

/// The stubs through which a module calls others have no symbols.
fn linkage_tables(path: &Path, elf: &Elf) -> Vec<Extent> {
    let module = path.file_name().unwrap_or_default().display();
    let table = |name| {
        elf.section_by_name(name).map(|section| {
            (
                section.address(),
                section.size(),
                Some(format!("{module}{name}")),
            )
        })
    };
    [".plt", ".plt.sec", ".plt.got"]
        .into_iter()
        .filter_map(table)
        .collect()
}

/// Stripped code still has an unwind entry for each function.
fn unwound(elf: &Elf) -> Option<Vec<Extent>> {
    let section = elf.section_by_name(".eh_frame")?;
    let (table, bases) = (
        EhFrame::new(section.data().ok()?, LittleEndian),
        BaseAddresses::default().set_eh_frame(section.address()),
    );
    let mut entries = table.entries(&bases);
    let extent = |entry| match entry {
        CieOrFde::Fde(partial) => {
            let partial: addr2line::gimli::PartialFrameDescriptionEntry<_, _> = partial;
            partial
                .parse(EhFrame::cie_from_offset)
                .ok()
                .map(|entry| (entry.initial_address(), entry.len(), None))
        }
        CieOrFde::Cie(_) => None,
    };
    Some(
        std::iter::from_fn(|| entries.next().ok()?)
            .filter_map(extent)
            .collect(),
    )
}

/// Looks where gdb does. A file with another build ID is of another build.
fn separate_debug_file(path: &Path, elf: &Elf) -> Option<PathBuf> {
    let build_id = |elf: &Elf| {
        elf.build_id().ok().flatten().map(|id| {
            id.iter()
                .map(|byte| format!("{byte:02x}"))
                .collect::<String>()
        })
    };
    let id = build_id(elf);
    let by_id = id
        .as_deref()
        .and_then(|id| id.split_at_checked(2))
        .map(|(first, rest)| format!("{DEBUG_ROOT}/.build-id/{first}/{rest}.debug").into());
    let directory = path.parent()?;
    let directories = [
        directory.to_owned(),
        directory.join(".debug"),
        Path::new(DEBUG_ROOT).join(directory.strip_prefix("/").ok()?),
    ];
    let link = elf
        .gnu_debuglink()
        .ok()
        .flatten()
        .map(|(name, _)| OsStr::from_bytes(name));
    let linked = link.into_iter().flat_map(|name| {
        directories
            .iter()
            .map(move |directory| directory.join(name))
    });
    by_id.into_iter().chain(linked).find(|candidate| {
        candidate != path && with_elf(candidate, |debug| Some(build_id(debug) == id)) == Some(true)
    })
}
