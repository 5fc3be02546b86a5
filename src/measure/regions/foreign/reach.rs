//! Whether a process can open rprof's files, which it does through `/proc`.

use std::ffi::OsStr;
use std::fs;
use std::path::{Path, PathBuf};

use nix::unistd::Pid;
use rprof_process::proc;

use super::loader::version_of;
use super::losses::Loss;

/// Why a process that has just run `exec` cannot use `file`.
pub fn obstacle(pid: Pid, file: &OsStr) -> Option<Loss> {
    let inode = |path: &Path| version_of(path).map(|(device, inode, ..)| (device, inode));
    let as_it_sees_it = format!("/proc/{pid}/root{}", file.display());
    if proc::is_secure(pid) {
        Some(Loss::Setuid)
    } else if credentials(&pid.to_string()) != credentials("self") {
        Some(Loss::OtherUser)
    } else if inode(as_it_sees_it.as_ref()) != inode(file.as_ref()) {
        Some(Loss::OtherProc)
    } else {
        None
    }
}

/// With the user namespace that gives them their meaning.
fn credentials(process: &str) -> Option<([u32; 8], u64, Option<PathBuf>)> {
    let it = proc::status(process)?;
    let ids = [
        it.ruid, it.euid, it.suid, it.fuid, it.rgid, it.egid, it.sgid, it.fgid,
    ];
    let namespace = fs::read_link(format!("/proc/{process}/ns/user"));
    Some((ids, it.capeff, namespace.ok()))
}
