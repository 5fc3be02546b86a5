//! Takes rprof's mappings out of a process.
//!
//! All that this needs is read from the process itself. So it clears up after an rprof that was
//! killed just as it does after this one.

use std::fs::{self, File};
use std::io;
use std::mem::offset_of;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::FileExt;
use std::path::Path;
use std::time::{Duration, Instant};

use libc::user_regs_struct;
use rprof_process::ptrace::Stopped;
use rprof_process::x86::{SYSCALL_BYTES, USER_CODE_SEGMENT_64};
use rprof_process::{Halted, Mapping, PATIENCE};

use crate::fault_stubs;
use crate::layout::{Control, CounterArray, ORDER_LEAVE, Thread};

/// How far above the stack pointer a signal frame is looked for.
const HANDLER_STACK_BYTES: u64 = 256 << 10;

pub(crate) fn is_ours(path: &Path) -> bool {
    let name = path.as_os_str().as_bytes();
    [
        fault_stubs::CACHE_PATH.as_bytes(),
        b"/memfd:rprof-markers (deleted)",
    ]
    .contains(&name)
}

/// Lets the threads run until none depends on rprof's mappings, then removes those and any
/// descriptor of rprof's. Nothing in the process may lead into them any more.
pub fn uninstall(halted: &mut Halted) -> io::Result<()> {
    let deadline = Instant::now() + PATIENCE;
    let mut pause = Duration::from_micros(200);
    while !move_threads_out(halted)? {
        if halted.is_suspended() {
            return Err(io::Error::other("it is suspended inside rprof's code"));
        } else if Instant::now() > deadline {
            return Err(io::Error::other("a thread would not leave rprof's code"));
        }
        halted.run_for(pause)?;
        pause = (2 * pause).min(Duration::from_millis(20));
    }

    let mappings = halted.mappings()?.into_iter();
    let ours = mappings.filter(|mapping| is_ours(&mapping.module.path));
    let unmappings = ours.map(|it| {
        (
            libc::SYS_munmap,
            it.range.start,
            it.range.end - it.range.start,
        )
    });
    let closings = our_descriptors(halted)?.map(|it| (libc::SYS_close, it, 0));
    let calls: Vec<_> = unmappings.chain(closings).collect();
    if calls.is_empty() {
        return Ok(());
    }
    halted.inject(|injector| {
        fault_stubs::remove(injector, &halted.memory()?, &halted.mappings()?)?;
        calls.iter().try_for_each(|&(number, first, second)| {
            injector
                .syscall(number, [first, second, 0, 0, 0, 0])
                .map(drop)
        })
    })
}

/// One is left if rprof is killed while it sets a process up.
fn our_descriptors(halted: &Halted) -> io::Result<impl Iterator<Item = u64> + use<>> {
    let entries = fs::read_dir(halted.proc_path("fd")?)?.flatten();
    Ok(entries
        .filter(|entry| fs::read_link(entry.path()).is_ok_and(|path| is_ours(&path)))
        .filter_map(|entry| entry.file_name().to_str()?.parse().ok()))
}

/// Returns whether all are out.
fn move_threads_out(halted: &Halted) -> io::Result<bool> {
    let space = AddressSpace {
        memory: halted.memory()?,
        mappings: halted.mappings()?,
    };
    let mut all_out = true;
    if space.mappings.iter().any(|it| is_ours(&it.module.path)) {
        for tid in halted.threads() {
            all_out &= space.move_thread_out(&Stopped(tid))?;
        }
    }
    Ok(all_out)
}

struct AddressSpace {
    memory: File,
    mappings: Vec<Mapping>,
}

impl AddressSpace {
    fn mapping_at(&self, address: u64) -> Option<&Mapping> {
        let index = self.mappings.partition_point(|it| it.range.end <= address);
        self.mappings
            .get(index)
            .filter(|it| it.range.contains(&address))
    }

    fn is_ours(&self, address: u64) -> bool {
        self.mapping_at(address)
            .is_some_and(|it| is_ours(&it.module.path))
    }

    fn field(&self, structure: u64, offset: usize) -> io::Result<u64> {
        let mut word = [0; 8];
        self.memory
            .read_exact_at(&mut word, structure.wrapping_add(offset as u64))?;
        Ok(u64::from_ne_bytes(word))
    }

    fn set_field(&self, structure: u64, offset: usize, word: u64) -> io::Result<()> {
        let address = structure.wrapping_add(offset as u64);
        match self.is_ours(address) {
            true => self.memory.write_all_at(&word.to_ne_bytes(), address),
            false => Err(io::Error::other("it has overwritten rprof's data")),
        }
    }

    /// Returns whether the thread is out.
    fn move_thread_out(&self, thread: &Stopped) -> io::Result<bool> {
        let mut regs = thread.regs()?;
        let has_array = self.is_ours(regs.gs_base);
        if has_array {
            self.order_to_leave(&mut regs)?;
        }
        let is_out = !self.is_ours(regs.rip) && !self.handles_signal_taken_inside(regs.rsp);
        if is_out && has_array {
            regs.gs_base = 0;
        }
        thread.set_regs(&regs)?;
        Ok(is_out)
    }

    /// A running thread obeys at its next poll. One that sleeps in a system call is moved to the
    /// program's own `syscall` instruction, where the kernel restarts it.
    fn order_to_leave(&self, regs: &mut user_regs_struct) -> io::Result<()> {
        let array = regs.gs_base;
        let thread = self.field(array, offset_of!(CounterArray, thread))?;
        let control = self.field(thread, offset_of!(Thread, control))?;
        self.set_field(control, offset_of!(Control, order), ORDER_LEAVE)?;
        let poll_table = self.field(control, offset_of!(Control, poll_table))?;
        self.set_field(array, offset_of!(CounterArray, table), poll_table)?;

        let next = self.field(array, offset_of!(CounterArray, target))?;
        let routine = self.field(control, offset_of!(Control, plain_syscall))?;
        if self.is_copy_of(routine, regs.rip.wrapping_sub(SYSCALL_BYTES)) {
            (regs.rip, regs.rcx) = (next, next);
        } else if self.is_copy_of(routine, regs.rip) {
            regs.rip = next.wrapping_sub(SYSCALL_BYTES);
        }
        Ok(())
    }

    /// Each part of the code cache has its own routines, and the control block names only one set.
    fn is_copy_of(&self, routine: u64, address: u64) -> bool {
        let code = |at| [0, 8].map(|offset| self.field(at, offset).ok());
        self.is_ours(address) && code(address) == code(routine)
    }

    /// Whether the stack holds a signal frame that would return into rprof's code. Such a frame has
    /// the stack pointer, the program counter, the flags and the code segment in a row.
    fn handles_signal_taken_inside(&self, stack_pointer: u64) -> bool {
        let start = stack_pointer & !7;
        let end = self.mapping_at(start).map_or(start, |it| it.range.end);
        let mut stack = vec![0; (end - start).min(HANDLER_STACK_BYTES) as usize];
        let len = self.memory.read_at(&mut stack, start).unwrap_or(0);
        let (words, _) = stack[..len].as_chunks();
        words.windows(4).any(|frame| {
            let (rip, segments) = (u64::from_ne_bytes(frame[1]), u64::from_ne_bytes(frame[3]));
            let is_code = || self.mapping_at(rip).is_some_and(|it| it.executable);
            segments as u32 == USER_CODE_SEGMENT_64 as u32 && self.is_ours(rip) && is_code()
        })
    }
}
