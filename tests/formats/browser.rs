//! Runs the tests of `tests/browser`, which use the HTML pages in a real browser.

use std::path::Path;
use std::process::Command;

use crate::support::{Case, ROOT, RPROF, succeeds};

/// `npm ci` in `tests/browser` installs what drives the browser.
pub fn can_drive(browser: &str) -> bool {
    let driver = Path::new(ROOT).join("tests/browser/node_modules/puppeteer-core");
    driver.exists() && succeeds(&["node", "--version"]) && succeeds(&[browser, "--version"])
}

pub fn pages_work(browser: &str, case: &Case) {
    let mut node = Command::new("node");
    node.arg(Path::new(ROOT).join("tests/browser/main.js"));
    let output = (node.args([browser, RPROF]).arg(&case.directory).output()).unwrap();
    let log = [output.stdout, output.stderr].concat();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&log));
}
