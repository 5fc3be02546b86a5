use std::fs::{self, File, Permissions};
use std::os::unix::fs::{FileTypeExt, PermissionsExt, symlink};
use std::path::Path;

use nix::sys::stat::Mode;
use rprof::profile::{self, Level, Machine, Output, Problem, Profile, ReadError};
use serde_json::json;
use tempfile::{NamedTempFile, tempdir};

use crate::{assert_contains, fixture, fixture_path};

fn holding(content: impl AsRef<[u8]>) -> NamedTempFile {
    let file = NamedTempFile::new().unwrap();
    fs::write(&file, content).unwrap();
    file
}

fn read(content: impl AsRef<[u8]>) -> Result<Profile, ReadError> {
    profile::read(holding(content))
}

fn read_machine(content: &str) -> Result<Machine, ReadError> {
    profile::read_machine(holding(content))
}

#[test]
fn a_profile_cut_at_any_byte_is_called_truncated() {
    let whole = fs::read(fixture_path("awkward.json")).unwrap();
    for length in 1..whole.trim_ascii_end().len() {
        let problem = read(&whole[..length]).unwrap_err().problem;
        assert!(
            matches!(problem, Problem::Truncated(_)),
            "at byte {length} it {problem}"
        );
    }
}

#[test]
fn each_kind_of_wrong_file_is_named() {
    let cases = [
        ("", "is empty"),
        ("\x7fELF\x02\x01", "is not an rprof profile"),
        ("[1, 2]", "is not an rprof profile"),
        (r#"{"traceEvents": []}"#, "is not an rprof profile"),
        (
            r#"{"format": "csv", "machine": 1}"#,
            "is not an rprof profile",
        ),
        (r#"{"format": 2, "command": {}}"#, "format 2, newer"),
        (
            r#"{"format": 1, "machine": {}}"#,
            "pass it as `--machine FILE`",
        ),
        (
            r#"{"format": 1, "total": {"flops": -1}, "machine": {}}"#,
            "is damaged",
        ),
    ];
    for (content, message) in cases {
        assert_contains(&read(content).unwrap_err().to_string(), message);
    }
    let newer = serde_json::to_string(&Profile {
        format: 2,
        ..fixture("regions")
    })
    .unwrap();
    assert!(matches!(
        read(newer).unwrap_err().problem,
        Problem::Newer(2)
    ));
}

#[test]
fn a_file_past_the_limit_is_refused_unread() {
    let sparse = holding("{");
    sparse.as_file().set_len(1 << 34).unwrap();
    assert!(matches!(
        profile::read(sparse).unwrap_err().problem,
        Problem::TooLarge
    ));
}

#[test]
fn a_profile_survives_a_save_and_a_byte_order_mark() {
    let (saved, file) = (fixture("functions"), holding(""));
    Output::claim(&file).unwrap().save(&saved).unwrap();
    assert_eq!(
        read(format!("\u{feff}{}", fs::read_to_string(file).unwrap())).unwrap(),
        saved
    );
}

#[test]
fn an_infinite_error_is_not_read_back_as_none() {
    let mut saved = fixture("regions");
    saved
        .total
        .traffic_mut(Level::Dram)
        .set_error(f64::INFINITY);
    assert!(
        read(serde_json::to_string(&saved).unwrap())
            .unwrap()
            .total
            .traffic(Level::Dram)
            .error()
            .unwrap()
            > 1e300
    );
}

#[test]
fn a_machine_comes_from_a_profile_or_a_probe_file() {
    let machine = fixture("regions").machine;
    assert_eq!(
        profile::read_machine(fixture_path("regions.json")).unwrap(),
        machine
    );
    assert_eq!(
        read_machine(&json!({"format": 1, "machine": machine}).to_string()).unwrap(),
        machine
    );
}

#[test]
fn the_short_and_long_forms_of_toml_agree() {
    let forms = [
        "threads = 4\ngflops = 73.6\ngbytes_per_s = 21",
        "[machine]\nthreads = 4\ngflops.f64 = 73.6\ngbytes_per_s.dram = 21.0",
        "[[compute]]\nthreads = 4\ngflops = 73.6\n[[bandwidth]]\nlevel = 'DRAM'\nthreads = 4\ngbytes_per_s = 21",
    ];
    let machines = forms.map(|form| read_machine(form).unwrap());
    assert_eq!(machines[0].compute_roof("f64", 4), Some(73.6));
    assert_eq!(machines[0].bandwidth_roof("DRAM", 4), Some(21.0));
    assert!(machines.iter().all(|machine| *machine == machines[0]));
}

#[test]
fn a_slip_in_toml_is_named() {
    let cases = [
        ("gflops = 1\ngbytes_per_s = 21,33", "line 2"),
        (
            "thread = 4\ngflops = 1\ngbytes_per_s = 1",
            "`thread` is not one of",
        ),
        (
            "gflops = 1\ngbytes_per_s.RAM = 1",
            "level \"RAM\" is not one of",
        ),
        ("gflops = '73.6'\ngbytes_per_s = 1", "\"73.6\""),
        ("gflops = nan\ngbytes_per_s = 1", "must be above 0"),
        ("gflops = 1", "no bandwidth roof"),
        ("[compute]\ngflops = 1", "double brackets"),
    ];
    for (content, message) in cases {
        assert_contains(&read_machine(content).unwrap_err().to_string(), message);
    }
}

fn names_in(directory: &Path) -> Vec<String> {
    let entries = fs::read_dir(directory).unwrap();
    let mut names: Vec<_> = entries
        .map(|e| e.unwrap().file_name().into_string().unwrap())
        .collect();
    names.sort();
    names
}

#[test]
fn a_claim_refuses_what_could_not_be_saved_and_changes_nothing() {
    let directory = tempdir().unwrap();
    let path = |name| directory.path().join(name);
    fs::write(path("locked"), "").unwrap();
    fs::set_permissions(path("locked"), Permissions::from_mode(0o444)).unwrap();
    symlink("loop", path("loop")).unwrap();
    let cases = [
        (path("missing/out.json"), "does not exist"),
        (path("."), "is a directory"),
        (path("new/"), "is a directory"),
        (path("locked"), "is read-only"),
        (path("loop"), "symbolic links"),
        ("/proc/out.json".into(), "no file can be made in /proc"),
    ];
    for (path, message) in cases {
        assert_contains(&Output::claim(path).unwrap_err().to_string(), message);
    }
    Output::claim_keeping_old(path("fine")).unwrap();
    assert_eq!(names_in(directory.path()), ["locked", "loop"]);
}

#[test]
fn only_the_first_save_keeps_the_earlier_file() {
    let directory = tempdir().unwrap();
    let path = directory.path().join("rprof.json");
    File::create(&path).unwrap();
    let ordinary = fs::metadata(&path).unwrap().permissions();
    Output::claim(&path).unwrap().save(&0).unwrap();
    assert_eq!(names_in(directory.path()), ["rprof.json"]);

    let output = Output::claim_keeping_old(&path).unwrap();
    output.save(&1).unwrap();
    output.save(&2).unwrap();
    assert_eq!(names_in(directory.path()), ["rprof.json", "rprof.json.old"]);
    assert_eq!(
        fs::read_to_string(path.with_extension("json.old")).unwrap(),
        "0\n"
    );
    assert_eq!(fs::read_to_string(&path).unwrap(), "2\n");
    assert_eq!(fs::metadata(&path).unwrap().permissions(), ordinary);
}

#[test]
fn a_symlink_is_followed_even_if_it_dangles() {
    let directory = tempdir().unwrap();
    let link = directory.path().join("link");
    symlink("real", &link).unwrap();
    Output::claim(&link).unwrap().save(&1).unwrap();
    assert!(link.is_symlink());
    assert_eq!(
        fs::read_to_string(directory.path().join("real")).unwrap(),
        "1\n"
    );
}

#[test]
fn a_fifo_is_written_to_and_stays_a_fifo() {
    let directory = tempdir().unwrap();
    let fifo = directory.path().join("fifo");
    nix::unistd::mkfifo(&fifo, Mode::S_IRWXU).unwrap();
    let output = Output::claim_keeping_old(&fifo).unwrap();
    assert!(output.is_stream());
    let writer = std::thread::spawn(move || output.save(&1).unwrap());
    assert_eq!(fs::read_to_string(&fifo).unwrap(), "1\n");
    writer.join().unwrap();
    assert!(fs::metadata(&fifo).unwrap().file_type().is_fifo());
}
