//! The whole path through the real kernel. It needs no PMU.

use std::fs;
use std::io::{BufRead, BufReader, Write};
use std::os::unix::process::CommandExt;
use std::process::{Child, ChildStdout, Command, Output, Stdio};
use std::time::Duration;

use libtest_mimic::Trial;
use nix::sys::resource::{Resource, getrlimit, setrlimit};
use rprof::measure::counters::Pmus;
use rprof::profile::{Level, Source};
use rprof_process::Privileges;

use crate::support::{Case, Profiled, RPROF, succeeds, trial};
use crate::weighted::{self, assert_exact, may_count};

const OWN_SET: [&str; 2] = ["--events", "events.toml"];
const TSC_AS_UNCORE: &str = "[[uncore]]\nevents.tsc = \"msr/tsc/\"\nformulas.DRAM = \"64 * tsc\"\n";
/// It opens and runs, and never counts.
const DEAD_SET: &str =
    "name = \"dead\"\n[[core]]\nevents.none = \"dummy\"\nformulas.flops = \"none\"\n";

pub fn trials() -> Vec<Trial> {
    let (pmus, privileges, counts) = (
        Pmus::of_this_machine(),
        Privileges::of_this_process(),
        may_count(),
    );
    let has_pmu = !pmus.of_cores().is_empty();
    let has_tsc = counts && pmus.has("msr");
    let sees_sockets = privileges.may_monitor || privileges.paranoid <= Some(0);
    vec![
        trial(
            "breakpoints give the exact weighted FLOPs of regions",
            counts,
            exact,
        ),
        trial(
            "functions get their FLOPs from samples of the events",
            counts,
            functions,
        ),
        trial(
            "a region can cover its own thread alone",
            counts,
            thread_scope,
        ),
        trial(
            "a region does not cover a thread that opens it too",
            counts,
            rejoin,
        ),
        trial(
            "rprof raises its descriptor limit, but not the program's",
            counts,
            descriptors,
        ),
        trial(
            "threads that could not be counted are reported",
            counts,
            out_of_descriptors,
        ),
        trial(
            "a window that never opens has no figures",
            counts,
            empty_window,
        ),
        trial(
            "the TSC goes through the path of the uncore",
            has_tsc && sees_sockets,
            uncore,
        ),
        trial(
            "a denied uncore gives the command that allows it",
            has_tsc && matches!(privileges.paranoid, Some(1 | 2)),
            denied_uncore,
        ),
        trial(
            "both back ends agree on right weights and not on wrong ones",
            counts,
            both,
        ),
        trial(
            "counters that read zero fail the self-check",
            counts,
            dead_counters,
        ),
        trial(
            "counters that pass the self-check are chosen",
            counts,
            passing,
        ),
        trial(
            "samples that found no room are reported",
            counts,
            lost_samples,
        ),
        trial(
            "without a PMU auto falls back and counters fails",
            !has_pmu,
            no_pmu,
        ),
        trial(
            "a denied perf_event_open gives its cause and next step",
            true,
            denied,
        ),
        trial("a window covers its own part of the run", counts, window),
        trial(
            "ignored signals neither fail nor prolong a wait",
            counts,
            ignored_signals,
        ),
        trial(
            "the program runs on when rprof is killed between markers",
            counts,
            killed,
        ),
        trial("options that cannot work are refused", true, refusals),
        trial(
            "doctor knows that a namespace's root may count no more",
            matches!(privileges.paranoid, Some(1 | 2)) && succeeds(&["unshare", "-Ur", "true"]),
            namespace_root,
        ),
        trial(
            "both back ends use no counts that missed threads",
            counts,
            both_out_of_descriptors,
        ),
    ]
}

fn run_weighted(case: &Case, backend: &str, more_events: &str) -> Profiled {
    let program = weighted::build(case, more_events);
    case.finish(&mut case.rprof_run_with(backend, &OWN_SET, program))
        .whole()
}

fn stderr(output: &Output) -> String {
    String::from_utf8_lossy(&output.stderr).into()
}

fn exact(case: &Case) {
    let run = run_weighted(case, "counters", "");
    assert_exact(&run);
    let row = run.region("scalar");
    assert_eq!(
        (
            &row.flops.source().cloned().unwrap(),
            &row.seconds.source().cloned().unwrap()
        ),
        (&Source::Counters, &Source::Native)
    );
    assert!(row.marker_seconds.is_some() && row.cpu_seconds.is_some() && row.threads == Some(1));
    assert!(
        Level::ALL
            .iter()
            .all(|&level| row.bytes_at(level).is_none())
    );
    for kind in ["traffic-not-measured", "no-uncore", "counters-unchecked"] {
        assert_eq!(run.warnings(kind).len(), 1, "{kind}");
    }
}

