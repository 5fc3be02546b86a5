//! The profiles in `fixtures/advice/` are of the flawed programs in `benches/advice/pairs/`. Those
//! in `zen3/` have all that is recorded now. The others are from Ice Lake, and an earlier release.

use std::fs;
use std::path::Path;

use rprof::model::{Analyser, Analysis};
use rprof::profile::detail::Detail;
use rprof::profile::{self, Profile};

use crate::support::ROOT;

pub fn fixture(name: &str) -> String {
    format!("{ROOT}/fixtures/advice/{name}.json")
}

pub fn saved(name: &str) -> Profile {
    let machine =
        profile::read_machine(Path::new(&fixture(name)).with_file_name("machine.json")).unwrap();
    Profile {
        machine,
        ..profile::read(fixture(name)).unwrap()
    }
}

pub fn analysis(profile: &Profile) -> Analysis {
    Analyser::new(profile).analyse(&profile.regions[0])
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

/// The name and the flaw of each profile in a directory.
pub fn pairs(directory: &str) -> Vec<(String, String)> {
    let paths = fs::read_dir(format!("{ROOT}/fixtures/advice/{directory}")).unwrap();
    let pair = |entry: std::io::Result<fs::DirEntry>| {
        let name = entry.unwrap().file_name().into_string().unwrap();
        let name = name.strip_suffix(".json").filter(|&it| it != "machine")?;
        let source = fs::read_to_string(format!("{ROOT}/benches/advice/pairs/{name}.c")).unwrap();
        let flaw = source.lines().next().unwrap()[3..].to_owned();
        Some((format!("{directory}{name}"), flaw))
    };
    paths.filter_map(pair).collect()
}
