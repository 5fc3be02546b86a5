//! Markers that are unbalanced, and limits of rprof's and of the system's.

use std::process::Command;

use libtest_mimic::Trial;

use crate::job::Job;
use crate::support::{Case, stdout_of, succeeds};
use crate::{after, through};

const WITHOUT_LOCKING_PRIVILEGE: &[&str] = &["setpriv", "--bounding-set=-ipc_lock"];

pub fn trials() -> Vec<Trial> {
    crate::trials![
        an_end_without_a_begin_is_named_once,
        a_region_left_open_is_named_once,
        a_region_left_open_ends_with_its_thread,
        names_hold_any_text,
        a_shadow_stack_is_refused_and_named,
        names_are_cut_at_4096_bytes,
        regions_deeper_than_128_are_null,
        names_after_the_4096th_are_left_out,
        regions_nested_in_too_many_orders_are_null,
        a_limit_on_address_space_changes_no_count,
        markers_with_no_room_to_start_are_reported,
        the_first_marker_needs_no_descriptor_room_or_variable,
        memory_is_locked_as_it_is_natively if succeeds(&[WITHOUT_LOCKING_PRIVILEGE, &["true"]].concat()),
    ]
}

fn a_shadow_stack_is_refused_and_named(case: &Case) {
    let run = (case.finish(&mut case.rprof_run(&[], case.program("shadow_stack.c", &[])))).whole();
    assert_eq!(run.stdout, libc::EOPNOTSUPP.to_string());
    run.assert_warns("shadow-stack-refused", "ran without one");
}

fn an_end_without_a_begin_is_named_once(case: &Case) {
    let run = case.scene(&[], "stray_end");
    run.assert_warns("end-without-begin", "\"stray\"");
    run.assert_regions(&[("good", 1, 11)]);
}

fn a_region_left_open_is_named_once(case: &Case) {
    for options in [&[][..], &["--twice"]] {
        let run = case.scene(options, "left_open");
        run.assert_warns("region-left-open", "for \"open\".");
        run.assert_regions(&[("good", 1, 11), ("open", 1, 110)]);
    }
}

fn a_region_left_open_ends_with_its_thread(case: &Case) {
    for options in [&[][..], &["--twice"]] {
        let run = case.scene(options, "left_open_by_thread");
        run.assert_regions(&[("good", 1, 200_000_000), ("open", 1, 10)]);
        // If its clock ran on, it would span the other region.
        assert!(
            run.region("open").seconds.value() < run.region("good").seconds.value(),
            "{}",
            run.stderr
        );
    }
}

fn names_hold_any_text(case: &Case) {
    let run = case.scene(&["--twice"], "names");
    run.assert_regions(&[
        ("résumé 行列 \"\\\n\x1b[2J", 1, 1),
        ("", 1, 2),
        ("total", 1, 3),
        ("\\xfe", 1, 4),
        ("\\xff", 1, 5),
        (&"x".repeat(4096), 1, 6),
        (&("x".repeat(4095) + "y"), 1, 7),
        ("x", 1, 8),
    ]);
    run.assert_no_warning("name-too-long");
    assert_eq!(run.profile.total.flops.value(), Some(36));
    assert!(!run.stderr.contains('\x1b'));
}

fn names_are_cut_at_4096_bytes(case: &Case) {
    let run = case.scene(&[], "long_names");
    run.assert_regions(&[(&"x".repeat(4096), 2, 11)]);
    run.assert_warns("name-too-long", "4096");
}

fn regions_deeper_than_128_are_null(case: &Case) {
    for options in [&[][..], &["--twice"]] {
        let run = case.scene(options, "too_deep");
        let flops =
            ["r0", "r127", "r128", "r129", "after"].map(|name| run.region(name).flops.value());
        assert_eq!(flops, [Some(130), Some(3), None, None, Some(7)]);
        assert!(
            run.region("r128").seconds.value().is_none()
                && run.region("r128").counts().all(|it| it.source().is_none())
        );
        run.assert_warns("regions-too-deep", ": \"r128\", \"r129\".");
        run.assert_no_warning("end-without-begin");
    }
}

