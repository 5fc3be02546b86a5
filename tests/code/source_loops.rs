//! A loop of the source is one row, whatever the compiler made of it and wherever its lines have moved.

use std::fs;
use std::path::Path;
use std::process::Command;

use libtest_mimic::Trial;
use rprof::profile::{Node, Profile};
use serde_json::Value;

use crate::support::{Case, ROOT, RPROF, stdout_of, succeeds, trial};

const SOURCE: &str = "tests/code/programs/loops.cpp";
const TRIPS: u64 = 2003 * 20_000;

pub fn trials() -> Vec<Trial> {
    let cpp = succeeds(&["c++", "--version"]);
    vec![
        trial("source_loops::scalar_loops_have_their_lines", cpp, |it| {
            lines(it, &["-fno-tree-vectorize"])
        }),
        trial("source_loops::vector_loops_have_the_same", cpp, |it| {
            lines(it, &["-O3"])
        }),
        trial("source_loops::unrolled_loops_have_the_same", cpp, |it| {
            lines(it, &["-O3", "-funroll-loops"])
        }),
        trial("source_loops::diff_pairs_only_the_same_loops", cpp, diff),
    ]
}

fn source() -> String {
    fs::read_to_string(Path::new(ROOT).join(SOURCE)).unwrap()
}

fn line(source: &str, mark: &str) -> u32 {
    let mut lines = (1..).zip(source.lines());
    lines
        .find(|it| it.1.ends_with(&format!("// {mark}")))
        .unwrap()
        .0
}

#[track_caller]
fn marked<'a>(profile: &'a Profile, mark: &str) -> &'a Node {
    let line = Some(line(&source(), mark));
    let loops = profile.tree.iter().filter(|it| it.kind == "loop");
    match Vec::from_iter(loops.clone().filter(|it| it.row.line == line))[..] {
        [only] => only,
        _ => panic!("{mark} in {:?}", Vec::from_iter(loops.map(|it| &it.row.id))),
    }
}

fn lines(case: &Case, flags: &[&str]) {
    let profile = crate::profile(case, &["--no-cache-model"], &case.compile(SOURCE, flags));
    for (mark, flops) in [
        ("first", 1),
        ("second", 4),
        ("untouched", 2),
        ("add", 1),
        ("divide", 2),
    ] {
        let row = &marked(&profile, mark).row;
        assert_eq!(
            (row.flops.value(), row.iterations),
            (Some(flops * TRIPS), Some(TRIPS)),
            "{mark}"
        );
        assert!(row.file.as_ref().unwrap().ends_with("loops.cpp"));
    }
    assert_eq!(
        marked(&profile, "steps").row.flops.value(),
        Some(10 * TRIPS)
    );
    let chain = &marked(&profile, "divide").inlined;
    assert!(
        chain[0].name == "solve" && chain[1].name == "divide",
        "{chain:?}"
    );
}

fn diff(case: &Case) {
    let old = source();
    let new = format!(
        "#define CHANGED\n\n\n{}",
        old.replace("    for (int time", "\n    for (int time")
    );
    let new = new.replace("divide(a, c, n);", "divide(c, a, n);");
    let include = format!("-I{ROOT}/tests/code/programs");
    for (name, text, level) in [("old", &old, "-O2"), ("new", &new, "-O3")] {
        let (file, program) = (case.directory.join("loops.cpp"), case.directory.join(name));
        fs::write(&file, text).unwrap();
        fs::rename(
            case.compile(file.to_str().unwrap(), &[level, &include]),
            &program,
        )
        .unwrap();
        crate::profile(case, &["--no-cache-model"], &program);
        fs::rename(
            case.directory.join("rprof.json"),
            program.with_extension("json"),
        )
        .unwrap();
    }
    let mut command = Command::new(RPROF);
    command
        .current_dir(&case.directory)
        .args(["diff", "old.json", "new.json", "--format", "json"]);
    let diff: Value = serde_json::from_str(&stdout_of(&mut command)).unwrap();
    let mark = |text: &str, line: &Value| {
        let line = text.lines().nth(line.as_u64()? as usize - 1)?;
        Some(line.split_once("// ")?.1.to_owned())
    };
    let marks = |it: &Value| {
        [(&old, "old"), (&new, "new")]
            .map(|(text, side)| mark(text, &it["line"][side]).unwrap_or_default())
            .join("/")
    };
    let mut pairs = Vec::from_iter(diff["loops"].as_array().unwrap().iter().map(marks));
    pairs.retain(|it| it != "/" && !it.contains("steps"));
    pairs.sort();
    assert_eq!(
        pairs,
        [
            "/fused",
            "add/add",
            "divide/divide",
            "first/",
            "second/",
            "untouched/untouched"
        ],
        "{diff}"
    );
}
