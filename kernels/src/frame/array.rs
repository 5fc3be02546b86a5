//! Arrays in pages of their own.

use std::ops::{Deref, DerefMut};
use std::ptr::null_mut;

use super::Error;

const HUGE_PAGE: usize = 2 << 20;

/// A type that fresh pages can hold.
///
/// # Safety
/// All zeros must be a valid value.
pub unsafe trait Plain: Copy + Send + Sync {}

macro_rules! plain {
    ($($number:ty),*) => {$(
        // SAFETY: every bit pattern is a number.
        unsafe impl Plain for $number {}
    )*};
}
plain!(f64, f32, u8, u16, u32, u64, usize, i16, i32, i64);

/// Starts on a boundary of 2 MiB.
pub struct Array<T: Plain> {
    start: Shared<T>,
    len: usize,
    mapping: Shared<libc::c_void>,
    mapped_bytes: usize,
}

impl<T: Plain> Array<T> {
    /// No page is touched. Without `huge_pages` they are small, whatever the system's default.
    pub fn zeroed(len: usize, huge_pages: bool) -> Result<Self, Error> {
        let bytes = len.saturating_mul(size_of::<T>());
        // Room to align the start, and for the end to be a whole huge page.
        let mapped_bytes = bytes.saturating_add(2 * HUGE_PAGE);
        let protection = libc::PROT_READ | libc::PROT_WRITE;
        let flags = libc::MAP_PRIVATE | libc::MAP_ANONYMOUS;
        // SAFETY: the kernel picks the address.
        let mapping = unsafe { libc::mmap(null_mut(), mapped_bytes, protection, flags, -1, 0) };
        if mapping == libc::MAP_FAILED {
            let source = std::io::Error::last_os_error();
            let action = format!("allocate {bytes} bytes");
            return Err(Error::Os { action, source });
        }
        let advice = match huge_pages {
            true => libc::MADV_HUGEPAGE,
            false => libc::MADV_NOHUGEPAGE,
        };
        // SAFETY: the range is ours, and this advice changes no contents. It may be refused.
        unsafe { libc::madvise(mapping, mapped_bytes, advice) };
        let start = mapping.map_addr(|address| address.next_multiple_of(HUGE_PAGE));
        Ok(Self {
            start: Shared(start.cast()),
            len,
            mapping: Shared(mapping),
            mapped_bytes,
        })
    }

    /// Gives up the first elements, which moves the start off the boundary.
    pub fn skip(mut self, count: usize) -> Self {
        let rest = &mut self[count..];
        (self.len, self.start) = (rest.len(), Shared::new(rest));
        self
    }
}

impl<T: Plain> Deref for Array<T> {
    type Target = [T];

    fn deref(&self) -> &[T] {
        // SAFETY: the mapping holds `len` aligned elements, which began as valid zeros.
        unsafe { std::slice::from_raw_parts(self.start.0, self.len) }
    }
}

impl<T: Plain> DerefMut for Array<T> {
    fn deref_mut(&mut self) -> &mut [T] {
        // SAFETY: as in `deref`, and `self` is borrowed exclusively.
        unsafe { std::slice::from_raw_parts_mut(self.start.0, self.len) }
    }
}

impl<T: Plain> Drop for Array<T> {
    fn drop(&mut self) {
        // SAFETY: the mapping is ours, and no borrow of it is left.
        unsafe { libc::munmap(self.mapping.0, self.mapped_bytes) };
    }
}

/// A pointer that threads may share, for writes that interleave too finely for slices.
pub struct Shared<T>(*mut T);

// SAFETY: it is only an address. Whoever dereferences it answers for races.
unsafe impl<T> Send for Shared<T> {}
// SAFETY: as for `Send`.
unsafe impl<T> Sync for Shared<T> {}

impl<T> Shared<T> {
    pub fn new(data: &mut [T]) -> Self {
        Self(data.as_mut_ptr())
    }

    pub fn get(&self) -> *mut T {
        self.0
    }
}