fn names_after_the_4096th_are_left_out(case: &Case) {
    let run = case.scene(&[], "too_many");
    let names: Vec<_> = (0..4096).map(|number| format!("r{number}")).collect();
    run.assert_regions(&Vec::from_iter(
        names.iter().map(|name| (name.as_str(), 1, 3)),
    ));
    run.assert_warns("too-many-regions", "4096");
    assert_eq!(run.profile.total.flops.value(), Some(4100 * 3));
}

fn regions_nested_in_too_many_orders_are_null(case: &Case) {
    let run = case.scene(&[], "too_many_orders");
    assert!(
        run.warnings("too-many-regions")
            .iter()
            .any(|message| message.contains("16384"))
    );
    assert_eq!(run.profile.total.flops.value(), Some(130 * 130));
    assert_eq!(run.profile.regions.len(), 260);
    assert!(
        run.profile
            .regions
            .iter()
            .all(|row| matches!(row.flops.value(), None | Some(130)))
    );
    assert_eq!(run.region("r129").flops.value(), None);
}

fn a_limit_on_address_space_changes_no_count(case: &Case) {
    let mut command = case.rprof_run(&[], case.program("regions.c", &[]));
    let run = case
        .finish(&mut after("ulimit -v 1000000", command.arg("threads")))
        .whole();
    run.assert_regions(&[("all", 1, 400_040), ("task", 4000, 400_000)]);
}

fn markers_with_no_room_to_start_are_reported(case: &Case) {
    let command = case.rprof_run(&[], case.program("puppet.c", &["-DHOARD_AT_LOAD"]));
    let mut job = Job::start(case, after("ulimit -v 1000000", &command));
    job.read_pid();
    job.order("work 10");
    job.close_input();
    let run = job.finish();
    run.assert_warns("markers-not-connected", "ulimit -v");
    assert_eq!(
        (run.status, run.profile.total.flops.value()),
        (Some(0), Some(10))
    );
}

fn memory_is_locked_as_it_is_natively(case: &Case) {
    let program = case.program("locks_memory.c", &[]);
    // Current and future, current alone, on fault, and over the limit.
    for (flags, limit, result) in [
        ("3", 8192, 0),
        ("1", 8192, 0),
        ("7", 8192, 0),
        ("3", 1024, -1),
    ] {
        let limited = |command: &mut Command| {
            let command = command.arg(flags).current_dir(&case.directory);
            let command = after(&format!("ulimit -l {limit}"), command);
            through(WITHOUT_LOCKING_PRIVILEGE, &command)
        };
        let numbers = |text: &str| -> Vec<i64> {
            text.split_whitespace()
                .map(|it| it.parse().unwrap())
                .collect()
        };
        let native = numbers(&stdout_of(&mut limited(&mut Command::new(&program))));
        let run = case
            .finish(&mut limited(&mut case.rprof_run(&[], &program)))
            .whole();
        let found = numbers(&run.stdout);
        assert_eq!((found[0], found[1]), (result, native[1]), "{flags}");
        // The stack's size in KiB depends on the environment.
        assert!(found[2].abs_diff(native[2]) <= 16, "{found:?} {native:?}");
        run.assert_regions(&[("before", 1, 10), ("after", 1, 100)]);
    }
}

fn the_first_marker_needs_no_descriptor_room_or_variable(case: &Case) {
    let command = case.rprof_run(&[], case.program("puppet.c", &[]));
    let mut job = Job::start(case, after("ulimit -v 1000000; ulimit -Sn 64", &command));
    job.read_pid();
    for order in ["descriptors 0", "clearenv 0", "hoard 0", "work 10"] {
        job.order(order);
    }
    job.close_input();
    job.finish().whole().assert_regions(&[("work", 1, 10)]);
}
