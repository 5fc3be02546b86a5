//! `rprof attach`, with both back ends, on programs that were started without rprof.

#[path = "../support/mod.rs"]
mod support;
mod target;
#[path = "../counters/weighted.rs"]
mod weighted;

use std::fs;
use std::os::unix::process::CommandExt;
use std::process::Command;
use std::time::{Duration, Instant};

use nix::sys::signal::Signal;
use nix::sys::wait::{WaitPidFlag, WaitStatus, waitpid};
use nix::unistd::Pid;
use rprof_process::Privileges;
use support::{Case, trial};
use target::{Target, attach_to};

const INSTRUMENT: &[&str] = &["--backend", "instrument"];
const COUNTERS: &[&str] = &["--backend", "counters", "--events", "events.toml"];

type Test = fn(&Case, &[&str]);

fn main() {
    let privileges = Privileges::of_this_process();
    let may_attach = privileges.obstacle_to_attaching().is_none();
    let tests: [(&str, Test); 7] = [
        (
            "regions, old threads, new threads and children are counted exactly",
            exact,
        ),
        ("100 cycles leave a busy program as it was", cycles),
        ("the program survives kill -9 of rprof at any moment", kills),
        ("a duration ends it, and so does the program", endings),
        (
            "a static program that sleeps is left as it was",
            static_sleeper,
        ),
        ("a suspended program stays suspended", suspended),
        (
            "a program without markers gets its total and functions",
            unmarked,
        ),
    ];
    let mut trials = Vec::new();
    for (options, works) in [(INSTRUMENT, true), (COUNTERS, weighted::may_count())] {
        for (name, test) in tests {
            let name = format!("{}: {name}", options[1]);
            trials.push(trial(&name, may_attach && works, move |case| {
                test(case, options)
            }));
        }
    }
    trials.extend([
        trial(
            "a process that is gone, a thread or traced is explained",
            may_attach,
            bad_targets,
        ),
        trial(
            "another user's process is explained",
            privileges.may_trace_any,
            another_user,
        ),
        trial(
            "threads share a ring of samples on each CPU",
            may_attach && weighted::may_count(),
            rings,
        ),
        trial("Yama's refusal is explained", !may_attach, yama),
    ]);
    support::run_trials(trials)
}

fn weighted(case: &Case) -> Target {
    let program = weighted::build(case, "");
    Target::start(Command::new(program).arg("serve"))
}

/// The event set counts nothing in it, but is opened and read all the same.
fn busy(case: &Case, arguments: &[&str]) -> Target {
    weighted::build(case, "");
    let library = case.compile("tests/attach/library.c", &["-shared", "-fPIC"]);
    let program = case.compile("tests/attach/busy.c", &[library.to_str().unwrap()]);
    Target::start(Command::new(program).args(arguments))
}

fn exact(case: &Case, options: &[&str]) {
    let mut target = weighted(case);
    for _ in 0..2 {
        let rprof = target.attach(case, options);
        target.work();
        let run = rprof.interrupt(case).whole();
        weighted::assert_exact(&run);
        assert!(run.profile.exit_code.is_none() && run.profile.window.is_some());
        assert!(run.profile.command[0].ends_with("weighted") && run.stdout.contains("team"));
        target.work();
    }
    target.finish();
}

fn static_sleeper(case: &Case, options: &[&str]) {
    let program = weighted::build_with(case, &["-static"], "");
    let mut target = Target::start(Command::new(program).arg("serve"));
    let before = target.belongings();
    let rprof = target.attach(case, options);
    target.work();
    let run = rprof.interrupt(case).whole();
    assert_eq!(target.belongings(), before, "{}", run.stdout);
    target.work();
    target.finish();
}

fn cycles(case: &Case, options: &[&str]) {
    let mut target = busy(case, &["epoll"]);
    let before = target.belongings();
    for cycle in 0..100 {
        let rprof = target.attach(case, options);
        target.work();
        let run = rprof.interrupt(case).whole();
        assert!(run.region("library").calls >= Some(1) && run.region("round").calls >= Some(1));
        assert_eq!(
            target.belongings(),
            before,
            "after cycle {cycle}\n{}",
            run.stdout
        );
    }
    target.work();
    target.finish();
}

/// A ring for each thread on each CPU would exceed the memory that a user may lock.
fn rings(case: &Case) {
    let mut target = busy(case, &[]);
    let rprof = target.attach(case, INSTRUMENT);
    let cpus = rprof_probes::topology::Topology::read("/".as_ref()).cpus;
    assert_eq!(rprof.sample_rings(), cpus.len());
    (0..200).for_each(|_| target.work());
    let profile = rprof.interrupt(case).whole().profile;
    // The main thread, whose events own the rings, never runs it.
    let sum = profile
        .functions
        .iter()
        .find(|row| row.name == "marked_sum");
    assert!(sum.unwrap().seconds.value() > Some(0.0), "{sum:?}");
    target.finish();
}

