//! Keys pressed on a terminal.

use std::fs::OpenOptions;
use std::os::fd::{AsRawFd, FromRawFd, OwnedFd};
use std::os::unix::fs::OpenOptionsExt;
use std::process::Command;

use libtest_mimic::Trial;

use crate::job::{Job, is_stopped};
use crate::support::Case;
use crate::through;

const CTRL_C: &str = "\x03";
const CTRL_D: &str = "\x04";
const CTRL_Z: &str = "\x1a";

pub fn trials() -> Vec<Trial> {
    crate::trials![
        ctrl_c_ends_the_program_and_saves,
        ctrl_c_reaches_a_handler_once,
        ctrl_z_and_fg_lose_nothing,
        closing_the_terminal_ends_the_program_and_saves,
        twice_does_not_replay_a_terminal,
    ]
}

fn on_terminal(case: &Case, command: Command) -> Job<'_> {
    let keyboard = OpenOptions::new()
        .read(true)
        .write(true)
        .custom_flags(libc::O_NOCTTY)
        .open("/dev/ptmx")
        .unwrap();
    let flags = libc::O_RDWR | libc::O_NOCTTY | libc::O_CLOEXEC;
    // SAFETY: the calls take an open descriptor, and nothing else owns the one that comes back.
    let terminal = unsafe {
        assert_eq!(libc::unlockpt(keyboard.as_raw_fd()), 0);
        let descriptor = libc::ioctl(keyboard.as_raw_fd(), libc::TIOCGPTPEER, flags);
        assert!(descriptor >= 0);
        OwnedFd::from_raw_fd(descriptor)
    };
    Job::start_reading(case, command, terminal, keyboard.into())
}

fn puppet_after_work<'a>(case: &'a Case, options: &[&str]) -> Job<'a> {
    let job = on_terminal(case, case.rprof_run(options, case.program("puppet.c", &[])));
    job.read_pid();
    job.order("work 1000");
    job
}

fn ctrl_c_ends_the_program_and_saves(case: &Case) {
    let job = puppet_after_work(case, &[]);
    job.write(CTRL_C);
    let run = job.finish();
    assert_eq!((run.status, run.profile.partial), (Some(130), true));
    run.assert_regions(&[("work", 1, 1000)]);
}

fn ctrl_c_reaches_a_handler_once(case: &Case) {
    let job = puppet_after_work(case, &[]);
    job.order("handle 2");
    job.order("handle 12");
    job.write(CTRL_C);
    assert_eq!(job.read_line(), "got 02");
    // A second copy would be passed on before this.
    job.signal(nix::sys::signal::SIGUSR2);
    assert_eq!(job.read_line(), "got 12");
    job.write(CTRL_D);
    assert_eq!(job.finish().stdout, "");
}

fn ctrl_z_and_fg_lose_nothing(case: &Case) {
    const STOPS: u64 = 5;
    let pause = "echo stopped; read go; fg >/dev/null;";
    let script = format!("set -m; \"$@\"; {} exit $?", pause.repeat(STOPS as usize));
    let program = case.program("puppet.c", &[]);
    for options in [&[][..], &["--twice"]] {
        let job = on_terminal(
            case,
            through(
                &["sh", "-c", &script, "sh"],
                &case.rprof_run(options, &program),
            ),
        );
        let puppet = job.read_pid();
        for _ in 0..STOPS {
            job.write(CTRL_Z);
            assert_eq!(job.read_line(), "stopped");
            assert!(is_stopped(puppet));
            job.write("go\n");
            job.order("work 1000");
        }
        job.write(CTRL_D);
        let run = job.finish().whole();
        if options.is_empty() {
            run.assert_regions(&[("work", STOPS, STOPS * 1000)]);
        }
    }
}

fn closing_the_terminal_ends_the_program_and_saves(case: &Case) {
    let mut job = puppet_after_work(case, &[]);
    // Otherwise it would end by itself, at the end of its input.
    job.order("pause 0");
    job.close_input();
    let run = job.finish();
    assert_eq!((run.status, run.profile.partial), (Some(129), true));
    run.assert_regions(&[("work", 1, 1000)]);
}

fn twice_does_not_replay_a_terminal(case: &Case) {
    let job = puppet_after_work(case, &["--twice"]);
    job.write(CTRL_D);
    job.finish()
        .assert_warns("runs-differ", "\"work\" had 1 calls and then 0");
}
