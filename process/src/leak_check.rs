//! Lets go of a process that is about to trace itself, since a thread can have only one tracer.
//!
//! LeakSanitizer does that to stop the other threads. It begins with a `clone` that has
//! `CLONE_UNTRACED`, as do crash handlers that work in the same way.

use std::fs::File;
use std::io;
use std::ops::Range;
use std::os::unix::fs::FileExt;

use nix::unistd::Pid;
use object::read::elf::ElfFile64;
use object::{NativeEndian, Object, ObjectSegment, ObjectSymbol, ReadCache};

use crate::ptrace::{self, Stopped};
use crate::{Halted, Mapping, proc};

/// Why a process that was let go before its `exit` has work that nobody counted.
pub const TRACES_ITSELF: &str =
    "a process traced itself before its exit, as a call to LeakSanitizer does";
/// Far more than the frames between `exit` and the leak check take.
const STACK_BYTES: usize = 64 << 10;

pub struct Released {
    pub threads: Vec<Pid>,
    /// It was in `exit`, so none of its own work is left.
    pub was_exiting: bool,
}

impl Stopped {
    /// For a stop at a system call.
    pub fn is_cloning_untraced(&self) -> bool {
        self.regs().is_ok_and(|regs| {
            #[cfg(target_arch = "x86_64")]
            let (number, flags) = (regs.orig_rax, regs.rdi);
            #[cfg(target_arch = "aarch64")]
            let (number, flags) = (regs.regs[8], regs.regs[0]);
            number == libc::SYS_clone as u64 && flags & libc::CLONE_UNTRACED as u64 != 0
        })
    }

    /// Lets go of the process of a thread that [`Self::is_cloning_untraced`].
    pub fn release(self) -> io::Result<Released> {
        let (tid, stack) = (self.0, self.stack_pointer()?);
        // The new task waits for a word from this thread, which stops again as the call returns.
        ptrace::interrupt(tid);
        self.resume(0);
        release(tid, stack)
    }
}

/// Lets go of the process of a thread that is not stopped, and whose frames begin at `stack`.
pub fn release(tid: Pid, stack: u64) -> io::Result<Released> {
    let process = proc::status(tid).ok_or(io::ErrorKind::NotFound)?.tgid;
    let mut halted = Halted::new(Pid::from_raw(process))?;
    let released = Released {
        threads: halted.threads().chain([halted.pid()]).collect(),
        was_exiting: is_in_exit(&halted, stack).unwrap_or(false),
    };
    halted.detach();
    Ok(released)
}

fn is_in_exit(halted: &Halted, stack: u64) -> io::Result<bool> {
    let mut bytes = vec![0; STACK_BYTES];
    let len = halted.memory()?.read_at(&mut bytes, stack & !7)?;
    let words = bytes[..len].as_chunks().0.iter();
    // A call is the last instruction of `exit`, so its return address may be just past the end.
    let calls = words.map(|word| u64::from_ne_bytes(*word).wrapping_sub(1));
    let mappings = halted.mappings()?;
    let mut exits = mappings.iter().filter_map(exit_in_c_library);
    Ok(exits.any(|exit| calls.clone().any(|call| exit.contains(&call))))
}

fn exit_in_c_library(mapping: &Mapping) -> Option<Range<u64>> {
    let name = mapping.module.path.file_name()?.to_str()?;
    let is_libc = ["libc.", "libc-", "ld-musl"]
        .iter()
        .any(|it| name.starts_with(it));
    (is_libc && mapping.executable).then_some(())?;
    let data = ReadCache::new(File::open(&mapping.module.path).ok()?);
    let file = ElfFile64::<NativeEndian, _>::parse(&data).ok()?;
    let exit = file.dynamic_symbols().find(|it| it.name() == Ok("exit"))?;
    let offset = file.segments().find_map(|segment| {
        let within = exit.address().checked_sub(segment.address())?;
        (within < segment.size()).then(|| segment.file_range().0.wrapping_add(within))
    })?;
    let start = mapping.module.file_start.wrapping_add(offset);
    Some(start..start.wrapping_add(exit.size()))
}
