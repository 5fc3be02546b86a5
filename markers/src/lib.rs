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
    pub fn mark(_: super::Operation, _: &str) {}
}

use std::marker::PhantomData;

/// What `rprof markers` writes, by path: the header for C and C++, and a copy of this crate.
#[cfg(feature = "files")]
pub const FILES: [(&str, &str); 4] = [
    ("rprof.h", include_str!("../include/rprof.h")),
    (
        "rprof-markers/Cargo.toml",
        include_str!("../standalone.toml"),
    ),
    ("rprof-markers/src/lib.rs", include_str!("lib.rs")),
    ("rprof-markers/src/hook.rs", include_str!("hook.rs")),
];

#[derive(Clone, Copy)]
enum Operation {
    Begin = 1,
    End = 2,
}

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
    hook::mark(Operation::Begin, name);
}

#[inline]
pub fn end(name: &str) {
    hook::mark(Operation::End, name);
}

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
