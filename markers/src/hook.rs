//! Finds rprof's runtime, just as `rprof.h` does.

use std::ffi::{c_int, c_ulong, c_void};
use std::fs::OpenOptions;
use std::io::Read;
use std::mem::transmute;
use std::os::fd::AsRawFd;
use std::ptr::null_mut;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicPtr, Ordering, compiler_fence};

#[derive(Clone, Copy)]
enum Operation {
    Begin = 1,
    End = 2,
}

type Hook = extern "C" fn(operation: c_int, name: *const u8, length: usize);
type Connect = extern "C" fn(descriptor: c_int, version: c_int) -> Option<Hook>;

const VERSION: c_int = 1;
const EXIT: c_int = 3;
const JOIN: c_int = 4;
const CODE_BYTES: usize = 65536;
const CONNECT_OFFSET: usize = 16;
const AT_SECURE: c_ulong = 23;
const PROT_READ_EXEC: c_int = 5;
const MAP_SHARED: c_int = 1;

// Declared here so that marking a program adds no dependency to it.
unsafe extern "C" {
    safe fn getauxval(kind: c_ulong) -> c_ulong;
    safe fn atexit(handler: extern "C" fn()) -> c_int;
    fn mmap(
        address: *mut c_void,
        len: usize,
        protection: c_int,
        flags: c_int,
        descriptor: c_int,
        offset: i64,
    ) -> *mut c_void;
    fn munmap(address: *mut c_void, len: usize) -> c_int;
}

/// A [`Hook`], or null.
static HOOK: AtomicPtr<()> = AtomicPtr::new(first_use as *mut ());

// A note gives the distance to the hook, so that rprof can set it in a running program.
#[cfg(any(target_arch = "x86_64", target_arch = "aarch64"))]
std::arch::global_asm!(
    ".pushsection .note.rprof, \"a\", %note",
    ".balign 4",
    ".long 6, 4, 1",
    ".asciz \"rprof\"",
    ".balign 4",
    ".long {hook} - .",
    ".popsection",
    hook = sym HOOK,
);

#[inline]
pub fn begin(name: &str) {
    mark(Operation::Begin, name);
}

#[inline]
pub fn end(name: &str) {
    mark(Operation::End, name);
}

#[inline]
fn mark(operation: Operation, name: &str) {
    call(operation as c_int, name.as_ptr(), name.len());
    // Keeps the region's memory accesses on their own side of the marker.
    compiler_fence(Ordering::SeqCst);
}

#[inline]
fn call(operation: c_int, name: *const u8, length: usize) {
    // SAFETY: `HOOK` holds a `Hook` or null.
    if let Some(hook) = unsafe { transmute::<*mut (), Option<Hook>>(HOOK.load(Ordering::Acquire)) }
    {
        hook(operation, name, length);
    }
}

/// Looks for rprof as the code is loaded, since by the first marker there may be no descriptor left.
#[used]
#[unsafe(link_section = ".init_array")]
static AT_LOAD: extern "C" fn() = {
    extern "C" fn at_load() {
        find();
    }
    at_load
};

fn find() -> Option<Hook> {
    static FOUND: OnceLock<Option<Hook>> = OnceLock::new();
    *FOUND.get_or_init(connect)
}

extern "C" fn first_use(operation: c_int, name: *const u8, length: usize) {
    let hook = find();
    HOOK.store(
        hook.map_or(null_mut(), |hook| hook as *mut ()),
        Ordering::Release,
    );
    if hook.is_some() {
        call(JOIN, null_mut(), 0);
        atexit(on_exit);
    }
    call(operation, name, length);
}

/// Tells rprof that the program ran its exit handlers, and so was not cut short.
extern "C" fn on_exit() {
    call(EXIT, null_mut(), 0);
}

fn connect() -> Option<Hook> {
    let path = std::env::var_os("RPROF_RUNTIME").filter(|_| getauxval(AT_SECURE) == 0)?;
    let mut file = OpenOptions::new().read(true).write(true).open(path).ok()?;
    let mut signature = [0; 8];
    file.read_exact(&mut signature)
        .ok()
        .filter(|()| signature == *b"rprof rt")?;
    // SAFETY: the kernel picks the address. A file with that signature has a `Connect` at that
    // offset, and the hook that it returns lives in a mapping of its own.
    unsafe {
        let code = mmap(
            null_mut(),
            CODE_BYTES,
            PROT_READ_EXEC,
            MAP_SHARED,
            file.as_raw_fd(),
            0,
        );
        if code as isize == -1 {
            return None;
        }
        let hook = transmute::<*mut c_void, Connect>(code.byte_add(CONNECT_OFFSET))(
            file.as_raw_fd(),
            VERSION,
        );
        munmap(code, CODE_BYTES);
        hook
    }
}
