//! Tells from a program's files whether it has markers.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use super::elf;
use super::loader::{Library, Loader, Setting, Version, file_name_starts_with, version_of};

const MARKER_LIBRARIES: &[&str] = &["liblikwid.so", "libpapi.so"];
const MARKER_SYMBOLS: &[&str] = &[
    "likwid_markerStartRegion",
    "likwid_markerstartregion_",
    "PAPI_hl_region_begin",
    "papif_hl_region_begin",
];

/// How a program comes by LIKWID's or PAPI's markers.
#[derive(Clone, Copy, PartialEq)]
pub enum Linkage {
    Absent,
    Shared,
    Static,
}

pub struct Survey {
    program: PathBuf,
    pub libraries: Vec<Library>,
    pub linkage: Linkage,
}

impl Survey {
    /// Whether some part of it has the name of this variable. It is slow.
    pub fn reads(&self, variable: &str) -> bool {
        let files = self.libraries.iter().filter_map(|it| it.path.as_ref());
        let mut files = [&self.program].into_iter().chain(files);
        files.any(|file| elf::section_has_any(file, ".rodata", &[variable]))
    }
}

pub fn is_marker_library(path: impl AsRef<Path>) -> bool {
    file_name_starts_with(path.as_ref(), MARKER_LIBRARIES)
}

pub struct Surveyor {
    loader: Loader,
    /// What each executable's own symbols show.
    linkages: HashMap<Version, Linkage>,
}

impl Surveyor {
    pub fn new() -> Self {
        Self {
            loader: Loader::new(),
            linkages: HashMap::new(),
        }
    }

    /// `None` unless it is a 64-bit program.
    pub fn survey(&mut self, program: &Path, setting: &Setting) -> Option<Survey> {
        let libraries = self.loader.libraries(program, setting)?;
        let own = self.linkages.entry(version_of(program)?);
        let linkage = match *own.or_insert_with(|| linkage_by_symbols(program)) {
            Linkage::Absent if libraries.iter().any(|it| is_marker_library(&it.name)) => {
                Linkage::Shared
            }
            own => own,
        };
        Some(Survey {
            program: program.into(),
            libraries,
            linkage,
        })
    }
}

fn linkage_by_symbols(program: &Path) -> Linkage {
    if elf::imports_any(program, MARKER_SYMBOLS) {
        Linkage::Shared
    } else if elf::section_has_any(program, ".strtab", MARKER_SYMBOLS) {
        Linkage::Static
    } else {
        Linkage::Absent
    }
}
