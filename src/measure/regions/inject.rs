//! Maps the markers' runtime into a running process, as `connect` does in one that rprof started.

use std::fs::OpenOptions;
use std::io;

use libc::{MAP_ANONYMOUS, MAP_PRIVATE, MAP_SHARED, PROT_EXEC, PROT_READ, PROT_WRITE};
use rprof_process::Halted;
use rprof_process::x86::Injector;
use rprof_resident::Clock;

use super::layout::*;
use super::{Regions, Scope};

impl Regions {
    /// The process makes the file, since it may not be allowed to open one of rprof's.
    pub fn map_into(halted: &Halted, clock: &Clock, scope: Scope) -> io::Result<Self> {
        let descriptors = halted.proc_path("fd")?;
        halted.inject(|injector| {
            let flags = u64::from(libc::MFD_CLOEXEC | libc::MFD_ALLOW_SEALING);
            let arguments = [injector.name(), flags, 0, 0, 0, 0];
            let descriptor = injector.syscall(libc::SYS_memfd_create, arguments)?;
            let regions = OpenOptions::new()
                .read(true)
                .write(true)
                .open(format!("{descriptors}/{descriptor}"))
                .and_then(|file| Self::in_file(file, clock, scope))
                .and_then(|regions| map_runtime(injector, descriptor).map(|()| regions));
            injector.syscall(libc::SYS_close, [descriptor, 0, 0, 0, 0, 0])?;
            regions
        })
    }

    /// Removes the one mapping that eviction cannot know for rprof's, since it has no file.
    pub fn unmap_private_part(halted: &Halted) -> io::Result<()> {
        let part = PRIVATE_ADDRESS..PRIVATE_ADDRESS + PRIVATE_BYTES;
        let mut mappings = halted.mappings()?.into_iter();
        if mappings.any(|it| it.range == part && it.module.path.as_os_str().is_empty()) {
            let arguments = [PRIVATE_ADDRESS, PRIVATE_BYTES, 0, 0, 0, 0];
            halted.inject(|injector| injector.syscall(libc::SYS_munmap, arguments))?;
        }
        Ok(())
    }

    /// Where markers should call.
    pub fn entry(&self) -> u64 {
        CODE_ADDRESS + self.session().hook_offset.get()
    }
}

fn map_runtime(injector: &Injector, descriptor: u64) -> io::Result<()> {
    let map = |address, len, protection: i32, flags: i32, offset| {
        let flags = flags | libc::MAP_NORESERVE | libc::MAP_FIXED_NOREPLACE;
        let (protection, flags) = (protection as u64, flags as u64);
        let arguments = [address, len, protection, flags, descriptor, offset];
        // Before Linux 4.17, a taken address gives another one.
        match injector.syscall(libc::SYS_mmap, arguments)? == address {
            true => Ok(()),
            false => Err(io::Error::from(io::ErrorKind::AddrInUse)),
        }
    };
    let (code_bytes, data) = (CODE_BYTES as u64, PROT_READ | PROT_WRITE);
    let (code, private) = (PROT_READ | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS);
    let (session, session_bytes) = (CODE_ADDRESS + code_bytes, FILE_BYTES as u64 - code_bytes);
    map(CODE_ADDRESS, code_bytes, code, MAP_SHARED, 0)?;
    map(session, session_bytes, data, MAP_SHARED, code_bytes)?;
    map(PRIVATE_ADDRESS, PRIVATE_BYTES, data, private, 0)?;
    for (address, len, advice) in [
        (PRIVATE_ADDRESS, PRIVATE_BYTES, libc::MADV_WIPEONFORK),
        (session, session_bytes, libc::MADV_DONTDUMP),
    ] {
        injector.syscall(libc::SYS_madvise, [address, len, advice as u64, 0, 0, 0])?;
    }
    Ok(())
}
