//! Finds the function, file and line of a place in a module.

mod build;
mod elf;
mod names;
mod perf_map;
mod table;

use std::ffi::OsString;
use std::path::Path;

use addr2line::Loader;
pub use build::code_at;
pub use names::readable;
pub use table::{Function, Symbols};

use super::place::Module;
use super::stacks::Stacks;
use crate::profile::Site;

/// What code with no symbol and no unwind entry is cut into.
const UNKNOWN_BYTES: u64 = 4096;

impl Symbols {
    /// A module that cannot be read has no names, and no more.
    pub fn of(module: &Module, stacks: &Stacks) -> Self {
        let mut symbols = match module {
            Module::File(path) => elf::read(path).unwrap_or_default(),
            Module::Generated(pid) => {
                let listed = stacks.generated.get(pid).into_iter().flatten().rev();
                let listed = listed.map(|it| Function {
                    range: it.addresses.clone(),
                    symbol: Some(it.symbol.clone()),
                });
                Self {
                    functions: listed.chain(perf_map::read(*pid)).collect(),
                    ..Self::default()
                }
            }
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

    pub fn has_debug_information(&self) -> bool {
        self.debug_file.is_some()
    }

    /// The first call loads the DWARF, which can take a while.
    fn dwarf(&self) -> Option<&Loader> {
        let load = || Loader::new(self.debug_file.as_ref()?).ok();
        self.dwarf.get_or_init(load).as_ref()
    }

    /// The line of the code at `offset` in its function, and then in each that was inlined there.
    pub fn sites_at(&self, offset: u64) -> Vec<Site> {
        let frames = self
            .dwarf()
            .map(|it| it.find_frames(self.address_of(offset)));
        let Some(Ok(mut frames)) = frames else {
            return Vec::new();
        };
        let site = |frame: addr2line::Frame<_>| {
            let name = frame
                .function
                .and_then(|it| Some(readable(&it.raw_name().ok()?)));
            Site {
                name: name.unwrap_or_default(),
                file: frame.location.as_ref().and_then(|it| Some(it.file?.into())),
                line: frame.location.and_then(|it| it.line),
            }
        };
        let mut sites = Vec::from_iter(std::iter::from_fn(|| frames.next().ok()?).map(site));
        sites.reverse();
        sites
    }

    pub fn line_and_column(&self, offset: u64) -> Option<(u32, Option<u32>)> {
        let location = self
            .dwarf()?
            .find_location(self.address_of(offset))
            .ok()??;
        Some((location.line?, location.column))
    }
}

/// Julia lists its code for debuggers only when it is asked to.
pub fn variables_for_names(command: &[OsString]) -> Option<(&'static str, OsString)> {
    const LISTENER: &str = "ENABLE_GDBLISTENER";
    let is_julia = |word: &OsString| {
        let path = Path::new(word);
        path.extension() == Some("jl".as_ref()) || path.file_name() == Some("julia".as_ref())
    };
    (command.iter().any(is_julia) && std::env::var_os(LISTENER).is_none())
        .then(|| (LISTENER, "1".into()))
}
