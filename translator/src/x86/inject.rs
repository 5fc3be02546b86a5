//! Makes a stopped thread run system calls.
//!
//! If rprof dies at any moment, the thread must carry on. So each call runs in a stub that restores
//! the thread's signal mask and registers by itself, from a frame below the red zone.

use std::fs::File;
use std::io;
use std::os::unix::fs::FileExt;
use std::time::Duration;

use iced_x86::Register::{R8, R9, R10, R11, RAX, RCX, RDI, RDX, RSI, RSP};
use iced_x86::{Code, Instruction};
use libc::user_regs_struct;

use super::emit::{Emitter, at};
use super::routines::SYSCALL_BYTES;
use crate::address::CacheAddr;
use crate::ptrace::Stopped;
use crate::space::maps::Mapping;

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
    pub(crate) fn new(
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

fn stub_code() -> Vec<u8> {
    let mut e = Emitter::new(CacheAddr(0));
    e.op(Code::Syscall);
    e.set(RAX, libc::SYS_rt_sigprocmask as u64);
    e.set(RDI, libc::SIG_SETMASK as u64);
    e.lea(RSI, at(RSP, 0));
    e.set(RDX, 0);
    e.set(R10, 8);
    e.op(Code::Syscall);
    for register in [RAX, RAX, RAX, RDI, RSI, RDX, R10, R8, R9, RCX, R11] {
        e.emit(Instruction::with1(Code::Pop_r64, register));
    }
    e.emit(Instruction::with1(Code::Retnq_imm16, RED_ZONE as u32));
    e.finish().map(|code| code.bytes).unwrap_or_default()
}

/// Writes the stub over the padding at the end of an executable mapping, the vDSO's by choice.
fn place_stub(memory: &File, maps: &[Mapping]) -> io::Result<u64> {
    let code = stub_code();
    let mut candidates: Vec<_> = maps
        .iter()
        .filter(|mapping| mapping.executable && !mapping.volatile)
        .collect();
    candidates.sort_by_key(|mapping| mapping.module.path.as_os_str() != "[vdso]");
    for mapping in candidates {
        let address = mapping.range.end - code.len() as u64;
        let mut found = vec![0; code.len()];
        if memory.read_exact_at(&mut found, address).is_ok()
            && (found == code
                || found.iter().all(|&byte| byte == 0)
                    && memory.write_all_at(&code, address).is_ok())
        {
            return Ok(address);
        }
    }
    Err(io::Error::other(
        "its memory has no room that a debugger may write to",
    ))
}

const ERESTARTSYS: i64 = -512;
const ERESTARTNOINTR: i64 = -513;
const ERESTARTNOHAND: i64 = -514;
const ERESTART_RESTARTBLOCK: i64 = -516;

/// How a stop cut a system call short.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Interrupted {
    /// The kernel will restart it whatever happens next.
    Restarts,
    /// The kernel will restart it unless a handler runs first.
    MayRestart,
    /// It will return `EINTR`, as `epoll_wait` does even for a ptrace stop.
    Fails,
}

pub fn interrupted(regs: &user_regs_struct) -> Option<Interrupted> {
    match regs.rax as i64 {
        _ if (regs.orig_rax as i64) < 0 => None,
        ERESTARTNOINTR => Some(Interrupted::Restarts),
        ERESTARTSYS | ERESTARTNOHAND | ERESTART_RESTARTBLOCK => Some(Interrupted::MayRestart),
        // Linux has released the descriptor even if `close` is interrupted.
        error if error == -i64::from(libc::EINTR) && regs.orig_rax != libc::SYS_close as u64 => {
            Some(Interrupted::Fails)
        }
        _ => None,
    }
}

/// Turns [`Interrupted::Fails`] into [`Interrupted::MayRestart`].
pub fn restart_unless_handled(regs: &mut user_regs_struct) {
    regs.rax = ERESTARTNOHAND as u64;
}

/// The timeout of a call that [`Interrupted::Fails`], and what it returns when that runs out.
pub fn timeout(thread: &Stopped, regs: &user_regs_struct) -> Option<(Duration, i64)> {
    let timespec = |address: u64| {
        let word = |offset| thread.read_word(address.wrapping_add(offset)).ok();
        Duration::from_secs(word(0)?).checked_add(Duration::from_nanos(word(8)?))
    };
    let try_again = -i64::from(libc::EAGAIN);
    Some(match regs.orig_rax as i64 {
        libc::SYS_epoll_wait | libc::SYS_epoll_pwait => {
            (Duration::from_millis((regs.r10 as i32).try_into().ok()?), 0)
        }
        libc::SYS_epoll_pwait2 => (timespec(regs.r10)?, 0),
        libc::SYS_io_getevents => (timespec(regs.r8)?, 0),
        libc::SYS_rt_sigtimedwait => (timespec(regs.rdx)?, try_again),
        libc::SYS_semtimedop => (timespec(regs.r10)?, try_again),
        _ => return None,
    })
}

/// Does the kernel's part of restarting an interrupted system call, if there is one.
pub fn rewind_syscall(regs: &mut user_regs_struct) {
    if interrupted(regs).is_some() {
        let resumable = regs.rax as i64 == ERESTART_RESTARTBLOCK;
        regs.rax = if resumable {
            libc::SYS_restart_syscall as u64
        } else {
            regs.orig_rax
        };
        regs.rip = regs.rip.wrapping_sub(SYSCALL_BYTES);
    }
    regs.orig_rax = u64::MAX;
}
