//! Predicted times and gains, and the advice that rests on traces of branches, operands and calls.

use libtest_mimic::Trial;
use rprof::profile::Profile;
use rprof::profile::detail::{Part, Team};

use crate::profiles::{analysis, detail, kinds, pairs, saved, set_seconds};
use crate::support::{Case, trial};

type Test = fn(&Case);

pub fn trials() -> impl Iterator<Item = Trial> {
    let tests: [(&str, Test); 11] = [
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
        ("cpus_that_other_work_had_are_not_promised", taken_cpus),
        ("a_tick_in_the_kernel_does_not_cap_a_large_gain", stray_tick),
        ("one_stream_is_fetched_more_slowly_than_three", streams),
        (
            "a_string_copy_goes_at_the_rate_of_its_own_probe",
            string_copy,
        ),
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
    // By this machine's probes, streaming stores are no faster, and its own adders make up for FMA.
    assert_eq!(
        Vec::from_iter(pairs.iter().filter_map(miss)),
        ["fill", "no-fma"].map(|it| format!(r#"zen3/{it}: ["use-more-threads"]"#))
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
            "atomic updates that threads contend for (`total`)",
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

fn taken_cpus(_: &Case) {
    let mut profile = saved("zen3/serial");
    let last = |profile: &Profile| analysis(profile).advice.pop().unwrap();
    assert!(last(&profile).expected_speedup > Some(1.8));
    profile.total.detail.get_or_insert_default().taken_cpus = 1.0;
    let advice = last(&profile);
    assert_eq!(
        (advice.kind, advice.expected_speedup),
        ("use-more-threads", None)
    );
    assert!(advice.message.contains("other work kept 1"), "{advice:?}");
}

fn stray_tick(_: &Case) {
    let mut profile = saved("zen3/aligned-arrays");
    let seconds = analysis(&profile).predicted_seconds.unwrap();
    set_seconds(&mut profile, seconds);
    let mut gain = |system_seconds| {
        profile.regions[0].system_seconds = Some(system_seconds);
        analysis(&profile).advice[0].expected_speedup.unwrap()
    };
    let [none, ticks, notable] = [0.0, 0.02, 0.1 * seconds].map(&mut gain);
    assert!(none > 15.0 && (ticks / none - 1.0).abs() < 1e-6 && notable < 10.0);
}

fn streams(_: &Case) {
    let mut profile = saved("zen3/passes");
    let ceilings = profile.machine.bandwidth_ceilings.iter_mut();
    (ceilings.filter(|it| it.level == "DRAM" && it.pattern == "load"))
        .for_each(|it| it.gbytes_per_s *= 0.8);
    let [one, three, many] = [1, 3, 12].map(|streams| {
        longest(&mut profile).recurrence.as_mut().unwrap().streams = streams;
        analysis(&profile).predicted_seconds.unwrap()
    });
    assert!(one > 1.1 * three && three == many, "{one} {three} {many}");
}

fn string_copy(_: &Case) {
    let mut profile = saved("zen3/passes");
    let mut ceilings = profile.machine.bandwidth_ceilings.iter_mut();
    ceilings
        .find(|it| it.condition == "string instruction")
        .unwrap()
        .gbytes_per_s = 1.0;
    let plain = analysis(&profile).predicted_seconds.unwrap();
    let part = longest(&mut profile);
    (part.mix.strings, part.mix.loads, part.mix.stores) =
        (1, Default::default(), Default::default());
    let at_its_rate = part.memory.as_ref().unwrap().levels["DRAM"].bytes as f64 / 1e9;
    let copied = analysis(&profile).predicted_seconds.unwrap();
    assert!(plain < at_its_rate / 10.0 && (1.0..1.5).contains(&(copied / at_its_rate)));
}
