//! The program, or rprof itself, ends early.

use std::os::unix::process::ExitStatusExt;
use std::process::{Command, Stdio};
use std::time::Duration;

use libtest_mimic::Trial;
use nix::sys::signal::{Signal::SIGKILL, kill};

use crate::job::Job;
use crate::support::{Case, trial};

pub fn trials() -> Vec<Trial> {
    let mut trials = crate::trials![
        a_child_that_outlives_the_program_runs_on,
        the_program_survives_rprof_being_killed_while_it_waits,
        the_program_survives_rprof_being_killed_at_any_moment,
        a_program_that_rprof_was_starting_runs_whole_or_not_at_all,
    ];
    for (ending, status) in [("crash", 139), ("abort", 134), ("_exit", 0), ("kill", 137)] {
        let name = format!("endings::what_came_before_{ending}_is_saved_as_partial");
        trials.push(trial(&name, true, move |case| {
            check_early_end(case, ending, status)
        }));
    }
    trials
}

fn check_early_end(case: &Case, ending: &str, status: i32) {
    let (job, puppet) = Job::puppet(case, &[]);
    job.order("work 1000");
    job.order("open 10");
    match ending {
        "kill" => kill(puppet, SIGKILL).unwrap(),
        command => job.write(&format!("{command} 0\n")),
    }
    let run = job.finish();
    assert_eq!(
        (run.status, run.profile.exit_code, run.profile.partial),
        (Some(status), Some(status), true)
    );
    run.assert_regions(&[("work", 1, 1000), ("open", 1, 10)]);
    assert!(
        run.stderr.to_lowercase().contains("partial"),
        "{}",
        run.stderr
    );
}

fn a_child_that_outlives_the_program_runs_on(case: &Case) {
    let (mut job, _) = Job::puppet(case, &[]);
    // In one write, so that the child cannot take the second line.
    job.order("child 0\nexit 0");
    assert!(job.wait().success());
    job.close_input();
    let run = job.finish();
    assert_eq!(run.stdout, "child done\n");
    run.assert_warns("children-outlived", "still running");
}

fn the_program_survives_rprof_being_killed_while_it_waits(case: &Case) {
    let (mut job, _) = Job::puppet(case, &[]);
    job.order("work 1000");
    job.signal(SIGKILL);
    job.wait();
    job.order("calls 1000");
    job.close_input();
    assert_eq!(job.output().stderr, b"");
}

fn the_program_survives_rprof_being_killed_at_any_moment(case: &Case) {
    let program = case.program("busy.c", &["-lm"]);
    let native = Command::new(&program)
        .stdin(Stdio::null())
        .output()
        .unwrap();
    let expected = native.stdout.strip_prefix(b"started\n").unwrap();
    for _ in 0..16 {
        let mut job = Job::start(case, case.rprof_run(&[], &program));
        assert_eq!(job.read_line(), "started");
        let moment = kill_within(&mut job, 0.4);
        let output = job.output();
        assert_eq!(output.stdout, expected, "after {moment:?}: {output:?}");
    }
}

fn a_program_that_rprof_was_starting_runs_whole_or_not_at_all(case: &Case) {
    for _ in 0..40 {
        let mut command = case.rprof_run(&[], "sh");
        command.args(["-c", "echo begun; cat; echo ended"]);
        let mut job = Job::start(case, command);
        let moment = kill_within(&mut job, 0.06);
        let output = job.output();
        assert!(
            matches!(&output.stdout[..], b"" | b"begun\nended\n"),
            "after {moment:?}: {output:?}"
        );
    }
}

/// Kills rprof, then ends the program's input. Most moments are early, while code is being translated.
fn kill_within(job: &mut Job, seconds: f64) -> Duration {
    let moment = Duration::from_secs_f64(seconds * fastrand::f64().powi(2));
    std::thread::sleep(moment);
    job.signal(SIGKILL);
    assert_eq!(job.wait().signal(), Some(SIGKILL as i32));
    job.close_input();
    moment
}
