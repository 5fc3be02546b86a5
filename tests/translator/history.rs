//! The blocks that a run leaves in the cache directory for the next.

use std::fs;
use std::path::PathBuf;

use libtest_mimic::Trial;
use serde_json::Value;

use crate::runs::{Mode, compile, tallied_flops};
use crate::support::{Case, trial};

pub fn trials() -> Vec<Trial> {
    vec![
        trial("history::changes no count, right or wrong", true, counts),
        trial("history::is of the newest programs alone", true, limit),
    ]
}

fn histories(case: &Case) -> Vec<PathBuf> {
    let entries = fs::read_dir(case.directory.join("rprof")).unwrap();
    entries.map(|it| it.unwrap().path()).collect()
}

fn counts(case: &Case) {
    let program = compile(case, "linkage.c", &[]);
    let run = || {
        let total = Mode::Counting.profile(case, &program, &[]).profile.total;
        assert_eq!(total.flops.value(), Some(tallied_flops(case)));
    };
    run();
    let [path] = &histories(case)[..] else {
        panic!("{:?}", histories(case))
    };
    let read = || serde_json::from_slice::<Value>(&fs::read(path).unwrap()).unwrap();
    let own_blocks =
        |history: &Value| history["files"][program.to_str().unwrap()]["blocks"].clone();
    let first = read();
    assert!(own_blocks(&first).as_array().unwrap().len() > 10);
    run();
    assert_eq!(own_blocks(&read()), own_blocks(&first));

    // Each block is followed by some that start inside its instructions, or outside the code.
    let mut wrong = first.clone();
    for file in wrong["files"].as_object_mut().unwrap().values_mut() {
        let numbers = file["blocks"].as_array().unwrap().iter();
        let numbers = numbers.map(|it| it.as_u64().unwrap());
        let with_others = numbers.flat_map(|it| [it ^ 1, it + 2, it + 7, it << 9, u64::MAX - it]);
        file["blocks"] = with_others.collect();
    }
    fs::write(path, wrong.to_string()).unwrap();
    run();

    fs::write(path, &first.to_string()[..100]).unwrap();
    run();
    assert!(own_blocks(&read()).is_array());
}

fn limit(case: &Case) {
    let directory = case.directory.join("rprof");
    fs::create_dir(&directory).unwrap();
    let old = (0..120).map(|number| format!("blocks-{number}.json"));
    for name in old.chain(["roofs-0.json".into()]) {
        let file = fs::File::create(directory.join(name)).unwrap();
        file.set_modified(std::time::UNIX_EPOCH).unwrap();
    }
    Mode::Counting.profile(case, "true".as_ref(), &[]);
    let kept = histories(case);
    let written = kept.iter().filter(|it| it.metadata().unwrap().len() > 0);
    assert_eq!((kept.len(), written.count()), (101, 1));
    assert!(directory.join("roofs-0.json").exists());
}