fn functions(case: &Case) {
    let run = run_weighted(case, "counters", "");
    for (name, flops) in [
        ("scalar_f64", 1400),
        ("packed_f64", 3000),
        ("packed_f32", 2400),
    ] {
        let row = run
            .profile
            .functions
            .iter()
            .find(|row| row.name == name)
            .expect(name);
        assert_eq!(
            (row.flops.value(), &row.flops.source().cloned().unwrap()),
            (Some(flops), &Source::Sampled)
        );
        assert!(row.flops.error().unwrap() > 0.0);
    }
}

fn thread_scope(case: &Case) {
    let options = [&OWN_SET[..], &["--scope", "thread"]].concat();
    let run =
        case.finish(&mut case.rprof_run_with("counters", &options, weighted::build(case, "")));
    assert_eq!(
        ["team", "outer", "worker"].map(|it| run.region(it).flops.value()),
        [0, 1000, 3000].map(Some)
    );
}

fn rejoin(case: &Case) {
    let mut command = case.rprof_run_with("counters", &OWN_SET, weighted::build(case, ""));
    let run = case.finish(command.arg("rejoin")).whole();
    assert_eq!(run.region("task").flops.value(), Some(1 + 10 + 2 * 1800));
}

fn crowd(case: &Case, backend: &str, soft_limit: u64, hard_limit: u64) -> Profiled {
    let program = weighted::build(case, "cycles = \"add\"");
    let mut command = case.rprof_run_with(backend, &OWN_SET, program);
    // SAFETY: `setrlimit` is async-signal-safe.
    unsafe {
        command.pre_exec(move || Ok(setrlimit(Resource::RLIMIT_NOFILE, soft_limit, hard_limit)?))
    };
    case.finish(command.args(["crowd", "200"]))
}

fn descriptors(case: &Case) {
    let run = crowd(
        case,
        "counters",
        400,
        getrlimit(Resource::RLIMIT_NOFILE).unwrap().1,
    )
    .whole();
    assert_eq!(
        (run.profile.total.flops.value(), run.stdout.trim()),
        (Some(2000), "400")
    );
}

fn out_of_descriptors(case: &Case) {
    let run = crowd(case, "counters", 400, 400);
    assert!(
        run.status == Some(0) && run.profile.partial,
        "{}",
        run.stderr
    );
    assert!(run.warnings("uncounted")[0].contains("ulimit"));
}

fn both_out_of_descriptors(case: &Case) {
    let run = crowd(case, "both", 400, 400);
    let total = &run.profile.total;
    assert_eq!(
        (total.flops.value(), total.cycles.value()),
        (Some(2000), None)
    );
    // Runs that took different times are not joined at all.
    let kinds = ["not-counted", "runs-differ"];
    assert!(kinds.iter().any(|kind| !run.warnings(kind).is_empty()));
}

fn empty_window(case: &Case) {
    let options = [&OWN_SET[..], &["--delay", "1000"]].concat();
    let run =
        case.finish(&mut case.rprof_run_with("counters", &options, weighted::build(case, "")));
    assert_eq!(
        (
            run.profile.total.flops.value(),
            run.warnings("window-empty").len()
        ),
        (None, 1)
    );
}

fn uncore(case: &Case) {
    let run = run_weighted(case, "counters", TSC_AS_UNCORE);
    assert_exact(&run);
    let bytes = |name| run.region(name).bytes_at(Level::Dram).unwrap();
    assert!(bytes("worker") > 0 && bytes("worker") < bytes("team"));
    assert!(bytes("scalar") + bytes("team") + bytes("child") < bytes("outer"));
    assert!(
        bytes("outer") % 64 == 0 && Some(bytes("outer")) < run.profile.total.bytes_at(Level::Dram)
    );
    assert_eq!(
        run.region("outer")
            .traffic(Level::Dram)
            .source()
            .cloned()
            .unwrap(),
        Source::Counters
    );
    assert!(run.warnings("socket-wide")[0].contains("Idle, it was"));
    // The TSC ticks just as fast when idle, so none of this is known to be the program's.
    assert!(run.profile.total.traffic(Level::Dram).error().unwrap() > 0.1);
}

