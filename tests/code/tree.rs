//! The tree of calls, on programs whose work under each caller is known.

use std::process::Command;

use libtest_mimic::Trial;
use rprof::profile::{Level, Node, Profile};
use serde_json::Value;

use crate::support::{Case, RPROF, stdout_of, trial};

type Test = fn(&Case);

pub fn trials() -> Vec<Trial> {
    let tests: [(&str, Test); 8] = [
        ("work_and_traffic_follow_the_caller", |it| sizes(it, &[])),
        ("two_runs_give_the_same_tree", |it| sizes(it, &["--twice"])),
        ("short_calls_are_shared_out_by_work_and_not_by_time", rates),
        ("deep_recursion_is_folded", recursion),
        ("callbacks_go_under_their_callers", callbacks),
        (
            "assembly_without_unwind_entries_finds_its_callers",
            assembly,
        ),
        ("workers_go_under_the_call_that_they_serve", openmp),
        ("a_million_stacks_give_a_small_profile", stacks),
    ];
    let trials = tests.map(|(name, test)| trial(&format!("tree::{name}"), true, test));
    trials.into()
}

fn scene(case: &Case, options: &[&str], name: &str) -> Profile {
    let program = case.compile("tests/code/programs/callers.c", &["-fopenmp"]);
    let profile = (case
        .finish(case.rprof_run(options, program).arg(name))
        .whole())
    .profile;
    assert_consistent(&profile);
    profile
}

/// The names of the functions, regions and lines of Python down to a node.
pub fn path(profile: &Profile, index: usize) -> Vec<&str> {
    let nodes = std::iter::successors(Some(index), |&it| profile.tree[it].parent);
    let nodes = nodes
        .map(|it| &profile.tree[it])
        .filter(|it| it.kind != "loop");
    let mut names = Vec::from_iter(nodes.map(|it| it.row.name.as_str()));
    names.reverse();
    names
}

/// The one function's node whose path has `names` in this order, and ends with the last.
#[track_caller]
fn node<'a>(profile: &'a Profile, names: &[&str]) -> &'a Node {
    let is_wanted = |&index: &usize| {
        let (node, mut path) = (&profile.tree[index], path(profile, index).into_iter());
        node.kind == "function"
            && names.iter().all(|name| path.any(|it| it == *name))
            && path.len() == 0
    };
    let all = Vec::from_iter((0..profile.tree.len()).map(|it| path(profile, it)));
    match (0..profile.tree.len())
        .filter(is_wanted)
        .collect::<Vec<_>>()[..]
    {
        [only] => &profile.tree[only],
        _ => panic!("not one {names:?} in {all:?}"),
    }
}

#[track_caller]
pub fn assert_near(found: Option<u64>, truth: f64) {
    let ratio = found.unwrap_or(0) as f64 / truth;
    assert!((ratio - 1.0).abs() <= 0.05, "{found:?} is not {truth}");
}

#[track_caller]
fn assert_flops(profile: &Profile, names: &[&str], truth: f64) {
    assert_near(node(profile, names).row.flops.value(), truth);
}

pub fn assert_consistent(profile: &Profile) {
    for (index, parent) in profile.tree.iter().enumerate() {
        assert!(parent.parent.is_none_or(|it| it < index));
        let children = || profile.tree.iter().filter(|it| it.parent == Some(index));
        let flops: u64 = children().filter_map(|it| it.row.flops.value()).sum();
        let cpu: f64 = children().filter_map(|it| it.row.cpu_seconds).sum();
        assert_eq!(
            parent.row.flops.value(),
            Some(flops + parent.self_flops.unwrap())
        );
        assert!(
            cpu <= parent.row.cpu_seconds.unwrap_or(0.0),
            "{}",
            parent.row.name
        );
    }
}

fn report(case: &Case, options: &[&str]) -> String {
    let mut command = Command::new(RPROF);
    command.current_dir(&case.directory).env("COLUMNS", "120");
    stdout_of(command.args(["report", "rprof.json"]).args(options))
}

