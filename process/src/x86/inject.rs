//! Makes a stopped thread run system calls.
//!
//! If rprof dies at any moment, the thread must carry on. So each call runs in a stub that restores
//! the thread's signal mask and registers by itself, from a frame below the red zone.

use std::arch::global_asm;
use std::fs::File;
use std::io;
use std::os::unix::fs::FileExt;

use libc::user_regs_struct;

use crate::Mapping;
use crate::ptrace::Stopped;

const STUB_BYTES: usize = 48;
const RED_ZONE: u64 = 128;
const NAME: [u8; 8] = *b"rprof\0\0\0";

pub struct Injector<'a> {
    thread: &'a Stopped,
    regs: user_regs_struct,
    signal_mask: u64,
    stub: u64,
    frame: u64,
}

impl<'a> Injector<'a> {
    /// The thread will go on from `regs`, which must not be in the middle of a system call.
    pub fn new(
        thread: &'a Stopped,
        regs: user_regs_struct,
        memory: &File,
        maps: &[Mapping],
    ) -> io::Result<Self> {
        let stub = place_stub(memory, maps)?;
        let signal_mask = thread.signal_mask()?;
        let r = &regs;
        let name = u64::from_le_bytes(NAME);
        let words = [
            signal_mask,
            name,
            r.rax,
            r.rdi,
            r.rsi,
            r.rdx,
            r.r10,
            r.r8,
            r.r9,
            r.rcx,
            r.r11,
            r.rip,
        ];
        let frame = regs.rsp.wrapping_sub(RED_ZONE + size_of_val(&words) as u64);
        memory.write_all_at(&words.map(u64::to_le_bytes).concat(), frame)?;
        Ok(Self {
            thread,
            regs,
            signal_mask,
            stub,
            frame,
        })
    }

    /// The address of the string "rprof" in the target.
    pub fn name(&self) -> u64 {
        self.frame + 8
    }

    pub fn syscall(&self, number: i64, [rdi, rsi, rdx, r10, r8, r9]: [u64; 6]) -> io::Result<u64> {
        let (rax, rip, rsp) = (number as u64, self.stub, self.frame);
        self.thread.set_regs(&user_regs_struct {
            rax,
            rdi,
            rsi,
            rdx,
            r10,
            r8,
            r9,
            rip,
            rsp,
            orig_rax: u64::MAX,
            ..self.regs
        })?;
        self.thread.set_signal_mask(u64::MAX)?;
        self.thread.run_to_syscall_stop()?;
        self.thread.run_to_syscall_stop()?;
        match self.thread.regs()?.rax as i64 {
            error @ -4095..0 => Err(io::Error::from_raw_os_error(-error as i32)),
            result => Ok(result as u64),
        }
    }
}

impl Drop for Injector<'_> {
    fn drop(&mut self) {
        // These fail only if the thread has died.
        let _ = self.thread.set_signal_mask(self.signal_mask);
        let _ = self.thread.set_regs(&self.regs);
    }
}

global_asm!(
    ".pushsection .rodata",
    ".globl rprof_stub",
    ".hidden rprof_stub",
    "rprof_stub:",
    "syscall",
    "mov eax, {sigprocmask}",
    "mov edi, {set_mask}",
    "mov rsi, rsp",
    "mov edx, 0",
    "mov r10d, 8",
    "syscall",
    "pop rax; pop rax; pop rax; pop rdi; pop rsi; pop rdx",
    "pop r10; pop r8; pop r9; pop rcx; pop r11",
    "ret {red_zone}",
    ".org rprof_stub + {bytes}",
    ".popsection",
    sigprocmask = const libc::SYS_rt_sigprocmask,
    set_mask = const libc::SIG_SETMASK,
    red_zone = const RED_ZONE,
    bytes = const STUB_BYTES,
);

// SAFETY: the assembly above defines it, with this size.
unsafe extern "C" {
    #[link_name = "rprof_stub"]
    safe static STUB: [u8; STUB_BYTES];
}

/// Writes the stub over the padding at the end of an executable mapping, the vDSO's by choice.
fn place_stub(memory: &File, maps: &[Mapping]) -> io::Result<u64> {
    let mut candidates: Vec<_> = maps
        .iter()
        .filter(|mapping| mapping.executable && !mapping.volatile)
        .collect();
    candidates.sort_by_key(|mapping| mapping.module.path.as_os_str() != "[vdso]");
    for mapping in candidates {
        let address = mapping.range.end - STUB_BYTES as u64;
        let mut found = [0; STUB_BYTES];
        if memory.read_exact_at(&mut found, address).is_ok()
            && (found == STUB
                || found.iter().all(|&byte| byte == 0)
                    && memory.write_all_at(&STUB, address).is_ok())
        {
            return Ok(address);
        }
    }
    Err(io::Error::other(
        "its memory has no room that a debugger may write to",
    ))
}
