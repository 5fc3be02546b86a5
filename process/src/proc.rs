//! What `/proc` says of a process or a thread. Each gives `None` once that is gone.

use std::collections::HashMap;
use std::ffi::OsString;
use std::{fmt, fs};

use nix::unistd::Pid;
use procfs::process::{Process, Schedstat, Stat, Status};
use procfs::{FromBufRead, FromRead};

/// `task` is an id, or `self`.
pub fn status(task: impl fmt::Display) -> Option<Status> {
    // procfs refuses a name that is not UTF-8, as one is when the kernel cuts it mid-character.
    let bytes = fs::read(format!("/proc/{task}/status")).ok()?;
    Status::from_buf_read(String::from_utf8_lossy(&bytes).as_bytes()).ok()
}

/// Of this thread alone.
pub fn stat(tid: Pid) -> Option<Stat> {
    Stat::from_file(format!("/proc/{tid}/task/{tid}/stat")).ok()
}

/// The one that it was started with.
pub fn environment(pid: Pid) -> Option<HashMap<OsString, OsString>> {
    Process::new(pid.as_raw()).ok()?.environ().ok()
}

pub fn threads(pid: Pid) -> Option<Vec<Pid>> {
    let tasks = Process::new(pid.as_raw()).ok()?.tasks().ok()?;
    Some(tasks.flatten().map(|it| Pid::from_raw(it.tid)).collect())
}

/// Whether its `exec` raised its privileges, so that its loader distrusts the environment.
pub fn is_secure(pid: Pid) -> bool {
    let vector = Process::new(pid.as_raw()).and_then(|it| it.auxv());
    vector.is_ok_and(|it| it.get(&libc::AT_SECURE) == Some(&1))
}

/// How long this thread has been ready to run without a CPU, or 0 if the kernel does not say.
pub fn seconds_waited() -> f64 {
    Schedstat::from_file("/proc/thread-self/schedstat").map_or(0.0, |it| 1e-9 * it.run_delay as f64)
}

pub fn is_runnable(tid: Pid) -> bool {
    stat(tid).is_some_and(|it| it.state == 'R')
}

pub fn thread_has_ended(tid: Pid) -> bool {
    stat(tid).is_none_or(|it| matches!(it.state, 'Z' | 'X'))
}

/// Whether all its threads have, though its parent may not yet have waited for it.
pub fn has_ended(pid: Pid) -> bool {
    thread_has_ended(pid) && stat(pid).is_none_or(|it| it.num_threads <= 1)
}

/// A number in `/proc/sys/kernel`.
pub fn kernel_setting(name: &str) -> Option<i32> {
    let text = fs::read_to_string(format!("/proc/sys/kernel/{name}")).ok()?;
    text.trim().parse().ok()
}

/// Whether the thread keeps a shadow stack (CET), which checks each return against its call.
pub fn has_shadow_stack(tid: Pid) -> bool {
    let status = std::fs::read(format!("/proc/{tid}/status")).unwrap_or_default();
    let mut lines = status.split(|&byte| byte == b'\n');
    lines.any(|line| line.starts_with(b"x86_Thread_features:\tshstk"))
}
