//! Whether a process can open rprof's files, which it does through `/proc`.

use std::ffi::OsStr;
use std::fs;
use std::path::Path;

use nix::unistd::Pid;

use super::loader::version_of;

/// Why a process that has just run `exec` cannot use `file`.
pub fn obstacle(pid: Pid, file: &OsStr) -> Option<&'static str> {
    let inode = |path: &Path| version_of(path).map(|(device, inode, ..)| (device, inode));
    let as_it_sees_it = format!("/proc/{pid}/root{}", file.display());
    if is_secure(pid) {
        Some("it is setuid or has file capabilities")
    } else if credentials(&pid.to_string()) != credentials("self") {
        Some("it runs as another user, or with other privileges. Start rprof in the same way")
    } else if inode(as_it_sees_it.as_ref()) != inode(file.as_ref()) {
        Some("it has another /proc. Start rprof inside its container")
    } else {
        None
    }
}

fn is_secure(pid: Pid) -> bool {
    let vector = fs::read(format!("/proc/{pid}/auxv")).unwrap_or_default();
    let (words, _) = vector.as_chunks();
    let mut pairs = words.as_chunks().0.iter();
    pairs.any(|pair| pair.map(u64::from_ne_bytes) == [libc::AT_SECURE, 1])
}

fn credentials(process: &str) -> Vec<String> {
    let status = fs::read(format!("/proc/{process}/status")).unwrap_or_default();
    let status = String::from_utf8_lossy(&status);
    let matters = |line: &&str| {
        ["Uid:", "Gid:", "CapEff:"]
            .iter()
            .any(|it| line.starts_with(it))
    };
    let namespace = fs::read_link(format!("/proc/{process}/ns/user"));
    let namespace = namespace.map(|it| it.display().to_string());
    let lines = status.lines().filter(matters).map(str::to_owned);
    lines.chain(namespace).collect()
}
