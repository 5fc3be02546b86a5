//! `man/` holds a page for each command, made from the clap definition. Other sections are written by hand.
//!
//! After changing a command, run `RPROF_UPDATE_MAN=1 cargo test --test man`.

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;

use clap::{Command, CommandFactory};

const EXIT_STATUS: &str = "\
.SH EXIT STATUS
2 for bad usage and 125 if rprof itself fails.
\\fBrprof run\\fR otherwise gives the status of the program: 128 + n after signal n,
126 if it cannot be executed and 127 if it is not found.
";

fn add_pages(command: &Command, pages: &mut BTreeMap<String, String>) {
    let man = clap_mangen::Man::new(command.clone()).source("rprof");
    let mut page = Vec::new();
    man.render(&mut page).unwrap();
    pages.insert(
        man.get_filename(),
        String::from_utf8(page).unwrap() + EXIT_STATUS,
    );
    for subcommand in command
        .get_subcommands()
        .filter(|command| !command.is_hide_set())
    {
        add_pages(subcommand, pages);
    }
}

#[test]
fn the_man_pages_are_current() {
    let mut command = rprof::cli::Cli::command().disable_help_subcommand(true);
    command.build();
    let mut expected = BTreeMap::new();
    add_pages(&command, &mut expected);
    assert!(expected.contains_key("rprof-report.1"));

    let directory = Path::new(env!("CARGO_MANIFEST_DIR")).join("man");
    let names = || {
        let entries = fs::read_dir(&directory).unwrap();
        entries.map(|entry| entry.unwrap().file_name().into_string().unwrap())
    };
    if std::env::var_os("RPROF_UPDATE_MAN").is_some() {
        for name in names().filter(|name| name.ends_with(".1")) {
            fs::remove_file(directory.join(name)).unwrap();
        }
        for (name, page) in &expected {
            fs::write(directory.join(name), page).unwrap();
        }
    }

    let stale: Vec<_> = names()
        .filter(|name| name.ends_with(".1"))
        .chain(expected.keys().cloned())
        .filter(|name| fs::read_to_string(directory.join(name)).ok().as_ref() != expected.get(name))
        .collect();
    assert!(
        stale.is_empty(),
        "{stale:?} are out of date; run `RPROF_UPDATE_MAN=1 cargo test --test man`"
    );
}
