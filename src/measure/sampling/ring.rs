//! The buffer that the kernel writes a perf event's records to.
//!
//! `perf-event` has none. That of `perf-event2` takes the event over, so a mapping that is refused
//! could not be tried again smaller.

use std::io;
use std::mem::offset_of;
use std::os::fd::RawFd;
use std::sync::atomic::{AtomicU64, Ordering};

use memmap2::{MmapOptions, MmapRaw};
use perf_event_open_sys::bindings::perf_event_mmap_page;

pub const PAGE_BYTES: usize = 4096;
const HEAD_OFFSET: usize = offset_of!(perf_event_mmap_page, data_head);
const TAIL_OFFSET: usize = offset_of!(perf_event_mmap_page, data_tail);

pub struct Ring {
    map: MmapRaw,
    data_bytes: usize,
}

impl Ring {
    /// One ring for `events`, which must be on the same CPU or thread. `most_pages` must be a power
    /// of two. It takes fewer if no more may be locked, and fails with
    /// [`io::ErrorKind::OutOfMemory`] if none may.
    pub fn map(events: &[RawFd], most_pages: usize) -> io::Result<Self> {
        let (&first, others) = events.split_first().ok_or(io::ErrorKind::InvalidInput)?;
        let data_bytes = most_pages * PAGE_BYTES;
        let map = match MmapOptions::new()
            .len(PAGE_BYTES + data_bytes)
            .map_raw(first)
        {
            Err(error) if error.raw_os_error() == Some(libc::EPERM) => match most_pages {
                ..=1 => return Err(io::ErrorKind::OutOfMemory.into()),
                _ => return Self::map(events, most_pages / 2),
            },
            other => other?,
        };
        // SAFETY: takes integers alone.
        let redirect = |&event| unsafe { perf_event_open_sys::ioctls::SET_OUTPUT(event, first) };
        match others.iter().all(|event| redirect(event) == 0) {
            true => Ok(Self { map, data_bytes }),
            false => Err(io::Error::last_os_error()),
        }
    }

    fn word(&self, offset: usize) -> &AtomicU64 {
        assert!(offset.is_multiple_of(8) && offset < PAGE_BYTES + self.data_bytes);
        // SAFETY: aligned, inside the mapping, and only ever accessed as an atomic.
        unsafe { AtomicU64::from_ptr(self.map.as_mut_ptr().add(offset).cast()) }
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

/// If it fails, the event keeps its period, which each of its samples gives.
pub fn set_period(event: RawFd, period: std::time::Duration) {
    let mut nanoseconds = period.as_nanos() as u64;
    // SAFETY: the kernel reads one word at the address, which outlives the call.
    unsafe { perf_event_open_sys::ioctls::PERIOD(event, &raw mut nanoseconds as u64) };
}
