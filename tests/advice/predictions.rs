//! Predicted times and gains, and the advice that rests on traces of branches, operands and calls.

use libtest_mimic::Trial;
use rprof::profile::Profile;
use rprof::profile::detail::{Part, Team};

use crate::profiles::{analysis, detail, kinds, pairs, saved, set_seconds};
use crate::support::{Case, trial};

type Test = fn(&Case);

pub fn trials() -> impl Iterator<Item = Trial> {
    let tests: [(&str, Test); 7] = [
        ("the_first_advice_names_each_flaw_on_zen_3", each_flaw),
        ("a_prediction_rests_on_no_measured_time", without_times),
        ("each_stall_is_named_as_the_limit", limits),
        (
            "unexplained_time_is_said_to_be_and_gets_no_promise",
            unexplained,
        ),
        ("advice_on_vectors_fits_the_cause_and_the_build", flags),
        ("both_sides_and_gathers_can_outweigh_the_lanes", branchy),
        ("more_threads_than_cpus_are_no_imbalance", oversubscribed),
    ];
    (tests.into_iter()).map(|(name, test)| trial(name, true, test))
}

fn longest(profile: &mut Profile) -> &mut Part {
    &mut detail(profile).parts[0]
}

/// Zen 3 is hardly slowed by subnormal numbers, where Intel's cores take some 150 cycles.
fn with_slow_subnormals(name: &str) -> Profile {
    let mut profile = saved(name);
    let penalties = profile.machine.penalties.iter_mut();
    (penalties.filter(|it| it.event.starts_with("subnormal"))).for_each(|it| it.cycles = 150.0);
    if longest(&mut profile).hazards.subnormals.count > 0 {
        let seconds = analysis(&profile).predicted_seconds.unwrap();
        set_seconds(&mut profile, seconds);
    }
    profile
}

fn each_flaw(_: &Case) {
    let pairs = pairs("zen3/");
    assert_eq!(pairs.len(), 36);
    let miss = |(name, flaw): &(String, String)| {
        let kinds = kinds(&with_slow_subnormals(name));
        (kinds.iter().find(|&&it| it != "at-roof") != Some(&&**flaw))
            .then(|| format!("{name}: {kinds:?}"))
    };
    // Streaming stores gain less than huge pages here, and so come second.
    assert_eq!(
        Vec::from_iter(pairs.iter().filter_map(miss)),
        [r#"zen3/fill: ["huge-pages", "streaming-stores", "use-more-threads"]"#]
    );
}

fn without_times(_: &Case) {
    for (name, _) in pairs("zen3/") {
        let mut profile = saved(&name);
        let predicted = analysis(&profile).predicted_seconds;
        assert!(predicted.is_some(), "{name}");
        for seconds in [1e-4, 500.0] {
            set_seconds(&mut profile, seconds);
            profile.regions[0].system_seconds = Some(seconds / 3.0);
            (detail(&mut profile).parts.iter_mut()).for_each(|it| it.cpu_seconds = Some(seconds));
            assert_eq!(analysis(&profile).predicted_seconds, predicted, "{name}");
        }
    }
}

fn limits(_: &Case) {
    for (name, limit, words) in [
        ("coin-branch", "branches", "coin-branch.c:13 loses"),
        ("subnormal-decay", "denormals", "can change results"),
        (
            "false-sharing",
            "sharing",
            "another thread writes other bytes",
        ),
        (
            "atomic-count",
            "sharing",
            "atomic updates that threads contend for",
        ),
        ("sweep-in-place", "dependency", "1 store and reload"),
        ("two-loops", "DRAM", "the loop at two-loops.c:"),
    ] {
        let found = analysis(&with_slow_subnormals(&format!("zen3/{name}")));
        assert_eq!(found.limit, Some(limit), "{name}");
        assert!(
            found.advice[0].message.contains(words),
            "{:?}",
            found.advice
        );
    }
}

fn unexplained(_: &Case) {
    let mut profile = saved("zen3/divide");
    let explained = analysis(&profile);
    let expected = explained.advice[0].expected_speedup.unwrap();
    assert!(1.0 < expected && expected <= explained.advice[0].speedup);

    set_seconds(&mut profile, 8.0 * explained.predicted_seconds.unwrap());
    let found = analysis(&profile);
    assert_eq!((found.limit, found.advice[0].kind), (None, "avoid-divide"));
    assert!(found.advice.iter().all(|it| it.expected_speedup.is_none()));
    assert!(!found.advice[0].message.contains("about"));
    assert!(found.notes[0].contains("does not explain"));
}

fn flags(_: &Case) {
    let advised = |name: &str, compiler: &str| {
        let mut profile = saved(name);
        longest(&mut profile).compiler = Some(compiler.into());
        let mut advice = analysis(&profile).advice.into_iter();
        advice.find(|it| it.kind == "vectorize").unwrap().message
    };
    let text = advised("zen3/root-errno", "GNU C17 12.2.0 -march=znver3 -O3");
    assert!(
        text.contains("may set errno. Build this file with -fno-math-errno:"),
        "{text}"
    );
    let text = advised("zen3/scalar-saxpy", "GNU C++17 12.2.0 -march=x86-64 -O2");
    assert!(text.contains("with -O3 -march=native:"), "{text}");
    let text = advised("zen3/scalar-saxpy", "GNU C++17 12.2.0 -march=znver3 -O3");
    assert!(
        text.contains("`__restrict`") && !text.contains("-O3"),
        "{text}"
    );
    let text = advised(
        "zen3/scalar-saxpy",
        "GNU Fortran2008 12.2.0 -march=znver3 -O3",
    );
    assert!(
        !text.contains("restrict") && !text.contains("about"),
        "{text}"
    );
}

fn branchy(_: &Case) {
    let mut profile = saved("zen3/scalar-polynomial");
    assert_eq!(kinds(&profile)[0], "vectorize");
    let part = longest(&mut profile);
    let shape = part.recurrence.as_mut().unwrap().shape.as_mut().unwrap();
    (shape.choices, shape.irregular_loads) = (2, 1);
    shape.skipped.add(&part.mix, 3);
    assert!(!kinds(&profile).contains(&"vectorize"));
    let why = analysis(&profile).why_scalar.unwrap();
    assert!(
        why.contains("may trap") && why.ends_with("would be no faster."),
        "{why}"
    );
}

fn oversubscribed(_: &Case) {
    let mut profile = saved("zen3/triangle");
    assert_eq!(kinds(&profile)[0], "balance-threads");
    detail(&mut profile).team = Some(Team {
        threads: 64,
        busiest_over_mean: 8.0,
    });
    assert!(!kinds(&profile).contains(&"balance-threads"));
}
