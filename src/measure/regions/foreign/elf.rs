//! What an executable or library asks of the loader, read without touching the bulk of the file.

use std::ffi::OsString;
use std::fs::File;
use std::os::unix::ffi::OsStringExt;
use std::path::Path;

use object::elf::{FileHeader64, PF_W, PT_LOAD, SHT_DYNSYM};
use object::read::elf::{FileHeader, ProgramHeader, SectionHeader, SectionTable, Sym};
use object::{LittleEndian as LE, ReadCache, ReadRef};

type Data<'a> = &'a ReadCache<File>;
type Sections<'a> = SectionTable<'a, FileHeader64<LE>, Data<'a>>;

/// A larger section is not searched.
const MOST_SECTION_BYTES: u64 = 64 << 20;

#[derive(Default)]
pub struct Links {
    pub needed: Vec<OsString>,
    /// Searched before `LD_LIBRARY_PATH`, for this object and those that it loads.
    pub rpath: Option<OsString>,
    /// Searched after it, for this object alone.
    pub runpath: Option<OsString>,
}

fn with_sections<T>(
    path: &Path,
    read: impl for<'a> FnOnce(&Sections<'a>, Data<'a>) -> T,
) -> Option<T> {
    // Opening anything else could block.
    let data = &ReadCache::new(File::open(path.is_file().then_some(path)?).ok()?);
    let header = FileHeader64::<LE>::parse(data).ok()?;
    Some(read(&header.sections(LE, data).ok()?, data))
}

fn contents<'a>(sections: &Sections<'a>, data: Data<'a>, name: &str) -> Option<&'a [u8]> {
    let (_, section) = sections.section_by_name(LE, name.as_bytes())?;
    (section.sh_size(LE) <= MOST_SECTION_BYTES).then(|| section.data(LE, data).ok())?
}

/// `None` unless it is a 64-bit ELF file.
pub fn links(path: &Path) -> Option<Links> {
    with_sections(path, |sections, data| {
        dynamic_links(sections, data).unwrap_or_default()
    })
}

fn dynamic_links<'a>(sections: &Sections<'a>, data: Data<'a>) -> Option<Links> {
    const NEEDED: u64 = 1;
    const RPATH: u64 = 15;
    const RUNPATH: u64 = 29;
    let (_, strings) = sections.section_by_name(LE, b".dynstr")?;
    let (start, size) = strings.file_range(LE)?;
    let string = |offset: u64| {
        let range = start.checked_add(offset)?..start.checked_add(size)?;
        let bytes = data.read_bytes_at_until(range, 0).ok()?;
        Some(OsString::from_vec(bytes.to_vec()))
    };
    let mut links = Links::default();
    let (words, _) = contents(sections, data, ".dynamic")?.as_chunks();
    for entry in words.as_chunks().0 {
        match entry.map(u64::from_le_bytes) {
            [NEEDED, offset] => links.needed.extend(string(offset)),
            [RPATH, offset] => links.rpath = string(offset),
            [RUNPATH, offset] => links.runpath = string(offset),
            _ => {}
        }
    }
    Some(links)
}

pub fn imports_any(path: &Path, prefixes: &[&str]) -> bool {
    let found = with_sections(path, |sections, data| {
        let names = contents(sections, data, ".dynstr")?;
        let symbols = sections.symbols(LE, data, SHT_DYNSYM).ok()?;
        let imports = symbols.iter().filter(|symbol| symbol.is_undefined(LE));
        let mut imports = imports.filter_map(|symbol| names.get(symbol.st_name(LE) as usize..));
        imports.find(|name| prefixes.iter().any(|it| name.starts_with(it.as_bytes())))?;
        Some(())
    });
    found.flatten().is_some()
}

/// Whether one of `texts` is among its constants.
pub fn has_text(path: &Path, texts: &[&str]) -> bool {
    let has_any = |bytes: &[u8]| {
        let has = |text: &&str| memchr::memmem::find(bytes, text.as_bytes()).is_some();
        texts.iter().any(has)
    };
    let found = with_sections(path, |sections, data| match sections.is_empty() {
        false => contents(sections, data, ".rodata").is_some_and(has_any),
        true => read_only_segments(data).into_iter().flatten().any(has_any),
    });
    found == Some(true)
}

/// For a file that was stripped even of its table of sections.
fn read_only_segments(data: Data<'_>) -> Option<Vec<&[u8]>> {
    let segments = FileHeader64::<LE>::parse(data)
        .ok()?
        .program_headers(LE, data)
        .ok()?;
    let is_wanted = |it: &&object::elf::ProgramHeader64<LE>| {
        it.p_type(LE) == PT_LOAD
            && !it.p_flags(LE).contains(PF_W)
            && it.p_filesz(LE) <= MOST_SECTION_BYTES
    };
    Some(
        segments
            .iter()
            .filter(is_wanted)
            .filter_map(|it| it.data(LE, data).ok())
            .collect(),
    )
}
