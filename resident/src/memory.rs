//! A file mapped into rprof that a target maps too.

use std::fs::File;
use std::io;
use std::ops::Range;
use std::os::fd::AsRawFd;
use std::ptr;

use crate::Shared;

/// The target may write anything at any time, so contents are only reached through atomics or
/// copies. Offsets are rprof's own: one that is out of range is a bug, and panics.
pub struct SharedMemory {
    file: File,
    start: *mut u8,
    len: usize,
}

// SAFETY: the mapping belongs to no thread.
unsafe impl Send for SharedMemory {}
// SAFETY: only atomics are lent out.
unsafe impl Sync for SharedMemory {}

impl SharedMemory {
    /// Sizes a sealable memory file to `len` bytes, which cost nothing until touched, and maps it.
    pub fn new(file: File, len: usize) -> io::Result<Self> {
        file.set_len(len as u64)?;
        let fd = file.as_raw_fd();
        // A target that shrank the file would turn our reads into SIGBUS.
        // SAFETY: takes integers alone.
        if unsafe { libc::fcntl(fd, libc::F_ADD_SEALS, libc::F_SEAL_SHRINK) } != 0 {
            return Err(io::Error::last_os_error());
        }
        let protection = libc::PROT_READ | libc::PROT_WRITE;
        let flags = libc::MAP_SHARED | libc::MAP_NORESERVE;
        // SAFETY: the kernel picks the address, so no other mapping is touched.
        let start = unsafe { libc::mmap(ptr::null_mut(), len, protection, flags, fd, 0) };
        if start == libc::MAP_FAILED {
            return Err(io::Error::last_os_error());
        }
        // SAFETY: advice on the mapping just made. A core dump would fill in all its holes.
        unsafe { libc::madvise(start, len, libc::MADV_DONTDUMP) };
        Ok(Self {
            file,
            start: start.cast(),
            len,
        })
    }

    pub fn file(&self) -> &File {
        &self.file
    }

    pub fn at<T: Shared>(&self, offset: usize) -> &T {
        &self.slice(offset, 1)[0]
    }

    pub fn slice<T: Shared>(&self, offset: usize, count: usize) -> &[T] {
        let start = self.checked(offset, count * size_of::<T>()).cast::<T>();
        assert!(start.is_aligned());
        // SAFETY: in range and aligned, and a `Shared` type is valid whatever the bytes hold.
        unsafe { std::slice::from_raw_parts(start, count) }
    }

    /// Fills a range that nothing else uses yet.
    pub fn write(&self, offset: usize, bytes: &[u8]) {
        let to = self.checked(offset, bytes.len());
        // SAFETY: in range, and no `&[u8]` can point into the mapping.
        unsafe { ptr::copy_nonoverlapping(bytes.as_ptr(), to, bytes.len()) };
    }

    pub fn read(&self, offset: usize, len: usize) -> Vec<u8> {
        let from = self.checked(offset, len);
        // SAFETY: every byte is in range, and any value is a valid `u8`.
        (0..len)
            .map(|i| unsafe { from.add(i).read_volatile() })
            .collect()
    }

    /// The parts of `range` that have ever been touched. Reading the rest would allocate it.
    pub fn touched(&self, range: Range<usize>) -> impl Iterator<Item = Range<usize>> {
        let seek = |from: usize, whence| {
            // SAFETY: takes integers alone, and nothing else uses the file position.
            let found = unsafe { libc::lseek(self.file.as_raw_fd(), from as libc::off_t, whence) };
            usize::try_from(found).ok()
        };
        let mut from = range.start;
        std::iter::from_fn(move || {
            let start = seek(from, libc::SEEK_DATA).filter(|&start| start < range.end)?;
            from = seek(start, libc::SEEK_HOLE)?.min(range.end);
            Some(start..from)
        })
    }

    fn checked(&self, offset: usize, len: usize) -> *mut u8 {
        assert!(offset <= self.len && len <= self.len - offset);
        self.start.wrapping_add(offset)
    }
}

impl Drop for SharedMemory {
    fn drop(&mut self) {
        // SAFETY: our own mapping, and every borrow of it has ended.
        unsafe { libc::munmap(self.start.cast(), self.len) };
    }
}
