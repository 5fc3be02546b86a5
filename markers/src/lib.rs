//! Marks regions of a program for the rprof roofline profiler.
//!
//! ```
//! let _region = rprof_markers::region("solve");
//! // Work here, until the end of the scope, is the region's.
//! ```
//!
//! Regions may nest, overlap, recurse and repeat. One that is opened on the main thread covers all
//! the threads of its process; any other covers the thread that opened it. Without rprof, a marker
//! tests one pointer.

#[cfg(all(target_os = "linux", target_pointer_width = "64"))]
mod hook;

#[cfg(not(all(target_os = "linux", target_pointer_width = "64")))]
mod hook {
    pub fn begin(_: &str) {}
    pub fn end(_: &str) {}
}

use std::marker::PhantomData;

// These two are for rprof itself, and no part of the API.

#[cfg(feature = "files")]
#[doc(hidden)]
pub const HEADER: &str = include_str!("../include/rprof.h");

/// What `rprof markers` writes, by path. It includes a copy of this crate.
#[cfg(feature = "files")]
#[doc(hidden)]
#[rustfmt::skip]
pub const FILES: &[(&str, &str)] = &[
    ("rprof.h", HEADER),
    ("rprof.f90", include_str!("../fortran/rprof.f90")),
    ("rprof.pc", include_str!("../rprof.pc")),
    ("rprof-config.cmake", include_str!("../cmake/rprof-config.cmake")),
    ("rprof-config-version.cmake", include_str!("../cmake/rprof-config-version.cmake")),
    ("python/pyproject.toml", include_str!("../python/pyproject.toml")),
    ("python/build_backend.py", include_str!("../python/build_backend.py")),
    ("python/rprof/__init__.py", include_str!("../python/rprof/__init__.py")),
    ("python/rprof/_hook.py", include_str!("../python/rprof/_hook.py")),
    ("python/rprof/_wrap.py", include_str!("../python/rprof/_wrap.py")),
    ("python/rprof/py.typed", include_str!("../python/rprof/py.typed")),
    ("rprof-markers/Cargo.toml", include_str!("../standalone.toml")),
    ("rprof-markers/src/lib.rs", include_str!("lib.rs")),
    ("rprof-markers/src/hook.rs", include_str!("hook.rs")),
];

/// Opens a region, which ends when the result is dropped.
#[inline]
pub fn region(name: &str) -> Region<'_> {
    begin(name);
    Region {
        name,
        on_one_thread: PhantomData,
    }
}

/// Opens a region, which this thread must [`end`].
#[inline]
pub fn begin(name: &str) {
    hook::begin(name);
}

/// Ends a region that [`begin`] opened.
#[inline]
pub fn end(name: &str) {
    hook::end(name);
}

/// An open region, which stays on its thread. See [`region`].
#[derive(Debug)]
#[must_use = "the region ends at once unless this is kept in a variable"]
pub struct Region<'a> {
    name: &'a str,
    on_one_thread: PhantomData<*const ()>,
}

impl Drop for Region<'_> {
    #[inline]
    fn drop(&mut self) {
        end(self.name);
    }
}
