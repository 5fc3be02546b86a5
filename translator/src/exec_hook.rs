//! Lets a caller change what a new program finds on its stack.

use std::io;

use nix::unistd::Pid;

use crate::ptrace::Stopped;

/// Is given a process that has stopped at `exec`, and its stack pointer. It may return a new one.
pub type ExecHook = Box<dyn FnMut(Pid, u64) -> Option<u64> + Send>;

pub(crate) fn run(hook: &mut Option<ExecHook>, thread: &Stopped) -> io::Result<()> {
    let Some(hook) = hook else {
        return Ok(());
    };
    let mut regs = thread.regs()?;
    hook(thread.0, regs.rsp).map_or(Ok(()), |pointer| {
        regs.rsp = pointer;
        thread.set_regs(&regs)
    })
}
