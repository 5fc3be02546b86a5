//! Signals from a batch system or from `kill`.

use libtest_mimic::Trial;
use nix::sys::signal::Signal::{self, *};
use nix::sys::signal::killpg;

use crate::after;
use crate::job::{Job, is_stopped, wait_until};
use crate::support::Case;

pub fn trials() -> Vec<Trial> {
    crate::trials![
        a_signal_to_rprof_ends_the_program_and_saves,
        sigterm_and_sighup_save_before_the_program_ends,
        a_signal_to_rprof_arrives_once,
        a_signal_to_the_whole_job_arrives_once,
        a_signal_to_the_job_reaches_a_program_in_its_own_group,
        signals_in_quick_succession_all_arrive,
        a_hangup_under_nohup_changes_nothing,
        stopping_and_continuing_rprof_does_so_to_the_program,
    ]
}

fn a_signal_to_rprof_ends_the_program_and_saves(case: &Case) {
    for signal in [SIGTERM, SIGHUP, SIGINT] {
        let (job, _) = Job::puppet(case, &[]);
        job.order("work 1000");
        job.signal(signal);
        let run = job.finish();
        assert_eq!(
            (run.status, run.profile.partial),
            (Some(128 + signal as i32), true)
        );
        run.assert_regions(&[("work", 1, 1000)]);
    }
}

fn sigterm_and_sighup_save_before_the_program_ends(case: &Case) {
    for signal in [SIGTERM, SIGHUP] {
        let (job, _) = Job::puppet(case, &[]);
        job.order(&format!("handle {}", signal as i32));
        job.order("open 1000");
        job.signal(signal);
        wait_until("a profile is saved", || {
            case.directory.join("rprof.json").exists()
        });
        killpg(job.pid(), SIGKILL).unwrap();
        let run = job.finish();
        assert_eq!((run.profile.exit_code, run.profile.partial), (None, true));
        run.assert_regions(&[("open", 1, 1000)]);
    }
}

fn expect(job: &Job, signal: Signal) {
    assert_eq!(job.read_line(), format!("got {:02}", signal as i32));
}

/// `first` is a command for the puppet.
fn check_arrives_once(case: &Case, first: &str, send: fn(&Job, Signal)) {
    for (options, taking, signal) in [
        (&[][..], "handle", SIGTERM),
        (&[], "handle", SIGHUP),
        (&[], "await", SIGTERM),
        (&["--twice"], "handle", SIGTERM),
    ] {
        let (mut job, _) = Job::puppet(case, options);
        job.order(first);
        job.order(&format!("handle {}", SIGUSR2 as i32));
        job.order(&format!("{taking} {}", signal as i32));
        send(&job, signal);
        expect(&job, signal);
        // Signals are passed on in order, so a second copy would come before this.
        job.signal(SIGUSR2);
        expect(&job, SIGUSR2);
        job.close_input();
        let run = job.finish();
        assert_eq!(
            (run.status, run.stdout.as_str()),
            (Some(0), ""),
            "{options:?} {taking}"
        );
    }
}

fn a_signal_to_rprof_arrives_once(case: &Case) {
    check_arrives_once(case, "work 1", |job, signal| job.signal(signal));
}

fn to_whole_job(job: &Job, signal: Signal) {
    killpg(job.pid(), signal).unwrap();
}

fn a_signal_to_the_whole_job_arrives_once(case: &Case) {
    check_arrives_once(case, "work 1", to_whole_job);
}

fn a_signal_to_the_job_reaches_a_program_in_its_own_group(case: &Case) {
    check_arrives_once(case, "setpgid 0", to_whole_job);
}

fn signals_in_quick_succession_all_arrive(case: &Case) {
    let (mut job, _) = Job::puppet(case, &[]);
    job.order(&format!("handle {}", SIGUSR1 as i32));
    for _ in 0..5 {
        job.signal(SIGUSR1);
        expect(&job, SIGUSR1);
    }
    job.close_input();
    assert_eq!(job.finish().whole().stdout, "");
}

fn a_hangup_under_nohup_changes_nothing(case: &Case) {
    let command = case.rprof_run(&[], case.program("puppet.c", &[]));
    let mut job = Job::start(case, after("trap '' HUP", &command));
    job.read_pid();
    to_whole_job(&job, SIGHUP);
    job.order("work 1000");
    job.close_input();
    job.finish().whole().assert_regions(&[("work", 1, 1000)]);
}

fn stopping_and_continuing_rprof_does_so_to_the_program(case: &Case) {
    let (mut job, puppet) = Job::puppet(case, &[]);
    // Job control passes over an orphaned group, which a session leader's own is.
    job.order("setpgid 0");
    job.signal(SIGTSTP);
    wait_until("both stop", || is_stopped(job.pid()) && is_stopped(puppet));
    job.signal(SIGCONT);
    job.order("work 1000");
    job.close_input();
    job.finish().whole().assert_regions(&[("work", 1, 1000)]);
}
