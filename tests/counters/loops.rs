//! Loops, their mix and their limits, from one native run.

use std::fs;
use std::io::Read;
use std::os::unix::fs::PermissionsExt;
use std::path::PathBuf;
use std::process::{Command, Stdio};

use libtest_mimic::Trial;
use rprof::model::Analyser;
use rprof::profile::{Level, Row, Source};

use crate::support::{Case, Profiled, RPROF, machine_file, stdout_of, succeeds, trial};
use crate::weighted::may_count;

/// Nothing else runs as this user, so all of its locked memory is free.
const AS_ANOTHER_USER: [&str; 2] = ["setpriv", "--reuid=65531"];

pub fn trials() -> Vec<Trial> {
    let counts = may_count();
    let can_switch = counts && succeeds(&[&AS_ANOTHER_USER[..], &["true"]].concat());
    vec![
        trial("loops get FLOPs, lines, a mix and L1 bytes", counts, short),
        trial("regions, functions and loops make a tree", counts, tree),
        trial("loops get time, a limit and advice", counts, long),
        trial("a node full of ranks keeps its samples", can_switch, ranks),
    ]
}

/// The set tells no precision, as AMD's do not.
fn build(case: &Case, flops_per_sample: u32, formula: &str) -> PathBuf {
    let program = case.compile("tests/counters/loops.c", &["-no-pie"]);
    let addresses = stdout_of(Command::new(&program).arg("addresses"));
    let events = ["triad", "branch", "sum"]
        .iter()
        .zip(addresses.split_whitespace());
    let events: String = events
        .map(|(name, at)| format!("events.{name} = \"mem:{at}:x\"\n"))
        .collect();
    let set = format!(
        "name = \"loops.c\"\n[[core]]\nflops_per_sample = {flops_per_sample}\n{events}formulas.flops = \"{formula}\"\n"
    );
    fs::write(case.directory.join("events.toml"), set).unwrap();
    program
}

fn run(case: &Case, program: PathBuf, mode: &str) -> Profiled {
    let mut command = case.rprof_run_with("counters", &["--events", "events.toml"], program);
    case.finish(command.arg(mode)).whole()
}

fn loop_in<'a>(run: &'a Profiled, function: &str) -> &'a Row {
    let rows = run.profile.loops.iter().filter(|row| row.name == function);
    let row = rows.max_by_key(|row| row.flops.value());
    row.unwrap_or_else(|| panic!("no loop in {function}\n{}", run.stderr))
}

fn short(case: &Case) {
    let run = run(case, build(case, 20, "2 * triad + 2 * branch"), "short");
    let triad = loop_in(&run, "triad");
    assert!(triad.file.as_ref().unwrap().ends_with("loops.c") && triad.line == Some(21));
    for (figure, truth) in [(&triad.flops, 2000), (triad.traffic(Level::L1), 24_000)] {
        assert_eq!(figure.value(), Some(truth));
        assert!(figure.is_from(Source::Sampled) && figure.error() == Some(0.2));
    }
    assert_eq!(
        triad.flops_by_operation,
        [("add".into(), 1000), ("multiply".into(), 1000)].into()
    );
    let part = &triad.detail.as_ref().unwrap().parts[0];
    assert_eq!(
        (&part.source, part.error),
        (&Some(Source::Sampled), Some(0.2))
    );
    assert_eq!((part.mix.loads[&8], part.mix.stores[&8]), (2000, 1000));

    // Its FLOPs do not tell how often the branch was not taken.
    let branching = loop_in(&run, "every_other");
    assert_eq!(
        (branching.flops.value(), branching.bytes_at(Level::L1)),
        (Some(1000), None)
    );

    let names = |region| {
        let parts = &run.region(region).detail.as_ref().unwrap().parts;
        let with_flops = parts.iter().filter(|part| !part.is_one_pass);
        let mut names = Vec::from_iter(with_flops.map(|part| part.name.as_str()));
        names.sort();
        names
    };
    assert_eq!(names("both"), ["every_other", "triad"]);
    assert_eq!(names("branch"), ["every_other"]);
    let precisions = &run.region("both").flops_by_precision;
    assert_eq!(
        *precisions,
        [("f64".into(), 2000), ("f32".into(), 1000)].into()
    );
    assert!(run.warnings("precision-assumed").is_empty());
}

