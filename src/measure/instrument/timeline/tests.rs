use super::*;

fn counted(work: f64, cpu: f64) -> ThreadWork {
    ThreadWork {
        work,
        flops: work / 2.0,
        cpu,
        ..ThreadWork::default()
    }
}

fn traced(work: f64, cpu: f64, tracing_overhead: f64) -> ThreadWork {
    ThreadWork {
        traced_work: work,
        tracing_overhead,
        ..counted(work, cpu)
    }
}

fn timing(phases: &[(f64, &[ThreadWork])]) -> Timing {
    let mut timeline = Timeline::default();
    phases
        .iter()
        .for_each(|(elapsed, threads)| timeline.add_phase(*elapsed, [0.0; 2], threads));
    timeline.timing(0.0, 0.0)
}

#[test]
fn a_window_takes_the_rate_of_its_neighbours() {
    let result = timing(&[
        (1.0, &[counted(100.0, 1.0)]),
        (1.0, &[traced(20.0, 1.0, 1.0)]),
        (1.0, &[counted(100.0, 1.0)]),
    ]);
    assert!((result.seconds - 2.2).abs() < 1e-9 && result.error < 0.01 && !result.distorted);
}

#[test]
fn what_the_sampler_adds_to_sleeps_is_taken_from_the_kernels_time() {
    let thread = ThreadWork {
        system: 0.3,
        switching: 0.1,
        ..counted(100.0, 1.0)
    };
    let result = timing(&[(1.0, &[thread])]);
    let seconds = [result.seconds, result.cpu_seconds, result.system_seconds];
    assert_eq!(seconds.map(|it| (1e6 * it).round()), [9e5, 9e5, 2e5]);
}

#[test]
fn stops_take_no_more_than_the_kernels_time() {
    let thread = ThreadWork {
        system: 0.25,
        switching: 0.75,
        ..counted(100.0, 1.0)
    };
    let result = timing(&[(1.0, &[thread])]);
    assert_eq!([result.seconds, result.cpu_seconds], [0.75; 2]);
}

#[test]
fn a_sleep_in_a_window_keeps_its_time() {
    let result = timing(&[
        (1.0, &[counted(100.0, 1.0)]),
        (1.0, &[traced(1.0, 0.01, 0.01)]),
        (1.0, &[counted(100.0, 1.0)]),
    ]);
    assert!(result.seconds > 2.98, "{}", result.seconds);
}

#[test]
fn neighbours_that_disagree_widen_the_error_to_cover_both() {
    let result = timing(&[
        (1.0, &[counted(200.0, 1.0)]),
        (1.0, &[traced(50.0, 1.0, 1.0)]),
        (1.0, &[counted(50.0, 1.0)]),
    ]);
    let (low, high) = (
        result.seconds * (1.0 - result.error),
        result.seconds * (1.0 + result.error),
    );
    assert!(low <= 2.25 && high >= 3.0 - 1e-9, "{low} to {high}");
}

#[test]
fn a_row_that_was_only_ever_traced_is_distorted() {
    assert!(timing(&[(1.0, &[traced(10.0, 1.0, 1.0)])]).distorted);
}

#[test]
fn pauses_are_left_out() {
    let thread = ThreadWork {
        paused: 0.25,
        ..counted(1.0, 0.75)
    };
    assert_eq!(timing(&[(1.0, &[thread])]).seconds, 0.75);
}

#[test]
fn pauses_add_up_only_for_threads_that_take_turns() {
    let thread = |cpu| ThreadWork {
        paused: 0.25,
        ..counted(1.0, cpu)
    };
    let seconds = |cpu| timing(&[(1.0, &[thread(cpu), thread(cpu)])]).seconds;
    assert_eq!([0.25, 0.75].map(seconds), [0.5, 0.75]);
}

#[test]
fn a_wait_for_rprof_to_finish_with_a_child_is_left_out() {
    let mut timeline = Timeline::default();
    timeline.add_phase(1.0, [0.25, 0.0], &[counted(1.0, 0.5)]);
    assert_eq!(timeline.timing(0.0, 0.0).seconds, 0.75);
}

#[test]
fn threads_that_take_turns_are_one_unless_they_waited_for_a_cpu() {
    let (half, starved) = (
        counted(50.0, 0.5),
        ThreadWork {
            starved: 0.5,
            ..counted(50.0, 0.5)
        },
    );
    assert_eq!(timing(&[(1.0, &[half.clone(), half])]).threads, 1);
    assert_eq!(timing(&[(1.0, &[starved.clone(), starved])]).threads, 2);
}

#[test]
fn an_idle_pool_is_no_thread() {
    let spinner = ThreadWork {
        flops: 0.0,
        ..counted(90.0, 1.0)
    };
    assert_eq!(
        timing(&[(1.0, &[counted(100.0, 1.0), counted(40.0, 1.0), spinner])]).threads,
        2
    );
}

#[test]
fn a_wait_for_a_cpu_is_taken_out_as_far_as_rprof_can_have_had_it() {
    let thread = ThreadWork {
        starved: 0.5,
        ..counted(1.0, 0.5)
    };
    let mut timeline = Timeline::default();
    timeline.add_phase(1.0, [0.0, 0.25], &[thread]);
    let Timing { seconds, error, .. } = timeline.timing(0.0, 0.0);
    assert_eq!([seconds, error], [0.75, 1.0 / 3.0]);
}
