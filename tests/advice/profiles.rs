//! The profiles in `fixtures/advice/` are of the flawed programs in `benches/advice/pairs/`.

use std::fs;
use std::path::Path;

use rprof::model::{Analysis, Analyst};
use rprof::profile::detail::Detail;
use rprof::profile::{self, Profile};

use crate::support::ROOT;

pub fn fixture(name: &str) -> String {
    format!("{ROOT}/fixtures/advice/{name}.json")
}

pub fn saved(name: &str) -> Profile {
    let machine = profile::read_machine(fixture("machine")).unwrap();
    Profile {
        machine,
        ..profile::read(fixture(name)).unwrap()
    }
}

pub fn analysis(profile: &Profile) -> Analysis {
    Analyst::new(profile).analyse(&profile.regions[0])
}

pub fn kinds(profile: &Profile) -> Vec<&'static str> {
    analysis(profile).advice.iter().map(|it| it.kind).collect()
}

pub fn detail(profile: &mut Profile) -> &mut Detail {
    profile.regions[0].detail.as_mut().unwrap()
}

pub fn set_seconds(profile: &mut Profile, seconds: f64) {
    let row = &mut profile.regions[0];
    row.cpu_seconds = Some(seconds * f64::from(row.threads.unwrap()));
    row.seconds.set_value(Some(seconds));
}

/// Each pair's name and flaw.
pub fn pairs() -> Vec<(String, String)> {
    let paths = fs::read_dir(Path::new(ROOT).join("benches/advice/pairs"))
        .unwrap()
        .map(|it| it.unwrap().path());
    let pair = |path: std::path::PathBuf| {
        let flaw = fs::read_to_string(&path).unwrap().lines().next().unwrap()[3..].to_owned();
        (path.file_stem().unwrap().to_str().unwrap().to_owned(), flaw)
    };
    paths
        .filter(|path| path.extension().unwrap() == "c")
        .map(pair)
        .collect()
}
