//! Opens the HTML report in headless Chromium, where `reader.js` uses it.

use std::fs;
use std::path::Path;
use std::process::Command;

use rprof::profile::{self, Output, Row};

use crate::rprof;
use crate::support::{Case, ROOT};

/// Must stay text.
const NAME: &str = "</script><img src=x onerror=\"window.ran=1\"><!--";

pub fn page_works(case: &Case) {
    let program = case.compile("tests/formats/solver.c", &["-DPASSES=20"]);
    let mut profile = case
        .finish(&mut case.rprof_run(&["--twice"], program))
        .whole()
        .profile;
    // The run is too short for its times to be the same twice.
    for row in profile.regions.iter_mut().chain(&mut profile.loops) {
        row.seconds.set_value(Some(0.005));
        (row.cpu_seconds, row.system_seconds) = (Some(0.005), Some(0.0));
        row.distorted = false;
        row.seconds.set_error(None);
        row.bytes.values_mut().for_each(|it| it.set_error(None));
    }
    profile.loops.retain(|row| row.flops.value() > Some(0));
    let fixture = profile::read(Path::new(ROOT).join("fixtures/profile-regions.json")).unwrap();
    let copy = |name: String, seconds: Option<f64>| Row {
        id: name.clone(),
        name,
        seconds: seconds.into(),
        ..fixture.regions[0].clone()
    };
    profile.command = vec![NAME.into()];
    profile.regions.push(copy(NAME.into(), Some(9.0)));
    profile.regions.push(copy("untimed".into(), None));
    profile
        .functions
        .extend((0..3000).map(|index| copy(format!("f{index}"), Some(1e-9))));
    Output::claim(case.directory.join("many.json"))
        .unwrap()
        .save(&profile)
        .unwrap();

    let page = rprof(case, &["report", "many.json", "--format", "html"]);
    let reader = include_str!("reader.js");
    let path = case.directory.join("page.html");
    fs::write(
        &path,
        page.replace("</body>", &format!("<script>{reader}</script></body>")),
    )
    .unwrap();

    let mut chromium = Command::new("chromium");
    chromium.args([
        "--headless",
        "--disable-gpu",
        "--disable-quic",
        "--no-first-run",
        "--disable-background-networking",
        "--disable-component-update",
        "--disable-sync",
        "--window-size=1400,1000",
        "--dump-dom",
    ]);
    // SAFETY: `geteuid` takes nothing and cannot fail.
    let is_root = unsafe { libc::geteuid() } == 0;
    chromium.args(is_root.then_some("--no-sandbox"));
    chromium.arg(format!(
        "--user-data-dir={}",
        case.directory.join("browser").display()
    ));
    let output = chromium.arg(&path).output().unwrap();
    let dom = String::from_utf8_lossy(&output.stdout);
    let result = dom
        .split_once("data-result=\"")
        .and_then(|(_, rest)| rest.split_once('"'));
    let log = String::from_utf8_lossy(&output.stderr);
    assert_eq!(result.map(|it| it.0), Some("passed"), "{log}");
}
