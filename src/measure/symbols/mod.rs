//! Finds the function, file and line of a place in a module.

mod elf;
mod names;
mod perf_map;

use std::cell::OnceCell;
use std::ops::Range;
use std::path::PathBuf;

use addr2line::Loader;
pub use names::readable;

use super::place::Module;

/// What code with no symbol and no unwind entry is cut into.
const UNKNOWN_BYTES: u64 = 4096;
/// Code inlined from the compiler's own headers is placed where the user called it.
const SYSTEM_SOURCES: [&str; 4] = ["/lib/gcc/", "/lib/clang/", "/include/c++/", "/rustc/"];

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Function {
    /// Of offsets in the module.
    pub range: Range<u64>,
    /// As the linker or the code generator knows it.
    pub symbol: Option<String>,
}

pub struct SourceLine {
    pub file: String,
    pub line: Option<u32>,
    /// The innermost function that was inlined there, if any was.
    pub inlined: Option<String>,
}

/// A part of a file that is loaded, and the address that the linker gave it.
struct Segment {
    offsets: Range<u64>,
    address: u64,
}

#[derive(Default)]
pub struct Symbols {
    /// In order, and without overlaps.
    functions: Vec<Function>,
    segments: Vec<Segment>,
    /// The file with the DWARF.
    debug_file: Option<PathBuf>,
    dwarf: OnceCell<Option<Loader>>,
}

impl Symbols {
    /// A module that cannot be read has no names, and no more.
    pub fn of(module: &Module) -> Self {
        let mut symbols = match module {
            Module::File(path) => elf::read(path).unwrap_or_default(),
            Module::Generated(pid) => Self {
                functions: perf_map::read(*pid),
                ..Self::default()
            },
        };
        // Of those that start together, the first listed stays.
        symbols
            .functions
            .retain(|function| !function.range.is_empty());
        symbols
            .functions
            .sort_by_key(|function| function.range.start);
        symbols.functions.dedup_by(|later, earlier| {
            let same_start = later.range.start == earlier.range.start;
            if !same_start {
                earlier.range.end = earlier.range.end.min(later.range.start);
            }
            same_start
        });
        symbols
    }

    pub fn function_at(&self, offset: u64) -> Function {
        let after = self
            .functions
            .partition_point(|function| function.range.start <= offset);
        let before = after.checked_sub(1).map(|index| &self.functions[index]);
        if let Some(function) = before.filter(|function| offset < function.range.end) {
            return function.clone();
        }
        let page = offset - offset % UNKNOWN_BYTES;
        let start = page.max(before.map_or(0, |function| function.range.end));
        let next = self
            .functions
            .get(after)
            .map_or(u64::MAX, |function| function.range.start);
        Function {
            range: start..page.saturating_add(UNKNOWN_BYTES).min(next),
            symbol: None,
        }
    }

    /// Whether a symbol or an unwind entry says that it starts and ends there.
    pub fn has(&self, function: &Function) -> bool {
        let start = |it: &Function| it.range.start;
        (self.functions.binary_search_by_key(&start(function), start)).is_ok()
    }

    /// The address that tools such as objdump give an offset.
    pub fn address_of(&self, offset: u64) -> u64 {
        let segment = self
            .segments
            .iter()
            .find(|segment| segment.offsets.contains(&offset));
        segment.map_or(offset, |segment| {
            segment.address.wrapping_add(offset - segment.offsets.start)
        })
    }

    /// The line of the code at `offset`: in the innermost inlined function if `inlined`, otherwise
    /// in the function that holds it. The first call loads the DWARF, which can take a while.
    pub fn line_at(&self, offset: u64, inlined: bool) -> Option<SourceLine> {
        let dwarf = self
            .dwarf
            .get_or_init(|| Loader::new(self.debug_file.as_ref()?).ok())
            .as_ref()?;
        let mut frames = dwarf.find_frames(self.address_of(offset)).ok()?;
        let frames: Vec<_> = std::iter::from_fn(|| frames.next().ok()?).collect();
        let is_own = |frame: &addr2line::Frame<_>| {
            let file = frame.location.as_ref().and_then(|it| it.file);
            file.is_some_and(|file| !SYSTEM_SOURCES.iter().any(|it| file.contains(it)))
        };
        let outermost = frames.len().checked_sub(1)?;
        let depth = frames
            .iter()
            .position(is_own)
            .filter(|_| inlined)
            .unwrap_or(outermost);
        let frame = &frames[depth];
        let location = frame.location.as_ref()?;
        let name = frame
            .function
            .as_ref()
            .filter(|_| depth < outermost)
            .and_then(|function| function.raw_name().ok());
        Some(SourceLine {
            file: location.file?.into(),
            line: location.line,
            inlined: name.map(|name| readable(&name)),
        })
    }
}