fn sizes(case: &Case, options: &[&str]) {
    let profile = scene(case, options, "sizes");
    assert_eq!(
        node(&profile, &["main"]).row.flops.value(),
        Some(960_000_000)
    );
    assert_flops(&profile, &["main", "large", "scale"], 240e6);
    assert_flops(&profile, &["main", "small", "scale"], 720e6);
    let dram = |name| node(&profile, &[name]).row.bytes_at(Level::Dram).unwrap();
    assert!(
        dram("small") < dram("large") / 10,
        "{} {}",
        dram("small"),
        dram("large")
    );

    let callers = report(case, &["--callers", "scale"]);
    let names = callers
        .lines()
        .skip(1)
        .filter_map(|it| it.trim_start_matches(['.', ' ']).split(' ').next());
    let mut ways = Vec::from_iter(
        Vec::from_iter(names.take(6))
            .chunks(3)
            .map(|it| it.join(" ")),
    );
    ways.sort();
    assert_eq!(ways, ["scale large main", "scale small main"], "{callers}");
    assert!(report(case, &["--tree"]).contains("\n. . . scale callers.c:"));

    let export: Value = serde_json::from_str(&report(case, &["--format", "speedscope"])).unwrap();
    let by_flops = &export["profiles"][1];
    assert_eq!(
        (&by_flops["name"], &by_flops["endValue"]),
        (&"FLOPs".into(), &960e6.into())
    );
    assert_eq!(
        by_flops["events"].as_array().unwrap().len(),
        2 * profile.tree.len()
    );
}

fn rates(case: &Case) {
    let profile = scene(case, &["--no-cache-model"], "rates");
    assert_flops(&profile, &["slow", "spaced"], 100e6);
    assert_flops(&profile, &["fast", "spaced"], 100e6);
    let seconds = |name| node(&profile, &[name]).row.seconds.value().unwrap();
    let (slow, fast) = (seconds("slow"), seconds("fast"));
    assert!(slow > 3.0 * fast, "{slow} and {fast}");
}

fn recursion(case: &Case) {
    let profile = scene(case, &[], "recursion");
    assert_eq!(
        node(&profile, &["main", "descend"]).row.flops.value(),
        Some(200_000_000)
    );
}

fn callbacks(case: &Case) {
    let profile = scene(case, &[], "callbacks");
    assert_flops(&profile, &["few", "sort_pairs", "compare"], 20e6);
    assert_flops(&profile, &["many", "sort_pairs", "compare"], 60e6);
    let of_library = profile
        .functions
        .iter()
        .find(|it| it.name.contains("sort") && it.file.is_none());
    assert_eq!(
        of_library.unwrap().caller.as_ref().unwrap().name,
        "sort_pairs"
    );
}

fn assembly(case: &Case) {
    let profile = scene(case, &[], "assembly");
    assert_flops(&profile, &["main", "aligned", "in_assembly"], 100e6);
    assert_flops(&profile, &["main"], 150e6);

    let files = ["rprof.json", "copy.json"].map(|it| case.directory.join(it));
    std::fs::copy(&files[0], &files[1]).unwrap();
    let merged = rprof::profile::merge::merge(&files).unwrap();
    assert_flops(&merged, &["main", "aligned", "in_assembly"], 200e6);
    assert_eq!(merged.tree.len(), profile.tree.len());
}

fn openmp(case: &Case) {
    let profile = scene(case, &[], "openmp");
    assert_flops(&profile, &["main", "light", "in_parallel"], 100e6);
    assert_flops(&profile, &["main", "heavy", "in_parallel"], 300e6);
}

fn stacks(case: &Case) {
    let profile = scene(case, &["--no-cache-model"], "stacks");
    assert_flops(&profile, &["main"], 100.0 * f64::from(1 << 20));
    assert!(profile.tree.len() <= 2000, "{}", profile.tree.len());
}