fn denied_uncore(case: &Case) {
    const CAP_SYS_ADMIN: libc::c_ulong = 21;
    const CAP_PERFMON: libc::c_ulong = 38;
    let mut command =
        case.rprof_run_with("counters", &OWN_SET, weighted::build(case, TSC_AS_UNCORE));
    // SAFETY: `prctl` is async-signal-safe. It fails for a user who has neither anyway.
    unsafe {
        command.pre_exec(|| {
            for capability in [CAP_SYS_ADMIN, CAP_PERFMON] {
                libc::prctl(libc::PR_CAPBSET_DROP, capability);
            }
            Ok(())
        })
    };
    let run = case.finish(&mut command).whole();
    assert_exact(&run);
    assert_eq!(run.profile.total.bytes_at(Level::Dram), None);
    assert!(run.warnings("no-uncore")[0].contains("sudo sysctl kernel.perf_event_paranoid=0"));
}

fn both(case: &Case) {
    let program = weighted::build(case, "");
    let path = case.directory.join("events.toml");
    let run = || {
        case.finish(
            case.rprof_run_with("both", &OWN_SET, &program)
                .args(["crowd", "20"]),
        )
        .whole()
    };
    let agreeing = run();
    let total = &agreeing.profile.total;
    assert_eq!(
        (total.flops.value(), &total.flops.source().cloned().unwrap()),
        (Some(200), &Source::Instrumented)
    );
    assert_eq!(agreeing.profile.passes.len(), 2);
    assert!(agreeing.warnings("backends-disagree").is_empty());

    fs::write(
        &path,
        fs::read_to_string(&path)
            .unwrap()
            .replace("= \"add\"", "= \"8 * add\""),
    )
    .unwrap();
    let differing = run();
    assert_eq!(differing.profile.total.flops.value(), Some(200));
    // Runs that took different times are not compared.
    let kinds = ["backends-disagree", "runs-differ"];
    assert!(
        kinds
            .iter()
            .any(|kind| !differing.warnings(kind).is_empty()),
        "{}",
        differing.stderr
    );
}

fn doctor(case: &Case, arguments: &[&str]) -> String {
    let mut command = Command::new(RPROF);
    command
        .current_dir(&case.directory)
        .env("XDG_CACHE_HOME", &case.directory);
    let output = command.arg("doctor").args(arguments).output().unwrap();
    assert!(output.status.success(), "{}", stderr(&output));
    String::from_utf8_lossy(&output.stdout)
        .split_whitespace()
        .collect::<Vec<_>>()
        .join(" ")
}

fn namespace_root(case: &Case) {
    weighted::build(case, TSC_AS_UNCORE);
    let mut command = Command::new("unshare");
    command
        .current_dir(&case.directory)
        .env("XDG_CACHE_HOME", &case.directory);
    let output = command
        .args(["-Ur", RPROF, "doctor"])
        .args(OWN_SET)
        .output();
    let findings = String::from_utf8(output.unwrap().stdout).unwrap();
    assert!(findings.contains("allows your own programs"), "{findings}");
}

fn dead_counters(case: &Case) {
    fs::write(case.directory.join("events.toml"), DEAD_SET).unwrap();
    let refused = case
        .rprof_run_with("counters", &OWN_SET, "touch")
        .arg("ran")
        .output()
        .unwrap();
    assert_eq!(refused.status.code(), Some(125));
    assert!(
        stderr(&refused).contains("counted 0 of its"),
        "{}",
        stderr(&refused)
    );
    assert!(!case.directory.join("ran").exists());

    // The next run takes the verdict from the cache, and doctor does not.
    let cache = fs::read_dir(case.directory.join("rprof"))
        .unwrap()
        .next()
        .unwrap()
        .unwrap()
        .path();
    fs::write(
        &cache,
        fs::read_to_string(&cache)
            .unwrap()
            .replace("counted", "once counted"),
    )
    .unwrap();
    let run = case
        .finish(&mut case.rprof_run_with("auto", &OWN_SET, "true"))
        .whole();
    assert_eq!(
        run.profile.total.flops.source().cloned().unwrap(),
        Source::Instrumented
    );
    assert!(
        run.stderr
            .contains("Back end: instrument, since the counters failed")
            && run.stderr.contains("once counted")
    );
    let findings = doctor(case, &OWN_SET);
    assert!(
        findings.contains("self-check not run or not passed") && !findings.contains("once counted"),
        "{findings}"
    );
}

fn passing(case: &Case) {
    let run = run_weighted(case, "auto", "");
    assert_exact(&run);
    let reason = "Back end: counters, since they passed their self-check";
    assert!(run.stderr.contains(reason), "{}", run.stderr);
    assert!(run.warnings("samples-lost").is_empty());
    assert_eq!(
        fs::read_dir(case.directory.join("rprof")).unwrap().count(),
        1
    );
    let findings = doctor(case, &OWN_SET);
    assert!(
        findings.contains("self-check passed, with FLOPs within 0.00%"),
        "{findings}"
    );
}

