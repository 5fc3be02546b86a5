//! Says which `ulimit` stopped rprof, where the system would end it without a word.

use std::alloc::{GlobalAlloc, Layout};
use std::io;

use mimalloc::MiMalloc;
use nix::sys::resource::{RLIM_INFINITY, Resource, getrlimit};

use crate::failure::Failure;

/// With less, the first process that is translated takes all the room.
const LEAST_ADDRESS_SPACE: u64 = 200_000 << 10;

fn address_space() -> Option<u64> {
    let (soft, _) = getrlimit(Resource::RLIMIT_AS).ok()?;
    (soft != RLIM_INFINITY).then_some(soft)
}

pub fn check_room_to_measure() -> anyhow::Result<()> {
    match address_space() {
        Some(bytes @ ..LEAST_ADDRESS_SPACE) => anyhow::bail!(
            "ulimit -v is {}, and rprof needs at least {} to measure a program. Raise it.",
            bytes >> 10,
            LEAST_ADDRESS_SPACE >> 10
        ),
        _ => Ok(()),
    }
}

/// What to add to the message of an error.
pub fn remedy(message: &str) -> &'static str {
    let names = |errno| message.contains(&io::Error::from_raw_os_error(errno).to_string());
    if names(libc::EFBIG) {
        ". Raise ulimit -f."
    } else if address_space().is_some() && (names(libc::ENOMEM) || names(libc::EAGAIN)) {
        ". Raise ulimit -v."
    } else {
        ""
    }
}

/// mimalloc, since translating makes many small allocations while the program waits. Rust would
/// abort when it fails.
pub struct Allocator;

fn or_exit(memory: *mut u8) -> *mut u8 {
    if memory.is_null() && address_space().is_some() {
        let _ = nix::unistd::write(io::stderr(), b"rprof: out of memory. Raise ulimit -v.\n");
        // SAFETY: takes an integer alone.
        unsafe { libc::_exit(Failure::OWN.into()) }
    }
    memory
}

// SAFETY: each call goes to mimalloc as it came, and its result comes back unchanged.
unsafe impl GlobalAlloc for Allocator {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        // SAFETY: the caller's duties are the same.
        or_exit(unsafe { MiMalloc.alloc(layout) })
    }

    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        // SAFETY: the caller's duties are the same.
        or_exit(unsafe { MiMalloc.alloc_zeroed(layout) })
    }

    unsafe fn realloc(&self, memory: *mut u8, layout: Layout, size: usize) -> *mut u8 {
        // SAFETY: the caller's duties are the same.
        or_exit(unsafe { MiMalloc.realloc(memory, layout, size) })
    }

    unsafe fn dealloc(&self, memory: *mut u8, layout: Layout) {
        // SAFETY: the caller's duties are the same.
        unsafe { MiMalloc.dealloc(memory, layout) }
    }
}
