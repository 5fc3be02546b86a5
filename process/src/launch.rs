//! Starts a program, holding it before `exec` so that a back end can be set up.

use std::ffi::{CString, OsStr, OsString, c_char};
use std::fs::File;
use std::io::{self, Read, Write};
use std::os::fd::{AsRawFd, OwnedFd};
use std::os::unix::ffi::OsStrExt;

use nix::fcntl::OFlag;
use nix::sys::signal::{Signal, kill};
use nix::unistd::{ForkResult, Pid, fork, pipe2};

use crate::{Program, Signals};

/// Replacements for stdin, stdout and stderr.
pub type Streams = [Option<OwnedFd>; 3];

/// A child that has not run `exec`. Dropping it ends it.
pub struct HeldChild {
    pid: Pid,
    gate: Option<File>,
    errors: File,
}

pub struct Running {
    pub pid: Pid,
    errors: File,
}

impl HeldChild {
    pub fn fork(
        program: &Program,
        variables: &[(&str, OsString)],
        streams: Streams,
        signals: &Signals,
    ) -> io::Result<Self> {
        let assignment = |(name, value): (&OsStr, &OsStr)| [name, value].join(OsStr::new("="));
        let is_replaced = |name: &OsStr| variables.iter().any(|variable| name == variable.0);
        let inherited = std::env::vars_os().filter(|(name, _)| !is_replaced(name));
        let mut environment: Vec<OsString> = inherited
            .map(|(name, value)| assignment((&name, &value)))
            .collect();
        environment.extend(
            variables
                .iter()
                .map(|(name, value)| assignment((name.as_ref(), value))),
        );
        let path = CString::new(program.path.as_os_str().as_bytes())?;
        let (arguments, environment) = (
            Strings::new(&program.arguments)?,
            Strings::new(&environment)?,
        );
        let (gate_out, gate) = pipe2(OFlag::O_CLOEXEC)?;
        let (errors, errors_in) = pipe2(OFlag::O_CLOEXEC)?;

        // SAFETY: the child allocates nothing, makes only async-signal-safe calls on descriptors
        // and strings that are still alive, and never returns.
        unsafe {
            if let ForkResult::Parent { child } = fork()? {
                return Ok(Self {
                    pid: child,
                    gate: Some(gate.into()),
                    errors: errors.into(),
                });
            }
            libc::close(gate.as_raw_fd());
            // If rprof dies first, the program never starts.
            if libc::read(gate_out.as_raw_fd(), [0u8].as_mut_ptr().cast(), 1) == 1 {
                for (number, stream) in (0..).zip(&streams) {
                    stream
                        .iter()
                        .for_each(|stream| _ = libc::dup2(stream.as_raw_fd(), number));
                }
                signals.restore_for_child();
                // Like a shell, this falls back on /bin/sh for a script without `#!`.
                libc::execvpe(
                    path.as_ptr(),
                    arguments.pointers.as_ptr(),
                    environment.pointers.as_ptr(),
                );
                libc::write(
                    errors_in.as_raw_fd(),
                    libc::__errno_location().cast(),
                    size_of::<i32>(),
                );
            }
            libc::_exit(126)
        }
    }

    pub fn pid(&self) -> Pid {
        self.pid
    }

    pub fn release(mut self) -> io::Result<Running> {
        let running = Running {
            pid: self.pid,
            errors: self.errors.try_clone()?,
        };
        self.gate
            .as_ref()
            .map(|mut gate| gate.write_all(b"!"))
            .transpose()?;
        self.gate = None;
        Ok(running)
    }
}

impl Drop for HeldChild {
    fn drop(&mut self) {
        if self.gate.is_some() && kill(self.pid, Signal::SIGKILL).is_ok() {
            let _ = nix::sys::wait::waitpid(self.pid, None);
        }
    }
}

impl Running {
    /// Why `exec` failed, if it did. Blocks until that is known.
    pub fn exec_error(&mut self) -> Option<io::Error> {
        let mut errno = [0; size_of::<i32>()];
        self.errors
            .read_exact(&mut errno)
            .ok()
            .map(|()| io::Error::from_raw_os_error(i32::from_ne_bytes(errno)))
    }
}

/// A list of strings as `exec` takes it.
struct Strings {
    pointers: Vec<*const c_char>,
    _owned: Vec<CString>,
}

impl Strings {
    fn new(strings: &[OsString]) -> io::Result<Self> {
        let owned = strings
            .iter()
            .map(|string| CString::new(string.as_bytes()))
            .collect::<Result<Vec<_>, _>>()?;
        Ok(Self {
            pointers: owned
                .iter()
                .map(|string| string.as_ptr())
                .chain([std::ptr::null()])
                .collect(),
            _owned: owned,
        })
    }
}
