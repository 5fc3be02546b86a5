//! Gives the kernel a process's own handlers back, in place of the stubs of `runtime/faults.c`.

use std::fs::File;
use std::io;
use std::mem::offset_of;
use std::os::unix::fs::FileExt;

use rprof_process::Mapping;
use rprof_process::x86::Injector;

use crate::layout::Control;

pub const CACHE_PATH: &str = "/memfd:rprof (deleted)";

/// This must come before the code cache is unmapped or replaced. It reads all that it needs from
/// the process.
pub fn remove(injector: &Injector, memory: &File, maps: &[Mapping]) -> io::Result<()> {
    let word = |address: u64| {
        let mut bytes = [0; 8];
        (memory.read_exact_at(&mut bytes, address)).map(|()| u64::from_ne_bytes(bytes))
    };
    let ours = || {
        maps.iter()
            .filter(|it| it.module.path.as_os_str() == CACHE_PATH)
    };
    let Some(control) = ours().find(|it| !it.executable).map(|it| it.range.start) else {
        return Ok(());
    };
    if word(control + offset_of!(Control, has_stubs) as u64)? == 0 {
        return Ok(());
    }
    let action = control + offset_of!(Control, action) as u64;
    for signal in [libc::SIGILL, libc::SIGBUS, libc::SIGFPE, libc::SIGSEGV] {
        let call =
            |new, old| injector.syscall(libc::SYS_rt_sigaction, [signal as u64, new, old, 8, 0, 0]);
        call(0, action)?;
        let stub = word(action)?;
        if ours().any(|it| it.range.contains(&stub)) {
            memory.write_all_at(&word(stub - 8)?.to_ne_bytes(), action)?;
            call(action, 0)?;
        }
    }
    Ok(())
}
