//! CPython's frames and code objects.

mod layouts;
mod lines;

pub use layouts::PythonLayout;

use crate::memory::Memory;

const MOST_NAME_BYTES: u64 = 16 << 10;
const MOST_TABLE_BYTES: u64 = 16 << 20;

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct PythonLine {
    pub function: String,
    pub file: String,
    pub line: u32,
}

impl PythonLayout {
    /// `position` is what the frame holds at [`Self::position`]. `None` for a frame of the
    /// interpreter's own, and for one that was not yet filled in.
    pub(crate) fn line(&self, memory: &Memory, code: u64, position: u64) -> Option<PythonLine> {
        const BYTES_SIZE: u64 = 16;
        const BYTES_DATA: u64 = 32;
        let text = |offset| self.text(memory, memory.word(code, offset)?);
        let (file, function) = (text(self.filename)?, text(self.name)?);
        let first = memory.word(code, self.first_line)? as u32;
        let table = memory.word(code, self.line_table)?;
        let (start, len) = (
            table.wrapping_add(BYTES_DATA),
            memory.word(table, BYTES_SIZE)?,
        );
        let table = memory.bytes(start, len, MOST_TABLE_BYTES)?;
        let line = match self.bytecode {
            None => lines::by_pairs(&table, first, u64::from(position as u32)),
            Some(at) => {
                let offset = position.wrapping_sub(code).wrapping_sub(at);
                lines::by_locations(&table, first, offset / 2)
            }
        };
        (!function.is_empty() && file != "<interpreter trampoline>").then(|| PythonLine {
            function,
            file,
            line: line.unwrap_or(first),
        })
    }

    /// Names are compact strings, with one, two or four bytes for each character.
    fn text(&self, memory: &Memory, object: u64) -> Option<String> {
        const LENGTH: u64 = 16;
        const STATE: u64 = 32;
        let state = memory.word(object, STATE)?;
        let (width, is_compact, is_ascii) = (state >> 2 & 7, state & 32 != 0, state & 64 != 0);
        if !is_compact || ![1, 2, 4].contains(&width) {
            return None;
        }
        let header = self.text_header[usize::from(!is_ascii)];
        let len = memory.word(object, LENGTH)?.checked_mul(width)?;
        let bytes = memory.bytes(object.wrapping_add(header), len, MOST_NAME_BYTES)?;
        let character = |bytes: &[u8]| {
            let number = (bytes.iter().rev()).fold(0, |sum, &byte| sum << 8 | u32::from(byte));
            char::from_u32(number).unwrap_or(char::REPLACEMENT_CHARACTER)
        };
        Some(bytes.chunks(width as usize).map(character).collect())
    }
}
