//! Programs with LeakSanitizer, which traces its own process as that exits.

use std::process::Command;

use libtest_mimic::Trial;

use crate::compiler_finds;
use crate::support::{Case, Profiled};

pub fn trials() -> Vec<Trial> {
    let has = |library| compiler_finds(&[], library);
    crate::trials![
        address_sanitizer_behaves_as_it_does_natively if has("libasan.so"),
        leaks_are_checked_outside_the_window if has("libasan.a"),
        leaks_are_checked_in_a_child_and_in_a_followed_native_run if has("liblsan.so"),
        a_leak_check_before_the_exit_is_a_gap if has("libasan.so"),
    ]
}

#[track_caller]
fn assert_reports_the_leak(run: &Profiled) {
    let summary = "Sanitizer: 1234 byte(s) leaked in 1 allocation(s)";
    assert!(run.stderr.contains(summary), "{}", run.stderr);
    assert!(!run.profile.partial, "{}", run.stderr);
}

fn address_sanitizer_behaves_as_it_does_natively(case: &Case) {
    let program = case.program("leaky.c", &["-fsanitize=address"]);
    let clean = case
        .finish(case.rprof_run(&[], &program).arg("clean"))
        .whole();
    assert_eq!(clean.stdout, "done\n");
    clean.assert_regions(&[("work", 1, 1000)]);

    let native = Command::new(&program).arg("leak").output().unwrap();
    let leaky = case.finish(case.rprof_run(&[], &program).arg("leak"));
    assert_reports_the_leak(&leaky);
    assert_eq!(leaky.status, native.status.code());
    assert_eq!(leaky.stdout.as_bytes(), native.stdout);
}

fn leaks_are_checked_outside_the_window(case: &Case) {
    let program = case.program("leaky.c", &["-fsanitize=address", "-static-libasan"]);
    for window in [["--delay", "60"], ["--duration", "0.1"]] {
        let run = case.finish(case.rprof_run(&window, &program).arg("slow"));
        assert_eq!(
            (run.status, &*run.stdout),
            (Some(0), "done\n"),
            "{}",
            run.stderr
        );
    }
}

fn leaks_are_checked_in_a_child_and_in_a_followed_native_run(case: &Case) {
    case.program("leaky.c", &["-fsanitize=leak"]);
    let mut command = case.rprof_run(&["--twice"], "sh");
    command.args(["-c", "./leaky leak; ./leaky clean"]);
    let run = case
        .finish(command.env("RPROF_OTHER_MARKERS", "always"))
        .whole();
    assert_reports_the_leak(&run);
    run.assert_regions(&[("work", 2, 2000)]);
    run.assert_no_warning("runs-differ");
}

fn a_leak_check_before_the_exit_is_a_gap(case: &Case) {
    let program = case.program("leaky.c", &["-fsanitize=address"]);
    let run = case.finish(case.rprof_run(&[], program).arg("early"));
    assert_eq!(
        (run.status, &*run.stdout),
        (Some(0), "done\n"),
        "{}",
        run.stderr
    );
    run.assert_warns("uncounted", "LeakSanitizer");
}
