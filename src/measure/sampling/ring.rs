//! The buffer that the kernel writes a perf event's records to.

use std::io;
use std::os::fd::RawFd;
use std::sync::atomic::{AtomicU64, Ordering};

pub const PAGE_BYTES: usize = 4096;
// In `perf_event_mmap_page`.
const HEAD_OFFSET: usize = 1024;
const TAIL_OFFSET: usize = 1032;

pub struct Ring {
    start: *mut u8,
    data_bytes: usize,
}

impl Ring {
    /// `most_pages` must be a power of two. It takes fewer if no more may be locked, and fails with
    /// [`io::ErrorKind::OutOfMemory`] if none may.
    pub fn map(event: RawFd, most_pages: usize) -> io::Result<Self> {
        match Self::map_exactly(event, most_pages) {
            Err(error) if error.raw_os_error() == Some(libc::EPERM) => match most_pages {
                ..=1 => Err(io::ErrorKind::OutOfMemory.into()),
                _ => Self::map(event, most_pages / 2),
            },
            other => other,
        }
    }

    fn map_exactly(event: RawFd, pages: usize) -> io::Result<Self> {
        let (len, protection) = ((pages + 1) * PAGE_BYTES, libc::PROT_READ | libc::PROT_WRITE);
        // SAFETY: the kernel picks the address, so no other mapping is touched.
        let start = unsafe {
            libc::mmap(
                std::ptr::null_mut(),
                len,
                protection,
                libc::MAP_SHARED,
                event,
                0,
            )
        };
        if start == libc::MAP_FAILED {
            return Err(io::Error::last_os_error());
        }
        Ok(Self {
            start: start.cast(),
            data_bytes: pages * PAGE_BYTES,
        })
    }

    fn word(&self, offset: usize) -> &AtomicU64 {
        assert!(offset.is_multiple_of(8) && offset < PAGE_BYTES + self.data_bytes);
        // SAFETY: aligned, inside the mapping, and only ever accessed as an atomic.
        unsafe { AtomicU64::from_ptr(self.start.add(offset).cast()) }
    }

    /// Whether these words from [`Self::drain`] left no room for another sample.
    pub fn is_filled_by(&self, words: &[u64]) -> bool {
        const SAMPLE_BYTES: usize = 32;
        size_of_val(words) + SAMPLE_BYTES >= self.data_bytes
    }

    /// Takes out the whole records that are there.
    pub fn drain(&mut self) -> Vec<u64> {
        let head = self.word(HEAD_OFFSET).load(Ordering::Acquire);
        let tail = self.word(TAIL_OFFSET).load(Ordering::Relaxed);
        let word = |at: u64| {
            self.word(PAGE_BYTES + at as usize % self.data_bytes)
                .load(Ordering::Relaxed)
        };
        let words = (tail..head).step_by(8).map(word).collect();
        self.word(TAIL_OFFSET).store(head, Ordering::Release);
        words
    }
}

/// Has `event` write to the ring of `owner`, which must be on the same CPU.
pub fn redirect(event: RawFd, owner: RawFd) -> io::Result<()> {
    // SAFETY: takes integers alone.
    match unsafe { perf_event_open_sys::ioctls::SET_OUTPUT(event, owner as _) } {
        0 => Ok(()),
        _ => Err(io::Error::last_os_error()),
    }
}

impl Drop for Ring {
    fn drop(&mut self) {
        // SAFETY: our own mapping, and every borrow of it has ended.
        unsafe { libc::munmap(self.start.cast(), PAGE_BYTES + self.data_bytes) };
    }
}

/// If it fails, the event keeps its period, which each of its samples gives.
pub fn set_period(event: RawFd, period: std::time::Duration) {
    let mut nanoseconds = period.as_nanos() as u64;
    // SAFETY: the kernel reads one word at the address, which outlives the call.
    unsafe { perf_event_open_sys::ioctls::PERIOD(event, &raw mut nanoseconds as u64) };
}
