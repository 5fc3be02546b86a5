//! The process to attach to, and why that may not be possible.

use std::time::{Duration, SystemTime};
use std::{fs, io};

use anyhow::{anyhow, bail};
use nix::time::{ClockId, clock_gettime};
use nix::unistd::Pid;
use rprof_process::{Privileges, proc};

const KERNEL_THREAD_FLAG: u32 = 0x0020_0000;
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
        let id = Pid::from_raw(pid);
        let (status, stat) = proc::status(pid).zip(proc::stat(id)).ok_or_else(gone)?;
        let process = status.tgid;
        if proc::has_ended(id) {
            bail!("process {pid} has ended. Start it again with `rprof run`.");
        } else if process != pid {
            bail!("{pid} is a thread. Give the id of its process, {process}.");
        } else if id == Pid::this() {
            bail!("process {pid} is this rprof. Give the id of the program to measure.");
        } else if stat.flags & KERNEL_THREAD_FLAG != 0 {
            bail!("{pid} is a kernel thread. rprof measures programs in user mode.");
        }
        let arguments = fs::read(format!("/proc/{pid}/cmdline")).unwrap_or_default();
        // There are none once the main thread has ended.
        let arguments = match arguments.is_empty() {
            true => stat.comm.into(),
            false => String::from_utf8_lossy(&arguments),
        };
        let target = Self {
            pid: id,
            command: arguments.split_terminator('\0').map(Into::into).collect(),
            start_ticks: stat.starttime,
        };
        match target.obstacle() {
            Some(obstacle) => bail!("cannot attach to process {pid}: {obstacle}."),
            None => Ok(target),
        }
    }

    pub fn is_alive(&self) -> bool {
        proc::stat(self.pid).is_some_and(|it| it.starttime == self.start_ticks)
            && !proc::has_ended(self.pid)
    }

    /// For how many seconds it has run.
    pub fn age(&self) -> f64 {
        let uptime = clock_gettime(ClockId::CLOCK_BOOTTIME).map_or(Duration::ZERO, Duration::from);
        (uptime.as_secs_f64() - self.start_ticks as f64 / TICKS_PER_SECOND).max(0.0)
    }

    pub fn started_at(&self) -> SystemTime {
        SystemTime::now() - Duration::from_secs_f64(self.age())
    }

    fn obstacle(&self) -> Option<String> {
        let (status, own) = (proc::status(self.pid)?, proc::status("self")?);
        if status.tracerpid > 0 {
            let tracer = proc::status(status.tracerpid)?;
            return Some(format!(
                "it is already traced by {} (process {}). Detach that first",
                tracer.name, tracer.tgid
            ));
        } else if status.seccomp == Some(1) {
            return Some("its strict seccomp mode would kill it. Use `rprof run`".into());
        }
        let is_another_users = [status.ruid, status.euid, status.suid] != [own.ruid; 3];
        (is_another_users && !Privileges::of_this_process().may_trace_any).then(|| {
            let user = status.fuid;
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
