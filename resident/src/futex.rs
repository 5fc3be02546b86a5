//! Waiting and waking across processes.

use std::ptr;
use std::time::Duration;

use crate::U32;

/// Sleeps while `word` holds `expected`. It may return early.
pub fn wait(word: &U32, expected: u32, limit: Duration) {
    let limit = libc::timespec {
        tv_sec: limit.as_secs() as _,
        tv_nsec: limit.subsec_nanos() as _,
    };
    // SAFETY: both pointers outlive the call.
    unsafe {
        libc::syscall(
            libc::SYS_futex,
            word.0.as_ptr(),
            libc::FUTEX_WAIT,
            expected,
            &limit,
        )
    };
}

pub fn wake(word: &U32) {
    // SAFETY: the pointer outlives the call.
    unsafe { libc::syscall(libc::SYS_futex, word.0.as_ptr(), libc::FUTEX_WAKE, i32::MAX) };
}

/// `struct robust_list_head`, followed by its one entry.
#[repr(C)]
struct RobustList {
    first: *const (),
    word_offset: isize,
    pending: *const (),
    entry_next: *const (),
}

/// Runs `work` with `word` holding this thread's id. The id is gone afterwards, even if rprof is
/// killed: the kernel then clears it as a robust futex.
///
/// This replaces the C library's robust list, so it needs a thread of its own.
pub fn while_alive(word: &U32, work: impl FnOnce()) {
    struct Registered<'a>(&'a U32);
    impl Drop for Registered<'_> {
        fn drop(&mut self) {
            self.0.set(0);
            set_robust_list(ptr::null());
        }
    }

    let null = ptr::null();
    let mut list = RobustList {
        first: null,
        word_offset: 0,
        pending: null,
        entry_next: null,
    };
    list.first = (&raw const list.entry_next).cast();
    list.entry_next = (&raw const list).cast();
    list.word_offset = (word.0.as_ptr() as isize).wrapping_sub(list.first as isize);
    set_robust_list(&raw const list);
    let _registered = Registered(word);
    // SAFETY: takes no arguments.
    word.set(unsafe { libc::syscall(libc::SYS_gettid) } as u32);
    work();
}

fn set_robust_list(list: *const RobustList) {
    // SAFETY: `while_alive` withdraws its list before the list goes out of scope.
    unsafe { libc::syscall(libc::SYS_set_robust_list, list, 3 * size_of::<usize>()) };
}
