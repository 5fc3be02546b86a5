//! What a region covers.

use std::fs;

use libtest_mimic::Trial;
use nix::unistd::Pid;
use rprof::profile::Level;

use crate::compiler_finds;
use crate::job::Job;
use crate::support::Case;

pub fn trials() -> Vec<Trial> {
    crate::trials![
        nested_regions_are_inclusive,
        recursion_counts_an_operation_once,
        regions_may_overlap,
        equal_names_merge_across_threads,
        a_name_open_on_two_threads_counts_an_operation_once,
        threads_that_come_and_go_lose_nothing,
        equal_names_merge_across_processes_and_no_region_covers_a_child,
        only_the_main_threads_region_covers_others,
        scope_overrides_what_a_region_covers,
        a_region_covers_openmp_workers if compiler_finds(&[], "libgomp.so"),
        a_region_does_not_cover_a_thread_that_opens_it_too,
        regions_that_every_openmp_thread_opens_stay_apart if compiler_finds(&[], "libgomp.so"),
        two_million_calls_take_no_more_memory,
        a_region_spent_in_the_kernel_is_named,
    ]
}

fn nested_regions_are_inclusive(case: &Case) {
    let run = case.scene(&[], "nesting");
    run.assert_regions(&[("outer", 1, 310), ("inner", 4, 1300)]);
    assert_eq!(run.profile.total.flops.value(), Some(1311));
}

fn recursion_counts_an_operation_once(case: &Case) {
    case.scene(&[], "recursion")
        .assert_regions(&[("even", 500, 1000), ("odd", 500, 999)]);
}

fn regions_may_overlap(case: &Case) {
    case.scene(&[], "overlap")
        .assert_regions(&[("first", 1, 11), ("second", 1, 110)]);
}

fn equal_names_merge_across_threads(case: &Case) {
    for options in [&[][..], &["--twice"]] {
        case.scene(options, "threads")
            .assert_regions(&[("all", 1, 400_040), ("task", 4000, 400_000)]);
    }
}

fn a_name_open_on_two_threads_counts_an_operation_once(case: &Case) {
    case.scene(&[], "same_name")
        .assert_regions(&[("task", 2, 11)]);
}

fn threads_that_come_and_go_lose_nothing(case: &Case) {
    let run = case.scene(&[], "thread_churn");
    run.assert_regions(&[("task", 300, 3000)]);
    assert_eq!(run.region("task").threads, Some(1));
}

fn equal_names_merge_across_processes_and_no_region_covers_a_child(case: &Case) {
    for options in [&[][..], &["--twice"]] {
        let run = case.scene(options, "processes");
        run.assert_regions(&[("parent", 1, 1), ("task", 3, 111)]);
        assert_eq!(run.profile.total.flops.value(), Some(1111));
    }
}

fn only_the_main_threads_region_covers_others(case: &Case) {
    case.scene(&[], "scope")
        .assert_regions(&[("main", 1, 11), ("worker", 1, 10)]);
}

fn scope_overrides_what_a_region_covers(case: &Case) {
    case.scene(&["--scope", "thread"], "scope")
        .assert_regions(&[("main", 1, 1), ("worker", 1, 10)]);
    case.scene(&["--scope", "process"], "scope")
        .assert_regions(&[("main", 1, 11), ("worker", 1, 11)]);
}

fn a_region_covers_openmp_workers(case: &Case) {
    let program = case.program("openmp.c", &["-fopenmp"]);
    // Workers that spin make no system call between one parallel section and the next.
    for policy in ["passive", "active"] {
        let run = case
            .finish(case.rprof_run(&[], &program).env("OMP_WAIT_POLICY", policy))
            .whole();
        run.assert_regions(&[("parallel", 20, 6_000_000)]);
    }
}

fn a_region_does_not_cover_a_thread_that_opens_it_too(case: &Case) {
    for options in [&[][..], &["--twice"]] {
        case.scene(options, "opened_by_all")
            .assert_regions(&[("outer", 1, 1_100_211), ("task", 2, 211)]);
    }
}

fn regions_that_every_openmp_thread_opens_stay_apart(case: &Case) {
    const SCALED: u64 = 10 << 20;
    let program = case.program("openmp_nowait.c", &["-fopenmp"]);
    let run = case.finish(&mut case.rprof_run(&["--twice"], program));
    let run = run.whole();
    run.assert_regions(&[
        ("all", 1, SCALED + 30_000_000),
        ("scale", 20, SCALED),
        ("iterate", 20, 30_000_000),
    ]);
    let bytes = |name| run.region(name).bytes_at(Level::L2).unwrap();
    assert!(bytes("iterate") < bytes("scale") / 100);
    let parts = &run.region("iterate").detail.as_ref().unwrap().parts;
    assert!(parts.iter().all(|part| part.name != "scale"), "{parts:?}");
}

fn two_million_calls_take_no_more_memory(case: &Case) {
    let (mut job, puppet) = Job::puppet(case, &[]);
    let bytes_after = |command| {
        job.order(command);
        resident_bytes(job.pid()) + resident_bytes(puppet)
    };
    let (before, after) = (bytes_after("calls 1000000"), bytes_after("calls 2000000"));
    // The first window fills a trace ring and a cache model of fixed size, perhaps only now.
    assert!(after < before + 8_000_000, "{before} bytes grew to {after}");
    job.close_input();
    let run = job.finish().whole();
    run.assert_regions(&[("short", 3_000_000, 6_000_000)]);
    run.assert_warns("marker-cost", "\"short\"");
}

fn a_region_spent_in_the_kernel_is_named(case: &Case) {
    case.scene(&[], "in_kernel")
        .assert_warns("kernel-time", "\"zeroes\"");
}

fn resident_bytes(pid: Pid) -> u64 {
    let pages = fs::read_to_string(format!("/proc/{pid}/statm")).unwrap();
    4096 * pages.split(' ').nth(1).unwrap().parse::<u64>().unwrap()
}
