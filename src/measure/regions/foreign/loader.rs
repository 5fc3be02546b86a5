//! Works out which libraries the loader will give a program, before it has run.
//!
//! `ldd` may run the program, and would cost a process at every `exec`. The `lddtree` crate reads
//! whole files, and searches with rprof's environment instead of the target's.

use std::collections::{HashMap, HashSet, VecDeque};
use std::ffi::{OsStr, OsString};
use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::elf::{self, Links};

const LOADER_CACHE: &str = "/etc/ld.so.cache";
const DEFAULT_DIRECTORIES: &str =
    "/lib/x86_64-linux-gnu:/usr/lib/x86_64-linux-gnu:/lib64:/usr/lib64:/lib:/usr/lib";
const MOST_LIBRARIES: usize = 4096;

/// What a process has that steers the loader.
pub struct Setting<'a> {
    pub directory: &'a Path,
    pub library_path: Option<&'a OsStr>,
    pub preload: Option<&'a OsStr>,
}

pub struct Library {
    /// As it was asked for.
    pub name: OsString,
    /// `None` if it is not installed.
    pub path: Option<PathBuf>,
}

pub fn file_name_starts_with(path: &Path, prefixes: &[&str]) -> bool {
    let name = path.file_name().unwrap_or_default().as_bytes();
    prefixes.iter().any(|it| name.starts_with(it.as_bytes()))
}

/// A file's device, inode and time of change.
pub type Version = (u64, u64, i64, i64);

pub fn version_of(path: &Path) -> Option<Version> {
    let file = path.metadata().ok()?;
    Some((file.dev(), file.ino(), file.ctime(), file.ctime_nsec()))
}

pub struct Loader {
    /// The paths in the loader's cache are plain strings, in each of its formats.
    cache: Vec<u8>,
    links: HashMap<Version, Option<Arc<Links>>>,
}

impl Loader {
    pub fn new() -> Self {
        Self {
            cache: fs::read(LOADER_CACHE).unwrap_or_default(),
            links: HashMap::new(),
        }
    }

    /// In the order in which they load. `None` unless it is a 64-bit program.
    pub fn libraries(&mut self, program: &Path, setting: &Setting) -> Option<Vec<Library>> {
        let links = self.links_of(program)?;
        // A static program has no loader to preload anything.
        let preload = setting.preload.filter(|_| !links.needed.is_empty());
        let mut preloaded: Vec<_> = split(preload, b": ").map(OsStr::to_owned).collect();
        let program = program.canonicalize().unwrap_or_else(|_| program.into());
        let mut queue = VecDeque::from([(program, links, Vec::new())]);
        let (mut libraries, mut seen) = (Vec::new(), HashSet::new());
        while let Some((path, links, inherited)) = queue.pop_front() {
            let origin = path.parent().unwrap_or(&path);
            let rpath = [directories(links.rpath.as_deref(), origin), inherited].concat();
            let search = [
                Vec::from_iter(rpath.iter().filter(|_| links.runpath.is_none()).cloned()),
                directories(setting.library_path, origin),
                directories(links.runpath.as_deref(), origin),
            ];
            let search = search.concat();
            for name in preloaded.drain(..).chain(links.needed.iter().cloned()) {
                if seen.len() < MOST_LIBRARIES && seen.insert(name.clone()) {
                    let found = self.find(&name, &search, setting.directory);
                    let path = found.as_ref().map(|(path, _)| path.clone());
                    libraries.push(Library { name, path });
                    queue.extend(found.map(|(path, links)| (path, links, rpath.clone())));
                }
            }
        }
        Some(libraries)
    }

    fn find(
        &mut self,
        name: &OsStr,
        search: &[PathBuf],
        directory: &Path,
    ) -> Option<(PathBuf, Arc<Links>)> {
        let mut candidates: Vec<_> = search.iter().map(|it| it.join(name)).collect();
        candidates.extend(self.cached(name));
        candidates.extend(
            DEFAULT_DIRECTORIES
                .split(':')
                .map(|it| Path::new(it).join(name)),
        );
        if name.as_bytes().contains(&b'/') {
            candidates = vec![name.into()];
        }
        let mut paths = candidates.into_iter().map(|path| directory.join(path));
        paths.find_map(|path| self.links_of(&path).map(|links| (path, links)))
    }

    fn cached(&self, name: &OsStr) -> Vec<PathBuf> {
        let ending = [b"/", name.as_bytes(), b"\0"].concat();
        let path = |at: usize| {
            let start = memchr::memrchr(0, &self.cache[..at]).map_or(0, |nul| nul + 1);
            OsStr::from_bytes(&self.cache[start..at + ending.len() - 1]).into()
        };
        let found = memchr::memmem::find_iter(&self.cache, &ending);
        found.map(path).collect()
    }

    fn links_of(&mut self, path: &Path) -> Option<Arc<Links>> {
        let known = self.links.entry(version_of(path)?);
        known
            .or_insert_with(|| elf::links(path).map(Arc::new))
            .clone()
    }
}

fn split<'a>(list: Option<&'a OsStr>, separators: &'a [u8]) -> impl Iterator<Item = &'a OsStr> {
    let bytes = list.unwrap_or_default().as_bytes();
    let parts = bytes.split(|byte| separators.contains(byte));
    parts.filter(|part| !part.is_empty()).map(OsStr::from_bytes)
}

fn directories(list: Option<&OsStr>, origin: &Path) -> Vec<PathBuf> {
    let expand = |entry| {
        let entry = Path::new(entry);
        let tokens = ["$ORIGIN", "${ORIGIN}"].iter();
        let rest = tokens.filter_map(|it| entry.strip_prefix(it).ok()).next();
        rest.map_or_else(|| entry.into(), |rest| origin.join(rest))
    };
    split(list, b":;").map(expand).collect()
}