fn tree(case: &Case) {
    let run = run(case, build(case, 20, "2 * triad + 2 * branch"), "short");
    let tree = &run.profile.tree;
    // So short a run may or may not have a sample of its stack.
    let is_callee = |node: &&rprof::profile::Node| node.row.name != "main";
    let with_flops = tree
        .iter()
        .filter(is_callee)
        .filter(|node| node.row.flops.value().is_some());
    let mut found = Vec::from_iter(with_flops.map(|node| {
        let parents = std::iter::successors(node.parent, |&it| tree[it].parent);
        let depth = parents.map(|it| &tree[it]).filter(is_callee).count();
        let (flops, own) = (node.row.flops.value().unwrap(), node.self_flops.unwrap());
        format!("{depth} {} {} {flops} {own}", node.kind, node.row.name)
    }));
    let mut expected = [
        "0 region both 3000 0",
        "1 region branch 1000 0",
        "2 function every_other 1000 0",
        "3 loop every_other 1000 1000",
        "1 function triad 2000 0",
        "2 loop triad 2000 0",
        "3 loop triad 2000 2000",
    ];
    // Siblings are in order of their times.
    found.sort();
    expected.sort();
    assert_eq!(found, expected);
    let mut report = Command::new(RPROF);
    let text = stdout_of(
        report
            .args(["report", "--tree"])
            .arg(case.directory.join("rprof.json")),
    );
    assert!(
        text.contains(". branch") && text.contains("GFLOP/s"),
        "{text}"
    );
}

fn long(case: &Case) {
    let run = run(case, build(case, 16 << 17, "131072 * sum"), "long");
    let (sum, scramble) = (loop_in(&run, "sum"), loop_in(&run, "scramble"));
    assert_eq!((sum.line, sum.flops.value()), (Some(38), Some(2 << 26)));
    assert_eq!((scramble.line, scramble.flops.value()), (Some(46), Some(0)));
    let share = sum.cpu_seconds.unwrap() / run.region("sum").cpu_seconds.unwrap();
    assert!((0.8..1.1).contains(&share), "{share}");
    assert!(sum.seconds.is_from(Source::Sampled) && sum.seconds.error().is_some());
    let tree = &run.profile.tree;
    let callee = tree
        .iter()
        .find(|it| it.kind == "function" && it.row.name == "scramble");
    assert_eq!(tree[callee.unwrap().parent.unwrap()].row.name, "main");

    // A breakpoint slows the loop that it is in, and the roofs are made up. So it gets a time to suit them.
    let mut sum = sum.clone();
    let ceilings = Analyser::new(&run.profile).analyse(&sum).ceilings;
    let seconds = 1.2 * ceilings.iter().map(|it| it.seconds).fold(0.0, f64::max);
    sum.seconds.set_value(Some(seconds));
    sum.cpu_seconds = Some(seconds);
    sum.detail.as_mut().unwrap().parts[0].cpu_seconds = Some(seconds);
    let analysis = Analyser::new(&run.profile).analyse(&sum);
    assert_eq!(analysis.limit, Some("dependency"));
    assert_eq!(analysis.advice[0].line, Some(38), "{analysis:?}");
    assert!(
        analysis
            .advice
            .iter()
            .any(|it| it.stage == rprof::model::Stage::Code)
    );
    assert!(analysis.notes.concat().contains("--backend both"));
}

/// With 68 KiB for each CPU, only seven fit in a user's allowance.
fn ranks(case: &Case) {
    build(case, 20, "2 * triad");
    // That user may not be able to pass through the directories above.
    fs::hard_link(RPROF, case.directory.join("rprof")).unwrap();
    fs::copy(machine_file(), case.directory.join("machine.json")).unwrap();
    fs::set_permissions(&case.directory, fs::Permissions::from_mode(0o777)).unwrap();
    let start = |rank| {
        let script = format!(
            "ulimit -l 0; exec ./rprof run --backend counters --events events.toml \
             --machine machine.json -o {rank}.json -- sh -c './loops short; echo; read line'"
        );
        let mut command = Command::new(AS_ANOTHER_USER[0]);
        command
            .args([AS_ANOTHER_USER[1], "sh", "-c", &script])
            .current_dir(&case.directory);
        command
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::null());
        let mut rprof = command.spawn().unwrap();
        rprof.stdout.as_mut().unwrap().read_exact(&mut [0]).unwrap();
        (rank, rprof)
    };
    for (rank, mut rprof) in Vec::from_iter((0..12).map(start)) {
        rprof.wait().unwrap();
        let profile = rprof::profile::read(case.directory.join(format!("{rank}.json"))).unwrap();
        let mut flops = profile.loops.iter().map(|it| it.flops.value());
        assert!(flops.any(|it| it == Some(2000)), "{:?}", profile.warnings);
    }
}
