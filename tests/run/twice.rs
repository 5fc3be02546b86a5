//! `--twice`: input for both runs, and runs that differ.

use std::fs::{self, File};
use std::io::{Seek, SeekFrom};
use std::os::unix::net::UnixStream;
use std::process::Command;

use libtest_mimic::Trial;
use nix::sys::signal::Signal::SIGTERM;
use rprof::profile::Source;

use crate::job::{Job, wait_until};
use crate::support::{Case, Profiled};
use crate::{some_cpu, through};

pub fn trials() -> Vec<Trial> {
    crate::trials![
        time_is_native_and_output_is_the_first_runs,
        a_file_is_rewound_to_where_it_stood,
        a_pipe_is_replayed,
        input_that_does_not_block_is_waited_for,
        endless_input_need_not_be_read,
        input_too_long_to_keep_gives_time_alone,
        no_second_run_follows_a_signal,
        a_signal_in_the_second_run_keeps_its_part,
        another_exit_status_is_a_difference,
        another_number_of_calls_is_a_difference,
        a_restart_from_a_checkpoint_is_a_difference,
        a_loop_bound_by_the_clock_is_a_difference,
        a_first_run_that_waits_is_no_difference,
    ]
}

fn shell(case: &Case, script: &str) -> Command {
    let mut command = case.rprof_run(&["--twice"], "sh");
    command.args(["-c", script]);
    command
}

fn log(case: &Case) -> String {
    fs::read_to_string(case.directory.join("log")).unwrap_or_default()
}

fn time_is_native_and_output_is_the_first_runs(case: &Case) {
    case.program("regions.c", &[]);
    let run = case.finish(&mut shell(
        case,
        "echo ran >>log; cat log; cat log >&2; ./regions one_task; exit 3",
    ));
    assert_eq!(
        (run.status, run.stdout.as_str(), log(case).as_str()),
        (Some(3), "ran\n", "ran\nran\n")
    );
    assert!(run.stderr.starts_with("ran\n\n"), "{}", run.stderr);
    assert!(
        run.profile
            .passes
            .iter()
            .map(|pass| &pass.kind)
            .eq(["native", "instrumented"])
    );
    run.assert_regions(&[("task", 1, 100)]);
    let row = run.region("task");
    assert_eq!(
        [row.seconds.source(), row.flops.source()],
        [Some(&Source::Native), Some(&Source::Instrumented)]
    );
}

fn a_file_is_rewound_to_where_it_stood(case: &Case) {
    let path = case.directory.join("input");
    fs::write(&path, "one\ntwo\nthree\n").unwrap();
    let mut input = File::open(path).unwrap();
    input.seek(SeekFrom::Start(4)).unwrap();
    case.finish(shell(case, "read line; echo $line >>log").stdin(input.try_clone().unwrap()))
        .whole();
    assert_eq!(
        (log(case).as_str(), input.stream_position().unwrap()),
        ("two\ntwo\n", 8)
    );
}

fn a_pipe_is_replayed(case: &Case) {
    let text: String = (0..100_000).map(|number| format!("{number}\n")).collect();
    let mut job = Job::start(case, shell(case, "cat >>log"));
    job.write(&text);
    job.close_input();
    job.finish().whole();
    assert!(log(case) == text.repeat(2));
}

fn input_that_does_not_block_is_waited_for(case: &Case) {
    let (stdin, input) = UnixStream::pair().unwrap();
    stdin.set_nonblocking(true).unwrap();
    let mut job = Job::start_reading(
        case,
        shell(case, "echo ready; cat >>log"),
        stdin.into(),
        input.into(),
    );
    assert_eq!(job.read_line(), "ready");
    job.write("late\n");
    job.close_input();
    job.finish().whole();
    assert_eq!(log(case), "late\nlate\n");
}

fn endless_input_need_not_be_read(case: &Case) {
    case.finish(&mut through(
        &["sh", "-c", "yes | \"$@\"", "sh"],
        &shell(case, "head -n 1 >>log"),
    ))
    .whole();
    assert_eq!(log(case), "y\ny\n");
}

