//! How names are shortened, and found again by `--explain`.

use rprof::profile::{Profile, Row};
use rprof::report::explain;

use crate::{APPLICATIONS, PLAIN, application, assert_contains, fixture, screen, streaming_row};

/// The place at `index` takes `index + 1` tenths of a second less than one.
fn with_places(names: &[(&str, u32)]) -> Profile {
    let place = |(index, &(name, line)): (usize, &(&str, u32))| Row {
        id: format!("app:{index}"),
        name: name.into(),
        file: Some("/src/fix.cpp".into()),
        line: Some(line),
        seconds: Some(0.9 - 0.1 * index as f64).into(),
        cpu_seconds: None,
        ..streaming_row()
    };
    Profile {
        regions: Vec::new(),
        places: names.iter().enumerate().map(place).collect(),
        ..fixture("regions")
    }
}

/// As the table shows them.
fn names_in(screen: &str) -> Vec<&str> {
    let lines = screen
        .lines()
        .skip_while(|line| !line.contains(" of run "))
        .skip(1);
    let numbered = lines
        .take_while(|line| !line.starts_with("  total"))
        .filter(|line| !line.starts_with(' '));
    let is_figure = |word: &&str| {
        word.starts_with(|c: char| c.is_ascii_digit() || "~<>".contains(c))
            && !word.contains(char::is_alphabetic)
    };
    let name = |line: &'_ str| {
        let words = line.split(' ').skip(1).take_while(|word| !is_figure(word));
        words.map(|word| word.len() + 1).sum::<usize>()
    };
    numbered
        .map(|line| line[2..name(line) + 1].trim())
        .collect()
}

#[test]
fn names_are_just_distinct_and_each_explains_its_own_row() {
    let long = format!("{}First", "AnotherWord".repeat(12));
    let profile = with_places(&[
        ("LAMMPS_NS::FixNVE::initial_integrate", 60),
        ("LAMMPS_NS::FixNVE::final_integrate", 110),
        ("LAMMPS_NS::Pair::eval<1, ns::Tag>", 5),
        ("LAMMPS_NS::Pair::eval<0, ns::Tag>", 5),
        ("x_module::advec", 145),
        ("y_module::advec", 145),
        ("y_module::advec", 145),
        (&long, 7),
    ]);
    let screen = screen(&profile);
    let names = names_in(&screen);
    let expected = [
        "FixNVE::initial_integrate:60",
        "FixNVE::final_integrate:110",
        "Pair::eval<1, Tag>:5",
        "Pair::eval<0, Tag>:5",
        "x_module::advec:145",
        "y_module::advec:145",
        "y_module::advec:145#2",
    ];
    let without_files = Vec::from_iter(names.iter().map(|it| it.replace(" fix.cpp", "")));
    assert_eq!(without_files[..7], expected, "{screen}");
    let cut = names[7].replace("Another", "").replace("Word", "");
    assert_eq!(cut, "…First:7");
    for (index, name) in names.iter().enumerate() {
        let time = format!(" {}00 ms ", 9 - index);
        assert_contains(&explain(&profile, name, &PLAIN).unwrap(), &time);
    }
}

#[test]
fn a_unique_part_is_enough_and_several_matches_are_listed() {
    let profile = with_places(&[
        ("ns::Fix::initial_integrate", 60),
        ("ns::Fix::final_integrate", 110),
    ]);
    for part in [
        "FINAL",
        "Fix::fin",
        "integrate:110",
        "fix.cpp:110",
        "src/fix.cpp:110",
    ] {
        assert_contains(&explain(&profile, part, &PLAIN).unwrap(), "800 ms");
    }
    assert_contains(
        &explain(&profile, "integrate", &PLAIN).unwrap_err(),
        "2 rows match \"integrate\"; choose one: --explain ns::Fix::initial_integrate fix.cpp:60 \
         --explain ns::Fix::final_integrate fix.cpp:110",
    );
    assert_contains(
        &explain(&profile, "absent", &PLAIN).unwrap_err(),
        "no row is called",
    );
}

#[test]
fn every_name_that_an_application_shows_can_be_explained() {
    for profile in APPLICATIONS.map(application) {
        let screen = screen(&profile);
        assert!(names_in(&screen).len() > 1, "{screen}");
        for name in names_in(&screen) {
            assert_eq!(explain(&profile, name, &PLAIN).err(), None, "{name}");
        }
    }
}
