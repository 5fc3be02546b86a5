//! The settings that decide what rprof may do, and what to say when the kernel refuses.

use std::fs;
use std::io;
use std::path::Path;

use crate::proc::{self, kernel_setting};

#[derive(Clone, Debug, Default)]
pub struct Privileges {
    /// `kernel.perf_event_paranoid`, if the kernel has perf events.
    pub paranoid: Option<i32>,
    /// `kernel.yama.ptrace_scope`, if the kernel has Yama.
    pub ptrace_scope: Option<i32>,
    pub may_monitor: bool,
    pub may_trace_any: bool,
    /// A seccomp filter decides which system calls work.
    pub is_filtered: bool,
    pub in_container: bool,
}

impl Privileges {
    pub fn of_this_process() -> Self {
        const SYS_PTRACE: u32 = 19;
        const SYS_ADMIN: u32 = 21;
        const PERFMON: u32 = 38;
        let status = proc::status("self");
        let has = |bit: u32| status.as_ref().is_some_and(|it| it.capeff >> bit & 1 == 1);
        let paranoid = kernel_setting("perf_event_paranoid");
        // Debian's and Ubuntu's levels above 2 ignore CAP_PERFMON.
        let has_capability = has(SYS_ADMIN) || has(PERFMON) && paranoid <= Some(2);
        Self {
            paranoid,
            ptrace_scope: kernel_setting("yama/ptrace_scope"),
            may_monitor: has_capability && !is_in_user_namespace(),
            may_trace_any: has(SYS_PTRACE),
            is_filtered: status.as_ref().and_then(|it| it.seccomp) > Some(0),
            in_container: ["/.dockerenv", "/run/.containerenv", "/.singularity.d"]
                .iter()
                .any(|path| Path::new(path).exists()),
        }
    }

    /// The least that would allow events that need `kernel.perf_event_paranoid` at `level`.
    pub fn remedy_for_events(&self, level: i32) -> String {
        match self.paranoid {
            None => "use a kernel built with CONFIG_PERF_EVENTS".into(),
            Some(paranoid) if paranoid > level && !self.may_monitor => {
                let place = if self.in_container {
                    "on the host, "
                } else {
                    ""
                };
                format!("{place}run `sudo sysctl kernel.perf_event_paranoid={level}`")
            }
            Some(_) if self.is_filtered => "start the container with `--cap-add=PERFMON`. Docker \
                before 23, and Podman until late 2025, need `--cap-add=SYS_ADMIN` as well"
                .into(),
            Some(_) => "ask for the security policy to allow perf_event_open".into(),
        }
    }

    /// Why ptrace would be refused on a process of one's own that is not a child, and the remedy.
    pub fn obstacle_to_attaching(&self) -> Option<String> {
        match self.ptrace_scope? {
            1 if !self.may_trace_any => Some(
                "kernel.yama.ptrace_scope is 1, which forbids it. Use sudo, run `sudo sysctl \
                 kernel.yama.ptrace_scope=0`, or start the program with `rprof run --delay`"
                    .into(),
            ),
            _ => self.obstacle_to_tracing(0),
        }
    }

    /// Why ptrace would be refused even on a child, and how to lower the scope to `wanted`.
    pub fn obstacle_to_tracing(&self, wanted: i32) -> Option<String> {
        match self.ptrace_scope? {
            2 if !self.may_trace_any => Some(format!(
                "kernel.yama.ptrace_scope is 2, which lets only root trace. Use sudo, or run \
                 `sudo sysctl kernel.yama.ptrace_scope={wanted}`"
            )),
            3 => Some(format!(
                "kernel.yama.ptrace_scope is 3, which forbids all tracing. Ask an administrator to \
                 set it to {wanted} in /etc/sysctl.d and reboot"
            )),
            _ => None,
        }
    }
}

/// As in a rootless container, whose root has no capabilities that perf events would honour.
fn is_in_user_namespace() -> bool {
    let map = fs::read_to_string("/proc/self/uid_map");
    map.is_ok_and(|map| !map.split_whitespace().eq(["0", "0", "4294967295"]))
}

/// Adds the cause and the next step to a failure to trace a child.
pub fn explain_refusal(error: io::Error) -> io::Error {
    let is_traced = proc::status("self").is_some_and(|it| it.tracerpid > 0);
    let advice = match Privileges::of_this_process().obstacle_to_tracing(1) {
        _ if is_traced => {
            "A debugger or tracer is following rprof's children. Run rprof outside it".into()
        }
        Some(obstacle) => obstacle,
        None => "A container or security policy forbids it. With Docker, add --cap-add=SYS_PTRACE"
            .into(),
    };
    io::Error::other(format!(
        "rprof needs ptrace on its own child, and it was refused: {error}. {advice}."
    ))
}

pub fn is_refusal(error: &io::Error) -> bool {
    matches!(
        error.raw_os_error(),
        Some(libc::EACCES | libc::EPERM | libc::ENOSYS)
    )
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ubuntu_defaults_get_their_commands() {
        let ubuntu = Privileges {
            paranoid: Some(4),
            ptrace_scope: Some(1),
            ..Privileges::default()
        };
        assert_eq!(
            ubuntu.remedy_for_events(2),
            "run `sudo sysctl kernel.perf_event_paranoid=2`"
        );
        let obstacle = ubuntu.obstacle_to_attaching().unwrap();
        assert!(obstacle.contains("sudo sysctl kernel.yama.ptrace_scope=0"));
        let root = Privileges {
            may_trace_any: true,
            ..ubuntu
        };
        assert_eq!(root.obstacle_to_attaching(), None);
    }

    #[test]
    fn a_container_that_filters_the_call_needs_a_capability() {
        let docker = Privileges {
            paranoid: Some(2),
            is_filtered: true,
            in_container: true,
            ..Privileges::default()
        };
        let remedy = docker.remedy_for_events(2);
        assert!(remedy.contains("--cap-add=PERFMON") && remedy.contains("--cap-add=SYS_ADMIN"));
        assert!(docker.remedy_for_events(0).starts_with("on the host"));
    }
}