fn kills(case: &Case, options: &[&str]) {
    const KILLS: u32 = 60;
    let mut target = busy(case, &[]);
    let before = target.belongings();
    let briefly = [options, &["--duration", "0.005"]].concat();
    let began = Instant::now();
    target.attach(case, &briefly).wait(case).whole();
    let whole_visit = began.elapsed();
    for kill in 0..KILLS {
        // The moments spread over attaching, measuring and leaving.
        let mut rprof = attach_to(case, target.pid(), &briefly).spawn().unwrap();
        std::thread::sleep(whole_visit.min(Duration::from_millis(200)) * kill / KILLS);
        rprof.kill().unwrap();
        rprof.wait().unwrap();
        target.work();
    }
    let rprof = target.attach(case, options);
    target.work();
    drop(rprof);
    target.work();
    assert_ne!(target.belongings(), before);

    // The next visit measures as ever, and clears up after the last.
    let rprof = target.attach(case, options);
    target.work();
    assert!(rprof.interrupt(case).whole().region("library").calls >= Some(1));
    assert_eq!(target.belongings(), before);
    target.finish();
}

fn endings(case: &Case, options: &[&str]) {
    let mut target = weighted(case);
    let run = target
        .attach(case, &[options, &["--duration", "0.05"]].concat())
        .wait(case)
        .whole();
    assert_eq!(
        (run.profile.exit_code, run.profile.total.flops.value()),
        (None, Some(0))
    );

    let rprof = target.attach(case, options);
    target.work();
    target.finish();
    let run = rprof.wait(case).whole();
    weighted::assert_exact(&run);
    assert_eq!(run.profile.exit_code, Some(0));

    let target = weighted(case);
    let rprof = target.attach(case, options);
    target.signal(Signal::SIGTERM);
    let profile = rprof.wait(case).profile;
    assert_eq!((profile.exit_code, profile.partial), (Some(143), true));
}

fn suspended(case: &Case, options: &[&str]) {
    let mut target = weighted(case);
    let (before, pid) = (target.belongings(), Pid::from_raw(target.pid() as i32));
    target.signal(Signal::SIGSTOP);
    assert!(matches!(
        waitpid(pid, Some(WaitPidFlag::WUNTRACED)),
        Ok(WaitStatus::Stopped(..))
    ));
    target.attach(case, options).interrupt(case).whole();
    let state = || fs::read_to_string(format!("/proc/{pid}/stat")).unwrap();
    while state().contains(") R ") {
        std::thread::yield_now();
    }
    assert!(state().contains(") T "), "{}", state());
    assert_eq!(target.belongings(), before);
    target.signal(Signal::SIGCONT);
    target.work();
    target.finish();
}

fn unmarked(case: &Case, options: &[&str]) {
    let program = weighted::build_with(case, &["-DRPROF_DISABLE"], "");
    let mut target = Target::start(Command::new(program).arg("serve"));
    let rprof = target.attach(case, options);
    target.work();
    let profile = rprof.interrupt(case).whole().profile;
    assert_eq!(
        (profile.total.flops.value(), profile.regions.len()),
        (Some(6800), 0)
    );
    let function = profile
        .functions
        .iter()
        .find(|row| row.name == "packed_f64");
    assert_eq!(function.and_then(|row| row.flops.value()), Some(3000));
    let node = profile.tree.iter().find(|it| it.row.name == "packed_f64");
    assert_eq!(node.and_then(|it| it.row.flops.value()), Some(3000));
    target.finish();
}

#[track_caller]
fn assert_refused(command: &mut Command, words: &str) {
    let output = command.output().unwrap();
    let message = String::from_utf8_lossy(&output.stderr);
    assert!(
        output.status.code() == Some(125) && message.contains(words),
        "{message}"
    );
}

fn bad_targets(case: &Case) {
    assert_refused(
        &mut attach_to(case, i32::MAX as u32, INSTRUMENT),
        "there is no process",
    );
    let mut target = weighted(case);
    let tasks = fs::read_dir(format!("/proc/{}/task", target.pid())).unwrap();
    let mut tids = tasks.map(|it| it.unwrap().file_name().to_str().unwrap().parse().unwrap());
    let thread = tids.find(|&tid| tid != target.pid()).unwrap();
    assert_refused(&mut attach_to(case, thread, INSTRUMENT), "is a thread");

    let first = target.attach(case, INSTRUMENT);
    assert_refused(
        &mut attach_to(case, target.pid(), INSTRUMENT),
        "already traced by rprof",
    );
    target.work();
    weighted::assert_exact(&first.interrupt(case));
    target.finish();
}

/// Root attaches to nobody's process, but not without its capabilities.
fn another_user(case: &Case) {
    const NOBODY: u32 = 65534;
    const CAP_SYS_PTRACE: libc::c_ulong = 19;
    let script = "echo done; while read -r line; do :; done";
    let target = Target::start(
        Command::new("sh")
            .args(["-c", script])
            .current_dir("/")
            .uid(NOBODY),
    );
    target.attach(case, INSTRUMENT).interrupt(case).whole();
    let mut unprivileged = attach_to(case, target.pid(), INSTRUMENT);
    // SAFETY: `prctl` is async-signal-safe, and takes integers alone.
    unsafe {
        unprivileged.pre_exec(|| {
            Ok(
                nix::errno::Errno::result(libc::prctl(libc::PR_CAPBSET_DROP, CAP_SYS_PTRACE))
                    .map(drop)?,
            )
        })
    };
    assert_refused(&mut unprivileged, "belongs to another user (65534)");
    target.finish();
}

fn yama(case: &Case) {
    let target = weighted(case);
    assert_refused(
        &mut attach_to(case, target.pid(), INSTRUMENT),
        "kernel.yama.ptrace_scope",
    );
    target.finish();
}
