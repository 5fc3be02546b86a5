//! What is known of one module's code.

use std::cell::OnceCell;
use std::collections::HashMap;
use std::ops::Range;
use std::path::PathBuf;

use addr2line::Loader;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Function {
    /// Of offsets in the module.
    pub range: Range<u64>,
    /// As the linker or the code generator knows it.
    pub symbol: Option<String>,
}

/// A part of a file that is loaded, and the address that the linker gave it.
pub(super) struct Segment {
    pub(super) offsets: Range<u64>,
    pub(super) address: u64,
}

#[derive(Default)]
pub struct Symbols {
    /// In order, and without overlaps.
    pub(super) functions: Vec<Function>,
    pub(super) segments: Vec<Segment>,
    /// The file with the DWARF.
    pub(super) debug_file: Option<PathBuf>,
    pub(super) dwarf: OnceCell<Option<Loader>>,
    pub(super) build: Build,
}

/// Each is read when first needed.
#[derive(Default)]
pub struct Build {
    /// The addresses of each compilation unit, and its `DW_AT_producer`.
    pub(super) units: OnceCell<Vec<(Vec<Range<u64>>, String)>>,
    /// Symbols, by the address of the pointer that the loader sets.
    pub(super) imports: OnceCell<HashMap<u64, String>>,
}
