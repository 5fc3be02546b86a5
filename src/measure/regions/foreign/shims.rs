//! The libraries built from `preload.c` and `itt.c`, as files in rprof's memory.

use std::collections::HashMap;
use std::ffi::{OsStr, OsString};
use std::fs::File;
use std::io::{self, Write};
use std::os::unix::ffi::OsStrExt;

use nix::sys::memfd::{MFdFlags, memfd_create};

use crate::measure::regions::path_for_others;

const PRELOAD: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/preload.so"));
const STAND_IN: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/stand-in.so"));
const COLLECTOR: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/itt.so"));
const STANDALONE_COLLECTOR: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/itt-standalone.so"));
/// The soname of [`STAND_IN`], which a real one is written over.
const BLANK_SONAME: &str = env!("RPROF_BLANK_SONAME");

pub struct Shims {
    preload: File,
    collector: File,
    standalone_collector: Option<File>,
    stand_ins: HashMap<OsString, File>,
}

impl Shims {
    pub fn new() -> io::Result<Self> {
        Ok(Self {
            preload: in_memory(PRELOAD)?,
            collector: in_memory(COLLECTOR)?,
            standalone_collector: None,
            stand_ins: HashMap::new(),
        })
    }

    pub fn preload(&self) -> OsString {
        path_for_others(&self.preload)
    }

    pub fn collector(&self) -> OsString {
        path_for_others(&self.collector)
    }

    /// For a static program.
    pub fn standalone_collector(&mut self) -> Option<OsString> {
        if self.standalone_collector.is_none() {
            self.standalone_collector = in_memory(STANDALONE_COLLECTOR).ok();
        }
        self.standalone_collector.as_ref().map(path_for_others)
    }

    /// The loader does not search for a library whose soname it has loaded already.
    pub fn stand_in(&mut self, soname: &OsStr) -> Option<OsString> {
        if !self.stand_ins.contains_key(soname) {
            let name = [soname.as_bytes(), b"\0"].concat();
            let mut library = STAND_IN.to_vec();
            let at = memchr::memmem::find(&library, BLANK_SONAME.as_bytes())?;
            let blank = &mut library[at..][..BLANK_SONAME.len()];
            blank.get_mut(..name.len())?.copy_from_slice(&name);
            self.stand_ins
                .insert(soname.into(), in_memory(&library).ok()?);
        }
        self.stand_ins.get(soname).map(path_for_others)
    }
}

fn in_memory(library: &[u8]) -> io::Result<File> {
    let mut file = File::from(memfd_create("rprof-other-markers", MFdFlags::MFD_CLOEXEC)?);
    file.write_all(library)?;
    Ok(file)
}
