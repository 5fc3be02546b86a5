//! Saved profiles, from the file to the verdict to the report.

mod above_roof;
mod command;
mod comparing;
mod documents;
mod files;
mod hostile;
mod names;
mod pictures;
mod summary;
mod terminal;
mod verdicts;

use std::path::PathBuf;

use rprof::profile::{self, Level, Profile, Row};
use rprof::report::{self, Selection, Style, Surroundings};

const PLAIN: Style = Style {
    width: 80,
    colour: false,
    unicode: true,
};

fn fixture_path(name: &str) -> PathBuf {
    [
        env!("CARGO_MANIFEST_DIR"),
        "fixtures",
        &format!("profile-{name}"),
    ]
    .iter()
    .collect()
}

/// One thread reaches 49 GFLOP/s in f64, 98 in f32, and 178, 89, 62 and 22 GB/s from L1 to DRAM.
/// Two reach twice the GFLOP/s, and 40 GB/s from DRAM.
fn fixture(name: &str) -> Profile {
    profile::read(fixture_path(&format!("{name}.json"))).unwrap()
}

const APPLICATIONS: [&str; 5] = ["lulesh", "cloverleaf", "python", "mpi", "marked"];

fn application(name: &str) -> Profile {
    let root = env!("CARGO_MANIFEST_DIR");
    profile::read(format!("{root}/fixtures/applications/{name}.json")).unwrap()
}

/// As `rprof run` ends, at 100 columns.
fn screen(profile: &Profile) -> String {
    let around = Surroundings {
        file: Some("rprof.json"),
        footer: "Saved as rprof.json\n",
    };
    let style = Style {
        width: 100,
        ..PLAIN
    };
    report::summary(profile, &Selection::default(), around, &style)
}

/// A row of one thread and one second, with no error bars.
fn row(gflop: f64, gbytes: [f64; 4]) -> Row {
    let flops = (gflop * 1e9) as u64;
    let bytes = |(level, gbytes): (Level, f64)| (level, Some((gbytes * 1e9) as u64).into());
    Row {
        name: "kernel".into(),
        calls: Some(1),
        threads: Some(1),
        seconds: Some(1.0).into(),
        cpu_seconds: Some(1.0),
        system_seconds: Some(0.0),
        flops: Some(flops).into(),
        flops_by_precision: [("f64".into(), flops)].into(),
        bytes: Level::ALL.into_iter().zip(gbytes).map(bytes).collect(),
        ..Row::default()
    }
}

/// Half of the DRAM roof.
fn streaming_row() -> Row {
    row(1.0, [11.0; 4])
}

#[track_caller]
fn assert_contains(text: &str, part: &str) {
    let unwrapped = text.split_whitespace().collect::<Vec<_>>().join(" ");
    assert!(unwrapped.contains(part), "no {part:?} in:\n{text}");
}
