//! Names for code that hold from one process, and one run, to the next.

use std::cmp::Ordering;
use std::ffi::OsStr;
use std::hash::{Hash, Hasher};
use std::path::Path;
use std::sync::Arc;

#[derive(Clone, Debug, Eq)]
pub enum Module {
    /// Or a mapping of the kernel's, such as `[vdso]`. Offsets are in the file.
    File(Arc<Path>),
    /// The code that this process generated. Offsets are addresses.
    Generated(i32),
}

impl PartialEq for Module {
    fn eq(&self, other: &Self) -> bool {
        self.key() == other.key()
    }
}

impl PartialOrd for Module {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl Ord for Module {
    fn cmp(&self, other: &Self) -> Ordering {
        self.key().cmp(&other.key())
    }
}

impl Hash for Module {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.key().hash(state);
    }
}

impl Module {
    /// A `Path` is parsed each time that it is compared, and every frame of every stack has one.
    fn key(&self) -> Result<&OsStr, i32> {
        match self {
            Self::File(path) => Ok(path.as_os_str()),
            Self::Generated(pid) => Err(*pid),
        }
    }

    /// By its name. Generated code is of some runtime.
    pub fn is_library(&self) -> bool {
        let Self::File(path) = self else { return true };
        let name = path.file_name().unwrap_or_default().to_string_lossy();
        name.ends_with(".so") || name.contains(".so.") || name.starts_with('[')
    }

    /// Whether a package manager put it there.
    pub fn is_installed(&self) -> bool {
        let Self::File(path) = self else { return true };
        let is_of_conda = path
            .ancestors()
            .take(4)
            .any(|it| it.join("conda-meta").is_dir());
        is_of_conda || path.starts_with("/lib") || is_library_source(&path.to_string_lossy())
    }
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Place {
    pub module: Module,
    pub offset: u64,
}

impl Place {
    /// `address` is in a mapping that the kernel calls `path`, and whose file would begin at `file_start`.
    pub fn new(pid: i32, path: &Arc<Path>, file_start: u64, address: u64) -> Self {
        const NOT_FILES: [&str; 7] = [
            "//anon",
            "/memfd:",
            "/dev/zero",
            "/SYSV",
            "[anon",
            "[heap",
            "[stack",
        ];
        let name = path.as_os_str().as_encoded_bytes();
        match name.is_empty()
            || NOT_FILES
                .iter()
                .any(|prefix| name.starts_with(prefix.as_bytes()))
        {
            true => Self {
                module: Module::Generated(pid),
                offset: address,
            },
            false => Self {
                module: Module::File(path.clone()),
                offset: address.wrapping_sub(file_start),
            },
        }
    }
}

/// Whether a source file came with a compiler, an interpreter or a package, and is not the user's own.
pub fn is_library_source(file: &str) -> bool {
    const STARTS: [&str; 7] = [
        "/usr/include/",
        "/usr/lib",
        "/usr/local/include/",
        "/rustc/",
        "<frozen ",
        "<decorator-gen",
        "<__array_function__",
    ];
    const PARTS: [&str; 14] = [
        "/lib/gcc/",
        "/lib/clang/",
        "/include/c++/",
        "/Eigen/src/",
        "/include/boost/",
        "/sysroot/",
        "/.cargo/registry/",
        "/rustlib/",
        "/lib/julia/",
        "/libjulia",
        "/site-packages/",
        "/dist-packages/",
        "/lib/python3",
        "/lib64/python3",
    ];
    // A prefix that packages are installed in has their libraries beside their headers.
    let is_installed = |(prefix, _)| {
        [
            "lib/pkgconfig",
            "lib/cmake",
            "lib64/cmake",
            "share/pkgconfig",
        ]
        .iter()
        .any(|it| Path::new(prefix).join(it).is_dir())
    };
    STARTS.iter().any(|it| file.starts_with(it))
        || PARTS.iter().any(|it| file.contains(it))
        || file.split_once("/include/").is_some_and(is_installed)
}
