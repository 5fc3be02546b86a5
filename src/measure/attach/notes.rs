//! Finds the markers' hooks in a running process, through the ELF notes that `rprof.h` leaves.
//!
//! Headers are read from memory, since a file may have been replaced or be in another container.

use std::collections::BTreeSet;
use std::fs::File;
use std::os::unix::fs::FileExt;

use object::elf::{FileHeader64, PF_X, PT_LOAD, ProgramHeader64};
use object::read::elf::{FileHeader, ProgramHeader};
use object::{LittleEndian as LE, elf};
use rprof_process::Mapping;

const PAGE: usize = 4096;
const MOST_NOTE_BYTES: u64 = 1 << 20;
/// The name's size, the description's size, the version and the name. The description follows.
const NOTE_START: &[u8] = b"\x06\0\0\0\x04\0\0\0\x01\0\0\0rprof\0\0\0";

/// The address of the hook of each executable and library that has markers.
pub fn hooks(memory: &File, mappings: &[Mapping]) -> BTreeSet<u64> {
    let mapping_at = |address: u64| mappings.iter().find(|it| it.range.contains(&address));
    let with_code = mappings.iter().filter(|it| it.executable);
    let modules: BTreeSet<_> = with_code.map(|it| &it.module.path).collect();
    mappings
        .iter()
        .filter(|it| it.module.file_start == it.range.start && modules.contains(&it.module.path))
        .filter_map(|it| {
            let is_code = |address| mapping_at(address).is_some_and(|it| it.executable);
            hooks_of_module(memory, it.range.start, is_code)
        })
        .flatten()
        .filter(|&hook| hook % 8 == 0 && mapping_at(hook).is_some_and(|it| it.volatile))
        .collect()
}

fn hooks_of_module(memory: &File, start: u64, is_code: impl Fn(u64) -> bool) -> Option<Vec<u64>> {
    // Words, since the headers must be aligned.
    let mut page = [0u64; PAGE / 8];
    let page = object::bytes_of_slice_mut(&mut page);
    memory.read_exact_at(page, start).ok()?;
    let header = FileHeader64::<LE>::parse(&*page).ok()?;
    let segments: &[ProgramHeader64<LE>] = header.program_headers(LE, &*page).ok()?;
    let of_kind = |kind| segments.iter().filter(move |it| it.p_type(LE) == kind);
    let bias = start.wrapping_sub(of_kind(PT_LOAD).next()?.p_vaddr(LE) & !(PAGE as u64 - 1));
    let address = |segment: &ProgramHeader64<LE>| bias.wrapping_add(segment.p_vaddr(LE));

    // A program may also have mapped the file just to read it.
    let code = of_kind(PT_LOAD).find(|it| it.p_flags(LE) & PF_X == PF_X)?;
    is_code(address(code)).then_some(())?;

    let mut hooks = Vec::new();
    for segment in of_kind(elf::PT_NOTE) {
        let mut notes = vec![0; segment.p_filesz(LE).min(MOST_NOTE_BYTES) as usize];
        if memory.read_exact_at(&mut notes, address(segment)).is_ok() {
            hooks.extend(hooks_in_notes(&notes, address(segment)));
        }
    }
    Some(hooks)
}

/// A note's description is the distance from itself to the hook.
fn hooks_in_notes(notes: &[u8], address: u64) -> impl Iterator<Item = u64> {
    (0..notes.len()).step_by(4).filter_map(move |offset| {
        let distance = notes[offset..].strip_prefix(NOTE_START)?.first_chunk()?;
        let description = address.wrapping_add((offset + NOTE_START.len()) as u64);
        Some(description.wrapping_add_signed(i32::from_le_bytes(*distance).into()))
    })
}
