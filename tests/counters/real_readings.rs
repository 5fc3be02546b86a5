//! Readings that this kernel makes of a group that runs part of the time, or never.
//!
//! A thread's event that is tied to one CPU stays enabled but does not run while the thread is on
//! another. The kernel keeps the same charges for one that waits for a turn, or for its kind of core.

use std::hint::black_box;
use std::thread;
use std::time::Duration;

use libtest_mimic::Trial;
use nix::sched::{CpuSet, sched_getaffinity, sched_setaffinity};
use nix::unistd::Pid;
use perf_event::Builder;
use perf_event::events::Breakpoint;
use rprof::measure::counters::{Miss, Reading};
use rprof::profile::Row;

use crate::stand_ins::{plan, sysfs};
use crate::support::{Case, trial};
use crate::weighted::may_count;

const THIS_THREAD: Pid = Pid::from_raw(0);
const ONE_KIND: &str = "[[core]]\nevents.a = \"r1\"\nformulas.flops = \"1000000 * a\"\n";
const WEIGHT: u64 = 1_000_000;
const TURNS: usize = 10;
const CALLS_A_TURN: u64 = 100;

pub fn trials() -> Vec<Trial> {
    let can_run = may_count() && cpus().len() > 1;
    vec![
        trial("a real group that never ran gives null", can_run, never_ran),
        trial(
            "a real group that took turns covers the truth",
            can_run,
            turns,
        ),
        trial(
            "a real group that missed all the work gives null",
            can_run,
            missed,
        ),
        trial("real groups on two CPUs add up exactly", can_run, hybrid),
    ]
}

fn cpus() -> Vec<usize> {
    let allowed = sched_getaffinity(THIS_THREAD).unwrap();
    let cpus = (0..CpuSet::count()).filter(|&cpu| allowed.is_set(cpu).unwrap());
    cpus.take(2).collect()
}

#[inline(never)]
fn counted() {
    black_box(0x5eed);
}

/// A turn is on one of two CPUs, for some calls and 4 ms of CPU time. Gives each CPU's reading.
fn record(turns: impl Iterator<Item = (usize, u64)> + Send) -> Vec<Reading> {
    let (cpus, function) = (cpus(), black_box(counted as fn()));
    let move_to = |index: usize| {
        let mut set = CpuSet::new();
        set.set(cpus[index]).unwrap();
        sched_setaffinity(THIS_THREAD, &set).unwrap();
    };
    let work = || {
        let mut turns = turns.peekable();
        move_to(turns.peek().unwrap().0);
        let mut events = [0, 1].map(|index| {
            let breakpoint = Breakpoint::execute(function as usize as u64);
            let mut builder = Builder::new().kind(breakpoint).one_cpu(cpus[index]);
            builder.enabled(true);
            builder.build().unwrap()
        });
        let mut end = Duration::ZERO;
        for (index, calls) in turns {
            move_to(index);
            (0..calls).for_each(|_| function());
            end += Duration::from_millis(4);
            while events[0].read_count_and_time().unwrap().time_enabled < end.as_nanos() as u64 {}
        }
        let times = events.map(|mut event| event.read_count_and_time().unwrap());
        Vec::from(times.map(|it| Reading {
            enabled: it.time_enabled,
            running: it.time_running,
            counts: vec![it.count],
        }))
    };
    thread::scope(|scope| scope.spawn(work).join().unwrap())
}

fn alternating(calls: [u64; 2]) -> Vec<Reading> {
    record((0..TURNS).map(move |turn| (turn % 2, calls[turn % 2])))
}

fn row(case: &Case, cores: &str, readings: &[Reading]) -> (Row, Vec<(&'static str, Miss)>) {
    let pmus = match readings.len() {
        1 => sysfs(case, &[("cpu", "")]),
        _ => sysfs(case, &[("cpu_core", "0"), ("cpu_atom", "1")]),
    };
    let set = format!("name = \"real\"\n{cores}").parse().unwrap();
    let mut row = Row::default();
    let misses = plan(&set, &pmus, 4, 0).unwrap().fill(&mut row, &[readings]);
    (row, misses)
}

fn never_ran(case: &Case) {
    let readings = record([(1, CALLS_A_TURN); 3].into_iter());
    assert!(
        readings[0].enabled > 0 && readings[0].running == 0,
        "{readings:?}"
    );
    let (row, misses) = row(case, ONE_KIND, &readings[..1]);
    assert_eq!(
        (row.flops.value(), misses),
        (None, vec![("flops", Miss::NeverRan)])
    );
}

/// Steady work, and then work of which the group sees a hundredth.
fn turns(case: &Case) {
    for calls in [[CALLS_A_TURN; 2], [1, CALLS_A_TURN]] {
        let (row, _) = row(case, ONE_KIND, &alternating(calls)[..1]);
        let truth = (WEIGHT * TURNS as u64 / 2 * (calls[0] + calls[1])) as f64;
        let flops = row.flops.value().unwrap() as f64;
        assert!(row.flops.coverage().unwrap() < 1.0);
        assert!(
            (flops - truth).abs() <= row.flops.error().unwrap() * flops,
            "{row:?}"
        );
    }
}

fn missed(case: &Case) {
    let (row, misses) = row(case, ONE_KIND, &alternating([0, CALLS_A_TURN])[..1]);
    assert_eq!(
        (row.flops.value(), misses),
        (None, vec![("flops", Miss::NoneInItsTurns)])
    );
}

fn hybrid(case: &Case) {
    let cores = ["cpu_core", "cpu_atom"].map(|pmu| format!("{ONE_KIND}pmu = \"{pmu}\"\n"));
    let (row, _) = row(case, &cores.concat(), &alternating([7, CALLS_A_TURN]));
    let truth = WEIGHT * TURNS as u64 / 2 * (7 + CALLS_A_TURN);
    assert!(
        row.flops.value() == Some(truth) && !row.has_error_bars(),
        "{row:?}"
    );
}
