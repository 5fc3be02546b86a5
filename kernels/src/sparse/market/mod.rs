//! Reads Matrix Market files: plain, gzipped, or in the SuiteSparse collection's archives.
//!
//! The text is streamed, so memory follows the size line, which is checked before any is taken.

mod assembly;
mod entries;
mod error;
mod header;
mod text;
mod unpack;

use std::io::Read;

pub use error::{Error, Problem};
pub use unpack::Loaded;

/// Tells the packaging from the content. Refuses what would not fit in `free_bytes` of memory.
pub fn read(mut input: impl Read, free_bytes: u64) -> Result<Loaded, Error> {
    unpack::read(&mut input, free_bytes)
}
