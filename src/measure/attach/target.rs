//! The process to attach to, and why that may not be possible.

use std::time::SystemTime;
use std::{fs, io};

use anyhow::{anyhow, bail};
use nix::unistd::Pid;

use crate::measure::privileges::Privileges;
use crate::measure::status::TaskStatus;

const KERNEL_THREAD_FLAG: u64 = 0x0020_0000;
/// The unit of times in `/proc`, on every architecture that rprof runs on.
const TICKS_PER_SECOND: f64 = 100.0;

pub struct Target {
    pub pid: Pid,
    pub command: Vec<String>,
    /// Tells it from a later process with the same id.
    start_ticks: u64,
}

impl Target {
    /// Fails for what can be told without touching the process.
    pub fn find(pid: i32) -> anyhow::Result<Self> {
        let gone = || anyhow!("there is no process {pid}. Find its id with `pgrep -a NAME`.");
        let status = TaskStatus::read(pid).ok_or_else(gone)?;
        let process = status.number("Tgid").ok_or_else(gone)?;
        if status.is_dead() {
            bail!("process {pid} has ended. Start it again with `rprof run`.");
        } else if process != pid as u32 {
            bail!("{pid} is a thread. Give the id of its process, {process}.");
        } else if process == std::process::id() {
            bail!("process {pid} is this rprof. Give the id of the program to measure.");
        } else if stat_field(pid, 9).is_some_and(|flags| flags & KERNEL_THREAD_FLAG != 0) {
            bail!("{pid} is a kernel thread. rprof measures programs in user mode.");
        }
        let arguments = fs::read(format!("/proc/{pid}/cmdline")).unwrap_or_default();
        // There are none once the main thread has ended.
        let arguments = match arguments.is_empty() {
            true => status.field("Name").unwrap_or_default().into(),
            false => String::from_utf8_lossy(&arguments),
        };
        let target = Self {
            pid: Pid::from_raw(pid),
            command: arguments.split_terminator('\0').map(Into::into).collect(),
            start_ticks: stat_field(pid, 22).ok_or_else(gone)?,
        };
        match target.obstacle() {
            Some(obstacle) => bail!("cannot attach to process {pid}: {obstacle}."),
            None => Ok(target),
        }
    }

    pub fn is_alive(&self) -> bool {
        stat_field(self.pid.as_raw(), 22) == Some(self.start_ticks)
            && TaskStatus::read(self.pid).is_some_and(|status| !status.is_dead())
    }

    /// For how many seconds it has run.
    pub fn age(&self) -> f64 {
        let uptime = fs::read_to_string("/proc/uptime").unwrap_or_default();
        let uptime = uptime
            .split(' ')
            .next()
            .and_then(|it| it.parse::<f64>().ok());
        (uptime.unwrap_or(0.0) - self.start_ticks as f64 / TICKS_PER_SECOND).max(0.0)
    }

    pub fn started_at(&self) -> SystemTime {
        SystemTime::now() - std::time::Duration::from_secs_f64(self.age())
    }

    fn obstacle(&self) -> Option<String> {
        let (status, own) = (TaskStatus::read(self.pid)?, TaskStatus::read("self")?);
        if let Some(tracer @ 1..) = status.number("TracerPid") {
            let tracer = TaskStatus::read(tracer)?;
            return Some(format!(
                "it is already traced by {} (process {}). Detach that first",
                tracer.field("Name")?,
                tracer.field("Tgid")?
            ));
        } else if status.number("Seccomp") == Some(1) {
            return Some("its strict seccomp mode would kill it. Use `rprof run`".into());
        }
        let is_another_users = status.field("Uid") != own.field("Uid");
        (is_another_users && !Privileges::of_this_process().may_trace_any).then(|| {
            let user = status.number("Uid").unwrap_or_default();
            format!("it belongs to another user ({user}). Run rprof as that user, or with sudo")
        })
    }

    /// Adds the cause and the next step to a failure to stop it.
    pub fn explain(&self, error: io::Error) -> anyhow::Error {
        let why = if !self.is_alive() {
            "it has ended".into()
        } else if error.kind() == io::ErrorKind::PermissionDenied {
            let policy = "the program or a security policy forbids tracing it. Use sudo; with \
                          Docker, add --cap-add=SYS_PTRACE";
            self.obstacle()
                .or_else(|| Privileges::of_this_process().obstacle_to_attaching())
                .unwrap_or_else(|| policy.into())
        } else {
            error.to_string()
        };
        anyhow!("cannot attach to process {}: {why}.", self.pid)
    }
}

/// A field of `/proc/PID/stat` after the name, numbered as in proc(5).
fn stat_field(pid: i32, number: usize) -> Option<u64> {
    let stat = fs::read(format!("/proc/{pid}/stat")).ok()?;
    let stat = String::from_utf8_lossy(&stat);
    let mut fields = stat.rsplit_once(')')?.1.split_whitespace();
    fields.nth(number - 3)?.parse().ok()
}
