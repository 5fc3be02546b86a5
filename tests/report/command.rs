//! The real binary.

use std::fs::{self, File};
use std::io::Write;
use std::path::Path;
use std::process::Command;

use serde_json::{Value, json};
use tempfile::tempdir;

use crate::{assert_contains, fixture_path};

fn report(file: impl AsRef<Path>, options: &[&str]) -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_rprof"));
    command
        .env_clear()
        .arg("report")
        .arg(file.as_ref())
        .args(options);
    command
}

#[track_caller]
fn stdout(command: &mut Command) -> String {
    let output = command.output().unwrap();
    assert_eq!(String::from_utf8_lossy(&output.stderr), "");
    assert_eq!(output.status.code(), Some(0));
    String::from_utf8(output.stdout).unwrap()
}

fn json_in(path: impl AsRef<Path>) -> Value {
    serde_json::from_slice(&fs::read(path).unwrap()).unwrap()
}

#[test]
fn the_environment_chooses_colour_glyphs_and_width() {
    let run = |variables: &[(&str, &str)]| {
        stdout(report(fixture_path("regions.json"), &[]).envs(variables.iter().copied()))
    };
    let widest = |text: String| text.lines().map(str::len).max().unwrap();
    assert!(run(&[]).is_ascii() && !run(&[]).contains('\x1b'));
    assert!(run(&[("LANG", "en_GB.UTF-8")]).contains('●'));
    assert!(run(&[("LANG", "en_GB.UTF-8"), ("LC_ALL", "C")]).is_ascii());
    assert!(run(&[("CLICOLOR_FORCE", "1")]).contains('\x1b'));
    assert!(!run(&[("CLICOLOR_FORCE", "1"), ("NO_COLOR", "1")]).contains('\x1b'));
    assert!(widest(run(&[])) <= 80 && widest(run(&[("COLUMNS", "100")])) > 90);
}

#[test]
fn json_adds_the_analysis_and_keeps_unknown_fields() {
    let directory = tempdir().unwrap();
    let mut profile = json_in(fixture_path("regions.json"));
    profile["later"] = json!({"a": [1]});
    profile["regions"][0]["later"] = json!(true);
    fs::write(directory.path().join("in"), profile.to_string()).unwrap();
    stdout(report("in", &["-o", "out.json"]).current_dir(&directory));

    let analysed = json_in(directory.path().join("out.json"));
    let triad = &analysed["regions"][0];
    assert_eq!(
        (&analysed["later"], &triad["later"]),
        (&profile["later"], &json!(true))
    );
    assert_eq!(triad["bound"], "DRAM");
    assert!((triad["gflops"].as_f64().unwrap() - 0.4 / 0.36).abs() < 1e-9);
    assert!((triad["roof_share"].as_f64().unwrap() - 6.4 / 0.36 / 22.0).abs() < 1e-9);

    stdout(report("out.json", &["-o", "again.json"]).current_dir(&directory));
    assert_eq!(json_in(directory.path().join("again.json")), analysed);
}

#[test]
fn another_machine_replaces_the_roofs_and_says_so() {
    let run = |format| {
        let mut command = report(
            fixture_path("regions.json"),
            &["--format", format, "--machine"],
        );
        stdout(command.arg(fixture_path("machine.toml")))
    };
    assert_contains(&run("table"), "f64 73.6 GFLOP/s; DRAM 21.3 GB/s");
    let analysed: Value = serde_json::from_str(&run("json")).unwrap();
    assert_eq!(analysed["machine"]["compute"][0]["gflops"], 73.6);
    assert_eq!(analysed["warnings"][0]["kind"], "other-machine");
    assert!(
        (analysed["regions"][1]["roof_share"].as_f64().unwrap() - 16.0 / 0.38 / 73.6).abs() < 1e-9
    );
}

#[test]
fn bad_usage_exits_2_and_a_failure_125() {
    let directory = tempdir().unwrap();
    fs::copy(fixture_path("regions.json"), directory.path().join("p")).unwrap();
    let cases: [(_, &[_], _, _); 6] = [
        ("p", &["--format", "xml"], 2, "invalid value"),
        ("p", &["-o", "plot.pdf"], 2, "cannot write a .pdf report"),
        ("p", &["-o", "./p"], 2, "would replace the profile"),
        (
            "p",
            &["--format", "json", "--top", "1"],
            2,
            "are for tables",
        ),
        ("p", &["-o", "no/dir"], 125, "does not exist"),
        (
            "gone\x1b[2J",
            &[],
            125,
            "rprof: gone\\u{1b}[2J cannot be read",
        ),
    ];
    for (file, options, status, message) in cases {
        let output = report(file, options)
            .current_dir(&directory)
            .output()
            .unwrap();
        assert_eq!(
            (output.status.code(), &*output.stdout),
            (Some(status), &b""[..])
        );
        assert_contains(&String::from_utf8(output.stderr).unwrap(), message);
    }
}

#[test]
fn the_extension_chooses_the_format() {
    let directory = tempdir().unwrap();
    for (name, start) in [
        ("a.CSV", &b"kind,id,name"[..]),
        ("a.md", b"# Roofline"),
        ("a.svg", b"<svg"),
        ("a.png", b"\x89PNG"),
        ("a.html", b"<!doctype html>"),
        ("a.txt", b"rprof:"),
    ] {
        stdout(report(fixture_path("regions.json"), &["-o", name]).current_dir(&directory));
        assert!(
            fs::read(directory.path().join(name))
                .unwrap()
                .starts_with(start),
            "{name}"
        );
    }
}

#[test]
fn a_png_is_never_sent_to_a_terminal() {
    for options in [&[][..], &["-o", "/dev/stdout"], &["-o", "/dev/ptmx"]] {
        let terminal = File::options().write(true).open("/dev/ptmx").unwrap();
        let mut command = report(fixture_path("regions.json"), &["--format", "png"]);
        let output = command.args(options).stdout(terminal).output().unwrap();
        assert_eq!(output.status.code(), Some(2));
        assert_contains(&String::from_utf8(output.stderr).unwrap(), "garble");
    }
}

#[test]
fn a_closed_pipe_is_no_error() {
    let (reader, writer) = std::io::pipe().unwrap();
    drop(reader);
    stdout(report(fixture_path("regions.json"), &[]).stdout(writer));
}

#[test]
fn output_to_stdout_joins_what_the_shell_has_written_there() {
    let directory = tempdir().unwrap();
    let path = directory.path().join("log");
    let mut log = File::create(&path).unwrap();
    log.write_all(b"before\n").unwrap();
    let mut command = report(fixture_path("regions.json"), &["-o", "/dev/stdout"]);
    stdout(command.stdout(log.try_clone().unwrap()));
    log.write_all(b"after\n").unwrap();
    let text = fs::read_to_string(path).unwrap();
    assert!(
        text.starts_with("before\nrprof: ./solver") && text.ends_with("\nafter\n"),
        "{text}"
    );
}
