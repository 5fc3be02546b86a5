//! Programs that are marked for LIKWID, PAPI or ITT, and linked to the real libraries.

use libtest_mimic::Trial;

use crate::support::{Case, cpu_has, succeeds, trial};
use crate::{Regions, has, has_header, itt_build};

/// The worker's FLOPs are in "inner" and not in "outer".
pub const LIKWID: Regions = &[("outer", 1, 30), ("inner", 4, 230), ("restarted", 2, 5)];
pub const PAPI: Regions = &[("outer", 1, 30), ("inner", 4, 230), ("", 1, 5)];
const FORTRAN: Regions = &[("solve", 1, 70)];
const ITT: Regions = &[
    ("outer", 1, 34),
    ("inner", 5, 430),
    ("first", 1, 11),
    ("second", 1, 110),
    ("ITT resumed", 2, 323),
];

pub fn trials() -> Vec<Trial> {
    let (likwid, papi) = (has_header("likwid.h"), has_header("papi.h"));
    let fortran = "$CC -c $SOURCES/work.c; gfortran -I/usr/include $SOURCES/work.f90 work.o";
    let itt = itt_build();
    let programs = [
        (
            "likwid in c",
            likwid,
            LIKWID,
            "$CC $SOURCES/likwid.c -llikwid".into(),
        ),
        ("papi in c", papi, PAPI, "$CC $SOURCES/papi.c -lpapi".into()),
        (
            "likwid in fortran",
            likwid && has("gfortran"),
            FORTRAN,
            format!("{fortran} $SOURCES/likwid.f90 -llikwid"),
        ),
        (
            "papi in fortran",
            papi && has("gfortran"),
            FORTRAN,
            format!("{fortran} $SOURCES/papi.f90 -lpapi"),
        ),
        ("itt", itt.is_some(), ITT, itt.clone().unwrap_or_default()),
        (
            "static itt",
            itt.is_some(),
            ITT,
            itt.unwrap_or_default() + " -static",
        ),
    ];
    let breakpoint = perf_event::events::Breakpoint::execute(4096);
    let may_count = perf_event::Builder::new().kind(breakpoint).build().is_ok();
    let mut trials = Vec::new();
    for (name, can_run, regions, build) in programs {
        let build = format!("{build} -no-pie -o marked");
        let same_build = build.clone();
        trials.push(trial(
            &format!("{name} is translated"),
            can_run,
            move |case| {
                case.shell(&build);
                case.profile(&[], &["./marked"]).has_only(regions);
                case.profile(&["--twice"], &["./marked"]).has_only(regions);
            },
        ));
        trials.push(trial(
            &format!("{name} is counted"),
            can_run && may_count,
            move |case| {
                case.shell(&same_build);
                check_with_counters(case, regions);
            },
        ));
    }
    let bench = succeeds(&["likwid-bench", "-a"]) && cpu_has("avx");
    trials.extend([
        trial(
            "likwid-bench has the count that it prints",
            bench,
            likwid_bench,
        ),
        trial("likwid's mistakes and resets are said", likwid, warnings),
        trial(
            "a library need not be installed",
            likwid && papi,
            not_installed,
        ),
        trial("an indirect need is found by its rpath", papi, indirect),
        trial("a library that is loaded late needs asking", papi, late),
        trial("the library may have another name", papi, renamed),
        trial("the address sanitizer stays first", papi, sanitizer),
    ]);
    trials
}

fn check_with_counters(case: &Case, regions: Regions) {
    case.shell(
        r#"cat > events.toml <<END
name = "work.h"
[[core]]
events.add = "mem:0x$(nm marked | grep -w one_flop | cut -c1-16):x"
formulas.flops_f64_scalar = "add"
END"#,
    );
    let mut command = case.rprof_run_with("counters", &["--events", "events.toml"], "./marked");
    case.finish(&mut command).whole().has_only(regions);
}

fn likwid_bench(case: &Case) {
    let command = "likwid-bench -t stream_avx -w S0:1MB:2 -i 1000";
    let run = case.profile(&[], &Vec::from_iter(command.split(' ')));
    let mut lines = run.stdout.lines();
    let printed = lines.find_map(|line| line.strip_prefix("Number of Flops:"));
    run.has_only(&[("bench", 2, printed.unwrap().trim().parse().unwrap())]);
}

fn warnings(case: &Case) {
    case.build_marked("likwid");
    let run = case.profile(&[], &["./marked"]);
    run.warns("end-without-begin", "for \"outer\".");
    run.warns("region-not-reset", "in \"inner\".");
}

fn not_installed(case: &Case) {
    for (tool, regions) in [("likwid", LIKWID), ("papi", PAPI)] {
        // The same length, and a version that does not exist.
        case.shell(&format!(
            "$CC $SOURCES/{tool}.c -l{tool} -Wl,-z,now -o marked
             sed -i 's/lib{tool}\\.so\\.[0-9]/lib{tool}.so.0/' marked
             ./marked 2>&1 | grep 'cannot open shared object'"
        ));
        case.profile(&["--twice"], &["./marked"]).has_only(regions);
    }
}

fn indirect(case: &Case) {
    case.shell(
        "mkdir lib; $CC -shared -fPIC $SOURCES/papi.c -lpapi -o lib/libsolver.so
         cc -Llib -lsolver -Wl,--disable-new-dtags,-rpath,'$ORIGIN/lib' -o marked",
    );
    case.profile(&["--twice"], &["./marked"]).has_only(PAPI);
}

fn renamed(case: &Case) {
    case.shell(
        "for name in region_begin region_end read stop; do echo \"int PAPI_hl_$name() { return -1; }\"; done > site.c
         cc -shared -fPIC site.c -o libsite.so; $CC $SOURCES/papi.c ./libsite.so -o marked",
    );
    case.profile(&["--twice"], &["./marked"]).has_only(PAPI);
}

fn late(case: &Case) {
    case.shell(
        "$CC -shared -fPIC $SOURCES/papi.c -lpapi -o libsolver.so
         $CC $SOURCES/late.c -ldl -o late",
    );
    let unasked = case.finish(case.rprof_run(&[], "./late").arg("./libsolver.so"));
    unasked.warns("markers-not-connected", "loaded at run time");
    let mut command = case.rprof_run(&["--twice"], "bash");
    command.args(["-c", "./late ./libsolver.so; echo ${LD_PRELOAD-unset}"]);
    let run = case.finish(command.env("RPROF_OTHER_MARKERS", "always"));
    assert_eq!(run.stdout, "unset\n");
    run.whole().has_only(PAPI);
}

fn sanitizer(case: &Case) {
    case.shell("$CC -fsanitize=address $SOURCES/papi.c -lpapi -o marked");
    // The leak check cannot run under any tracer.
    let command = ["env", "ASAN_OPTIONS=detect_leaks=0", "./marked"];
    case.profile(&[], &command).has_only(PAPI);
}
