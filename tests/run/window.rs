//! `--delay` and `--duration`.

use libtest_mimic::Trial;

use crate::job::{Job, wait_until};
use crate::support::{Case, Profiled};

const STEP_FLOPS: u64 = 10_000_000;

pub fn trials() -> Vec<Trial> {
    crate::trials![
        only_the_window_is_measured,
        a_duration_alone_starts_with_the_program,
        a_delay_longer_than_the_program_measures_nothing,
    ]
}

/// Lets `steady.c` run until its window has closed, which has the profile saved.
fn past_window(case: &Case, options: &[&str]) -> Profiled {
    let mut job = Job::start(case, case.rprof_run(options, case.program("steady.c", &[])));
    wait_until("a profile is saved", || {
        case.directory.join("rprof.json").exists()
    });
    job.close_input();
    let run = job.finish().whole();

    // A step at either edge is seen in part.
    let step = run.region("step");
    let (calls, flops) = (step.calls.unwrap(), step.flops.value().unwrap());
    assert!(
        calls > 2 && flops.abs_diff(calls * STEP_FLOPS) <= 2 * STEP_FLOPS,
        "{calls} calls, {flops} FLOPs"
    );
    assert!(calls <= run.stdout.trim().parse().unwrap());
    assert_eq!(
        (
            run.region("throughout").calls,
            run.region("throughout").flops.value()
        ),
        (Some(1), Some(flops))
    );
    run.assert_no_warning("region-left-open");
    run
}

fn names(run: &Profiled) -> Vec<&str> {
    run.profile
        .regions
        .iter()
        .map(|row| row.name.as_str())
        .collect()
}

fn only_the_window_is_measured(case: &Case) {
    let run = past_window(case, &["--delay", "1", "--duration", "1"]);
    assert_eq!(names(&run), ["throughout", "step"]);
    assert_eq!(
        run.profile.total.flops.value(),
        run.region("step").flops.value()
    );
    let window = run.profile.window.unwrap();
    assert!(window.start >= 1.0 && window.end >= 2.0, "{window:?}");
}

fn a_duration_alone_starts_with_the_program(case: &Case) {
    let run = past_window(case, &["--duration", "1.5"]);
    assert_eq!(names(&run), ["early", "throughout", "step"]);
    assert_eq!(run.profile.window.unwrap().start, 0.0);
}

fn a_delay_longer_than_the_program_measures_nothing(case: &Case) {
    let run = case.finish(&mut case.rprof_run(&["--delay", "1000"], case.program("steady.c", &[])));
    assert_eq!((run.status, run.stdout.as_str()), (Some(0), "0\n"));
    assert_eq!(
        (
            run.profile.total.flops.value(),
            run.profile.total.seconds.value()
        ),
        (None, None)
    );
    run.assert_warns("window-empty", "--delay");
}
