//! perf's jitdump file, which its writer maps so that profilers notice it. It grows as it is read.

use std::ffi::CStr;
use std::fs::File;
use std::os::unix::fs::FileExt;
use std::path::Path;

use super::function::JitFunction;

const MAGIC: u32 = 0x4a69_5444;
const CODE_LOAD: u32 = 0;
const RECORD_HEADER_BYTES: u32 = 16;
/// Of a record that loads code: its address, its size, and its name, which the code follows.
const ADDRESS: usize = 32;
const SIZE: usize = 40;
const NAME: usize = 56;
const MOST_READ: usize = 4096;

pub struct Dump {
    file: File,
    next_record: u64,
}

impl Dump {
    pub fn open(path: &Path) -> Option<Self> {
        let is_dump = path.extension()? == "dump" && path.is_file();
        let (file, mut header) = (File::open(is_dump.then_some(path)?).ok()?, [0; 12]);
        file.read_exact_at(&mut header, 0).ok()?;
        let next_record = u32::from_le_bytes(field(&header, 8)?).into();
        (header.starts_with(&MAGIC.to_le_bytes())).then_some(Self { file, next_record })
    }

    pub fn read_new(&mut self, functions: &mut Vec<JitFunction>) {
        while self.read_record(functions).is_some() {}
    }

    /// `None` until a whole record has been written.
    fn read_record(&mut self, functions: &mut Vec<JitFunction>) -> Option<()> {
        let mut record = [0; MOST_READ + 1];
        let read = (self
            .file
            .read_at(&mut record[..MOST_READ], self.next_record))
        .ok()?;
        let len = u32::from_le_bytes(field(&record, 4)?);
        (len >= RECORD_HEADER_BYTES && read >= MOST_READ.min(len as usize)).then_some(())?;
        self.next_record += u64::from(len);
        if record.starts_with(&CODE_LOAD.to_le_bytes()) {
            let word = |at| field(&record, at).map(u64::from_le_bytes);
            let name = CStr::from_bytes_until_nul(&record[NAME..]).ok()?;
            functions.push(JitFunction {
                addresses: word(ADDRESS)?..word(ADDRESS)?.saturating_add(word(SIZE)?),
                symbol: name.to_string_lossy().into(),
            });
        }
        Some(())
    }
}

fn field<const N: usize>(bytes: &[u8], at: usize) -> Option<[u8; N]> {
    bytes.get(at..)?.first_chunk().copied()
}