fn input_too_long_to_keep_gives_time_alone(case: &Case) {
    // The limit is 40 or 80 MB, as the shell has it.
    let script = "ulimit -f 80000; head -c 90000000 /dev/zero | \"$@\"";
    let run = case.finish(&mut through(
        &["sh", "-c", script, "sh"],
        &shell(case, "wc -c >>log"),
    ));
    assert_eq!((run.status, log(case).as_str()), (Some(0), "90000000\n"));
    assert_eq!(run.profile.total.flops.value(), None);
    run.assert_warns("no-second-run", "Give it as a file");
}

fn no_second_run_follows_a_signal(case: &Case) {
    let run = case.finish(&mut shell(case, "echo ran >>log; kill -9 $$"));
    assert_eq!(
        (run.status, run.profile.partial, log(case).as_str()),
        (Some(137), true, "ran\n")
    );
    assert!(
        run.profile.total.flops.value().is_none() && run.profile.total.seconds.value().is_some()
    );
    run.assert_warns("no-second-run", "signal");
}

fn a_signal_in_the_second_run_keeps_its_part(case: &Case) {
    case.program("regions.c", &[]);
    let script = "./regions one_task; echo ran >>log; mkdir first || exec sleep 1000";
    let job = Job::start(case, shell(case, script));
    wait_until("the second run has worked", || log(case) == "ran\nran\n");
    job.signal(SIGTERM);
    let run = job.finish();
    assert_eq!((run.status, run.profile.partial), (Some(143), true));
    run.assert_regions(&[("task", 1, 100)]);
    run.assert_warns("no-second-run", "did not reach its end");
}

fn rerun(case: &Case, how: &str) -> Profiled {
    case.finish(
        case.rprof_run(&["--twice"], case.program("rerun.c", &[]))
            .arg(how),
    )
    .whole()
}

#[track_caller]
fn assert_falls_back(run: &Profiled, mention: &str) {
    run.assert_warns("runs-differ", mention);
    for row in run.profile.regions.iter().chain([&run.profile.total]) {
        assert_eq!(row.seconds.source().cloned().unwrap(), Source::Instrumented);
    }
}

fn another_exit_status_is_a_difference(case: &Case) {
    assert_falls_back(&rerun(case, "status"), "status 0 and the second with 3");
}

fn another_number_of_calls_is_a_difference(case: &Case) {
    let run = rerun(case, "calls");
    assert_falls_back(&run, "\"solve\" had 5 calls and then 4");
    run.assert_regions(&[("solve", 4, 4000)]);
}

fn a_restart_from_a_checkpoint_is_a_difference(case: &Case) {
    let run = rerun(case, "restart");
    assert_falls_back(&run, "untraced rate");
    run.assert_regions(&[("solve", 1, 20_000_000)]);
}

/// Tracing slows a triad in L1 by itself, and a larger one mostly by sharing its core.
fn a_loop_bound_by_the_clock_is_a_difference(case: &Case) {
    let program = case.program("streams.c", &[]);
    for elements in [512, 400_000] {
        let mut command = case.rprof_run(&["--twice"], &program);
        command.args(["triad", &elements.to_string(), "0", "1000000"]);
        let mut command = through(&["taskset", "-c", &some_cpu()], &command);
        // Other load may slow the first run as much, and then there is no difference to find.
        let did_less = |run: &Profiled| {
            let first = 2 * elements * run.stdout.trim().parse::<u64>().unwrap();
            run.region("sweep").flops.value().unwrap() < first / 4 * 3
        };
        let mut runs = (0..10).map(|_| case.finish(&mut command).whole());
        assert_falls_back(&runs.find(did_less).unwrap(), "\"sweep\"");
    }
}

fn a_first_run_that_waits_is_no_difference(case: &Case) {
    let run = rerun(case, "cold");
    run.assert_no_warning("runs-differ");
    // Whatever held the first run up is in its time, and the error bar says so.
    assert!(run.region("solve").seconds.error().is_some());
}