/// The program stops rprof, and fills a ring before it lets rprof go on.
fn lost_samples(case: &Case) {
    let program = weighted::build(case, "");
    let run = case
        .finish(
            case.rprof_run_with("counters", &OWN_SET, program)
                .arg("flood"),
        )
        .whole();
    assert_eq!(run.profile.total.flops.value(), Some(20_000));
    assert_eq!(run.warnings("samples-lost").len(), 1, "{}", run.stderr);
}

fn no_pmu(case: &Case) {
    let why = "this machine exposes no hardware counters";
    let run = case
        .finish(&mut case.rprof_run_with("auto", &[], "true"))
        .whole();
    assert!(
        run.stderr
            .contains(&format!("Back end: instrument, since {why}.\n"))
    );
    for backend in ["counters", "both"] {
        let output = case.rprof_run_with(backend, &[], "true").output().unwrap();
        assert!(output.status.code() == Some(125) && stderr(&output).contains(why));
    }
    let findings = doctor(case, &[]);
    for part in [
        "PMU none",
        "paranoid level",
        "ptrace",
        "container",
        "back end instrument",
        "For counters:",
    ] {
        assert!(findings.contains(part), "{part} is not in {findings}");
    }
}

fn denied(case: &Case) {
    let run = case.rprof_run_with("counters", &OWN_SET, weighted::build(case, ""));
    let output = case
        .denying(libc::SYS_perf_event_open, &run)
        .output()
        .unwrap();
    let message = stderr(&output);
    assert_eq!(output.status.code(), Some(125), "{message}");
    assert!(
        message.contains("perf_event_open was denied") && message.contains("To get them,"),
        "{message}"
    );
}

/// Starts `weighted serve` under rprof, and returns once it has done its work once.
fn serve(case: &Case, options: &[&str]) -> (Child, BufReader<ChildStdout>) {
    let options = [&OWN_SET, options].concat();
    let mut command = case.rprof_run_with("counters", &options, weighted::build(case, ""));
    command
        .arg("serve")
        .stdin(Stdio::piped())
        .stdout(Stdio::piped());
    let mut rprof = command.stderr(Stdio::null()).spawn().unwrap();
    let mut answers = BufReader::new(rprof.stdout.take().unwrap());
    answers.read_line(&mut String::new()).unwrap();
    (rprof, answers)
}

fn window(case: &Case) {
    let (mut rprof, _answers) = serve(case, &["--duration", "0.000001"]);
    // The profile is saved as the window closes.
    while !case.directory.join("rprof.json").exists() {
        assert!(rprof.try_wait().unwrap().is_none());
        std::thread::sleep(Duration::from_millis(1));
    }
    rprof.stdin.take().unwrap().write_all(b"!!").unwrap();
    let run = case.collect(rprof.wait_with_output().unwrap());
    assert!(run.status == Some(0) && run.profile.window.is_some());
    assert!(run.profile.total.flops.value() <= Some(6800));
}

fn killed(case: &Case) {
    let (mut rprof, answers) = serve(case, &[]);
    rprof.stdin.take().unwrap().write_all(&[b'!'; 20]).unwrap();
    rprof.kill().unwrap();
    rprof.wait().unwrap();
    assert_eq!(answers.lines().count(), 20);
}

fn ignored_signals(case: &Case) {
    weighted::build(case, "");
    let program = case.compile("tests/counters/ignored_signals.c", &[]);
    case.finish(&mut case.rprof_run_with("counters", &OWN_SET, program))
        .whole();
}

fn refusals(case: &Case) {
    fs::write(
        case.directory.join("events.toml"),
        DEAD_SET.replace("dummy", "dumy"),
    )
    .unwrap();
    for (backend, options, status, words) in [
        ("auto", &OWN_SET[..], 125, "events.toml: line 3"),
        ("auto", &["--events", "absent"], 125, "No such file"),
        ("instrument", &OWN_SET, 2, "--events is for counters"),
        ("counters", &["--twice"], 2, "--backend both"),
        ("both", &["--delay", "1"], 2, "no --delay"),
    ] {
        let output = case
            .rprof_run_with(backend, options, "true")
            .output()
            .unwrap();
        assert!(
            output.status.code() == Some(status) && stderr(&output).contains(words),
            "{}",
            stderr(&output)
        );
    }
}
