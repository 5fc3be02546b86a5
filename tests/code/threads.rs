//! Times in programs with very many threads or signals, against their own CPU clocks in the same run.

use libtest_mimic::Trial;
use rprof::profile::Profile;

use crate::named;
use crate::support::{Case, trial};

pub fn trials() -> Vec<Trial> {
    vec![
        trial(
            "threads::tiny_ones_leave_times_within_the_clock",
            true,
            |it| _ = run(it, "tiny"),
        ),
        trial(
            "threads::short_ones_have_their_share_of_the_time",
            true,
            short,
        ),
        trial(
            "threads::more_of_them_than_cpus_take_their_time",
            true,
            crowd,
        ),
        trial("threads::stops_for_signals_are_left_out", true, signals),
    ]
}

/// Returns the seconds that the program itself found in `task` and in `minor`.
fn run(case: &Case, scene: &str) -> (Profile, Vec<f64>) {
    let program = case.compile("tests/code/programs/threads.c", &[]);
    let run = case.finish(case.rprof_run(&[], program).arg(scene)).whole();
    let (total, wall) = (&run.profile.total, run.profile.passes[0].seconds);
    let (seconds, cpu) = (total.seconds.value().unwrap(), total.cpu_seconds.unwrap());
    let own = Vec::from_iter(
        run.stdout
            .split(' ')
            .map(|it| it.parse::<f64>().unwrap() * 1e-6),
    );
    assert!(
        seconds <= wall && cpu <= 1.01 * cpus() * seconds,
        "{seconds} and {cpu} in {wall}"
    );
    assert!(cpu >= 0.7 * (own[0] + own[1]), "{cpu} of {own:?}");
    let functions: f64 = run
        .profile
        .functions
        .iter()
        .filter_map(|it| it.cpu_seconds)
        .sum();
    assert!((functions / cpu - 1.0).abs() < 1e-6, "{functions} of {cpu}");
    (run.profile, own)
}

fn cpus() -> f64 {
    rprof_probes::allowed_cpus().unwrap().len() as f64
}

fn short(case: &Case) {
    let (profile, own) = run(case, "short");
    let seconds = |name| named(&profile.functions, name).cpu_seconds.unwrap();
    let ratio = seconds("task") / seconds("minor") / (own[0] / own[1]);
    assert!((0.75..1.33).contains(&ratio), "{ratio}");
}

/// The program never sleeps, so all its time off the CPU is a stop or a wait for a CPU.
fn signals(case: &Case) {
    let total = run(case, "signals").0.total;
    let asleep = total.seconds.value().unwrap()
        - total.cpu_seconds.unwrap()
        - total.detail.unwrap().starved_seconds;
    assert!(asleep < 0.1 * total.cpu_seconds.unwrap(), "{asleep}");
}

fn crowd(case: &Case) {
    let (profile, own) = run(case, "crowd");
    for row in [&profile.total, &profile.regions[0]] {
        let seconds = row.seconds.value().unwrap();
        assert!(
            seconds >= 0.7 * own[0] / cpus(),
            "{}: {seconds} for {own:?}",
            row.name
        );
    }
}
