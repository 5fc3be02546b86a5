//! Tells from a program's files whether it has markers.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use super::elf::{self, has_text};
use super::loader::{Library, Loader, Setting, Version, file_name_starts_with, version_of};
use super::losses::Loss;
use super::mode;

const MARKER_LIBRARIES: &[&str] = &["liblikwid.so", "libpapi.so"];
const LEAK_CHECKERS: &[&str] = &["libasan.so", "liblsan.so", "libclang_rt.asan"];
const MARKER_SYMBOLS: &[&str] = &[
    "likwid_markerStartRegion",
    "likwid_markerstartregion_",
    "PAPI_hl_region_begin",
    "papif_hl_region_begin",
];
/// Messages of LIKWID's and PAPI's marker code. Unlike its symbols, they survive `strip`.
const MARKER_MESSAGES: &[&str] = &["Running without Marker API", "PAPI-HL Error"];

/// A message of glibc's `dlopen`, which works in a static program too.
const DLOPEN_MESSAGE: &str = "invalid mode parameter";

/// How a program comes by other tools' markers.
#[derive(Clone, Copy, PartialEq)]
pub enum Linkage {
    Absent,
    /// It needs LIKWID's or PAPI's library.
    Shared,
    /// It is static and has ITT, which can load a collector that needs no C library.
    StaticItt,
    /// Nothing that rprof loads can come between the program and its markers.
    Static(Loss),
}

pub struct MarkerScan {
    program: PathBuf,
    pub libraries: Vec<Library>,
    pub linkage: Linkage,
    /// It has LeakSanitizer, which is part of AddressSanitizer.
    pub checks_leaks: bool,
}

impl MarkerScan {
    /// Whether some part of it has the name of this variable. It is slow.
    pub fn reads(&self, variable: &str) -> bool {
        let files = self.libraries.iter().filter_map(|it| it.path.as_ref());
        let mut files = [&self.program].into_iter().chain(files);
        files.any(|file| has_text(file, &[variable]))
    }

    /// Whether it loads code as it runs, as an interpreter does, so that its files tell nothing.
    pub fn may_load_markers(&self) -> bool {
        let is_python = |it: &Library| file_name_starts_with(it.name.as_ref(), &["libpython"]);
        // It loads only built-in commands, and the programs that it starts are met in their turn.
        let is_bash = || (self.program.canonicalize()).is_ok_and(|path| path.ends_with("bash"));
        self.libraries.iter().any(is_python)
            || elf::imports_any(&self.program, &["dlopen"]) && !is_bash()
    }
}

pub fn is_marker_library(path: impl AsRef<Path>) -> bool {
    file_name_starts_with(path.as_ref(), MARKER_LIBRARIES)
}

/// Whether LIKWID's or PAPI's marker code is in the file itself.
pub fn has_marker_code(file: &Path) -> bool {
    has_text(file, MARKER_MESSAGES) && !is_rprof(file)
}

/// rprof runs itself for the reference kernels, and has every text that it looks for.
fn is_rprof(file: &Path) -> bool {
    has_text(file, &[mode::VARIABLE])
}

pub struct Scanner {
    loader: Loader,
    /// The linkage that each executable shows without its libraries, and whether it checks leaks.
    executables: HashMap<Version, (Linkage, bool)>,
}

impl Scanner {
    pub fn new() -> Self {
        Self {
            loader: Loader::new(),
            executables: HashMap::new(),
        }
    }

    /// `None` unless it is a 64-bit program.
    pub fn scan(&mut self, program: &Path, setting: &Setting) -> Option<MarkerScan> {
        let libraries = self.loader.libraries(program, setting)?;
        let own = self.executables.entry(version_of(program)?);
        let (own, has_leak_check) = *own.or_insert_with(|| {
            let has_leak_check = has_text(program, &["LSAN_OPTIONS"]) && !is_rprof(program);
            (own_linkage(program, libraries.is_empty()), has_leak_check)
        });
        let is_leak_check = |it: &Library| file_name_starts_with(it.name.as_ref(), LEAK_CHECKERS);
        let linkage = match own {
            Linkage::Absent if libraries.iter().any(|it| is_marker_library(&it.name)) => {
                Linkage::Shared
            }
            own => own,
        };
        Some(MarkerScan {
            program: program.into(),
            checks_leaks: has_leak_check || libraries.iter().any(is_leak_check),
            libraries,
            linkage,
        })
    }
}

fn own_linkage(program: &Path, is_static: bool) -> Linkage {
    if elf::imports_any(program, MARKER_SYMBOLS) {
        Linkage::Shared
    } else if has_marker_code(program) {
        Linkage::Static(Loss::LinkedStatically)
    } else if is_static && has_text(program, &[COLLECTOR_VARIABLE]) && !is_rprof(program) {
        match has_text(program, &[DLOPEN_MESSAGE]) {
            true => Linkage::StaticItt,
            false => Linkage::Static(Loss::StaticItt),
        }
    } else {
        Linkage::Absent
    }
}

pub(super) const COLLECTOR_VARIABLE: &str = "INTEL_LIBITTNOTIFY64";
