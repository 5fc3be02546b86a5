//! One self-checking program for each thing that a program may do.

use std::fs;
use std::path::Path;

use libtest_mimic::Trial;

use crate::runs::{Mode, compile, natively, output, tallied_flops};
use crate::support::{Case, Profiled, cpu_has, succeeds, trial};

const PLAIN: [&str; 28] = [
    "fast_timer",
    "signals_between_threads",
    "fault_context",
    "bad_jumps",
    "run_off_code",
    "alternate_stack",
    "real_time_signals",
    "all_blocked",
    "own_sigtrap",
    "job_control",
    "restarted_calls",
    "longjmp",
    "ucontext",
    "many_threads",
    "main_thread_exits",
    "exit_while_translating",
    "fork",
    "vfork",
    "posix_spawn",
    "exec_from_thread",
    "pipeline",
    "rewritten_code",
    "address_space_limit",
    "red_zone",
    "live_flags",
    "superblocks",
    "counted_loops",
    "rewritten_loops",
];

pub fn trials() -> Vec<Trial> {
    let mut trials = Vec::new();
    let mut add = |name: &str, can_run, source: String, flags: &'static [&str]| {
        trials.push(trial(&format!("behaviour::{name}"), can_run, move |case| {
            check(case, &compile(case, &source, flags))
        }));
    };
    for name in PLAIN {
        add(name, true, format!("{name}.c"), &[]);
    }
    let has_cpp = succeeds(&["c++", "--version"]);
    add(
        "exceptions",
        has_cpp,
        "exceptions.cpp".into(),
        &["-fnon-call-exceptions"],
    );
    add(
        "cancellation",
        true,
        "cancellation.c".into(),
        &["-fexceptions"],
    );
    add("rep_strings", true, "rep_strings.c".into(), &[]);
    add("masks_avx2", cpu_has("avx2"), "masks_avx2.c".into(), &[]);
    add(
        "masks_avx512",
        cpu_has("avx512bw"),
        "masks_avx512.c".into(),
        &[],
    );
    add(
        "fp16",
        cpu_has("avx512_fp16"),
        "half_precision.c".into(),
        &[],
    );
    add(
        "bf16",
        cpu_has("avx512_bf16"),
        "half_precision.c".into(),
        &["-DBF16"],
    );
    let has_static_libc = succeeds(&["sh", "-c", "test -f \"$(cc -print-file-name=libc.a)\""]);
    add("pie", true, "linkage.c".into(), &["-fPIE", "-pie"]);
    add("fixed_address", true, "linkage.c".into(), &["-no-pie"]);
    add("static", has_static_libc, "linkage.c".into(), &["-static"]);
    add(
        "static_pie",
        has_static_libc,
        "linkage.c".into(),
        &["-fPIE", "-static-pie"],
    );

    for (name, flags) in [("musl", &[][..]), ("static_musl", &["-static"])] {
        trials.push(trial(
            &format!("behaviour::{name}"),
            succeeds(&["musl-gcc", "--version"]),
            |case| {
                check(
                    case,
                    &case.compile_with("musl-gcc", "tests/translator/programs/linkage.c", flags),
                )
            },
        ));
    }
    trials.push(trial("behaviour::dlopen", true, dlopen));
    trials.push(trial("behaviour::flipped_code", true, flipped_code));
    for (how, reason) in [
        ("gs", "GS register"),
        ("far", "far jump"),
        ("rseq", "restartable sequence"),
        ("step", "single-step"),
        ("marker", "faulted in a marker"),
    ] {
        trials.push(trial(&format!("uncounted::{how}"), true, move |case| {
            carries_on_natively(case, how, reason)
        }));
    }
    trials
}

fn check(case: &Case, program: &Path) {
    natively(case, program, &[]);
    for mode in Mode::ALL {
        let run = mode.profile(case, program, &[]);
        let flops = tallied_flops(case);
        assert!(flops > 0);
        assert_eq!(run.profile.total.flops.value(), Some(flops), "{mode:?}");
        check_bytes(&run);
    }
}

/// A region that is named `what: loads 1, stores 2` moves that much more than an empty one.
fn check_bytes(run: &Profiled) {
    for row in &run.profile.regions {
        if let Some((_, expected)) = row.name.split_once(": ") {
            let empty = run.region("nothing");
            let loads = row.load_bytes.unwrap() - empty.load_bytes.unwrap();
            let stores = row.store_bytes.unwrap() - empty.store_bytes.unwrap();
            assert_eq!(
                format!("loads {loads}, stores {stores}"),
                expected,
                "{}",
                row.name
            );
        }
    }
}

fn dlopen(case: &Case) {
    for adds in [2, 5] {
        let library = compile(
            case,
            "plugin.c",
            &["-shared", "-fPIC", &format!("-DADDS={adds}")],
        );
        fs::rename(library, case.directory.join(format!("plugin{adds}"))).unwrap();
    }
    check(case, &compile(case, "dlopen.c", &["-ldl"]));
}

/// A limit on file size shrinks the counter arrays, so that they would fill soon.
fn flipped_code(case: &Case) {
    let rprof = Mode::Counting.command(case, compile(case, "flipped_code.c", &[]));
    let mut limited = std::process::Command::new("sh");
    limited
        .args(["-c", "ulimit -f 1000000 && exec \"$@\"", "sh"])
        .arg(rprof.get_program())
        .args(rprof.get_args());
    let run = case
        .collect(output(limited.current_dir(&case.directory)))
        .whole();
    assert_eq!(run.profile.total.flops.value(), Some(tallied_flops(case)));
}

fn carries_on_natively(case: &Case, how: &str, reason: &str) {
    let program = compile(case, "untranslatable.c", &[]);
    natively(case, &program, &[how]);
    let run = case.collect(output(Mode::Default.command(case, &program).arg(how)));
    assert_eq!(run.status, Some(0), "{}", run.stderr);
    let warned = run
        .warnings("uncounted")
        .iter()
        .any(|message| message.contains(reason));
    assert!(warned && run.profile.partial, "{}", run.stderr);
    assert_eq!(run.profile.total.flops.value(), Some(tallied_flops(case)));
}
