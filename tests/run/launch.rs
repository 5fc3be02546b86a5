//! What a program keeps under rprof, and what is refused before it runs.

use std::fs;
use std::process::{Command, Stdio};

use libtest_mimic::Trial;

use crate::job::Job;
use crate::support::{Case, RPROF, machine_file};
use crate::{after, compiler_finds, some_cpu, through};

pub fn trials() -> Vec<Trial> {
    crate::trials![
        the_program_runs_once_with_its_streams_and_status,
        the_program_inherits_what_it_would_without_rprof,
        scripts_run_with_or_without_an_interpreter_line,
        an_earlier_profile_is_kept,
        a_missing_program_gives_127,
        a_program_that_cannot_be_executed_gives_126,
        a_32_bit_program_is_refused if compiler_finds(&["-m32"], "../lib32/crt1.o"),
        forbidden_ptrace_is_explained,
        an_unwritable_output_is_found_before_the_run,
        a_bad_machine_file_is_found_before_the_run,
        a_small_limit_is_explained,
        running_out_of_memory_is_explained,
        a_missing_temporary_directory_is_named,
        a_profile_whose_directory_has_gone_is_saved_elsewhere,
        a_machine_file_may_be_utf_16,
        an_impossible_cache_is_refused,
        the_documented_system_calls_are_enough,
        bad_usage_gives_2,
    ]
}

fn write_executable(case: &Case, name: &str, bytes: &[u8]) {
    fs::write(case.directory.join("draft"), bytes).unwrap();
    // A file that this process wrote could still be open in another test's fork, and so be busy.
    let mut install = Command::new("install");
    assert!(
        install
            .args(["draft", name])
            .current_dir(&case.directory)
            .status()
            .unwrap()
            .success()
    );
}

/// Checks for one line with the next step, and that nothing ran or was saved.
#[track_caller]
fn assert_refused(case: &Case, command: &mut Command, status: i32, mention: &str) {
    let output = command.output().unwrap();
    let message = String::from_utf8_lossy(&output.stderr);
    assert_eq!(output.status.code(), Some(status), "{output:?}");
    assert!(
        message.contains(mention) && message.lines().count() == 1,
        "{message}"
    );
    assert!(output.stdout.is_empty() && !case.directory.join("rprof.json").exists());
}

fn the_program_runs_once_with_its_streams_and_status(case: &Case) {
    let mut command = case.rprof_run(&[], "sh");
    command.args([
        "-c",
        "cat; echo \"$1\"; echo complaint >&2; echo ran >>log; exit 42",
        "sh",
        "--twice  *",
    ]);
    let mut job = Job::start(case, command);
    job.write("input\n");
    job.close_input();
    let run = job.finish();
    assert_eq!(
        (run.status, run.profile.exit_code, run.profile.partial),
        (Some(42), Some(42), false)
    );
    assert_eq!(run.stdout, "input\n--twice  *\n");
    assert!(run.stderr.starts_with("complaint\n") && run.stderr.contains("total"));
    assert_eq!(
        fs::read_to_string(case.directory.join("log")).unwrap(),
        "ran\n"
    );
}

fn the_program_inherits_what_it_would_without_rprof(case: &Case) {
    let cpu = some_cpu();
    let launcher = [
        "taskset",
        "-c",
        &cpu,
        "env",
        "--ignore-signal=HUP,CHLD,PIPE",
        "--block-signal=USR1",
    ];
    let status = [
        "grep",
        "-E",
        "^(Cpus_allowed|SigBlk|SigIgn|Umask)",
        "/proc/self/status",
    ];
    for words in [
        &status[..],
        &["ls", "/proc/self/fd"],
        &["cat", "/proc/self/limits"],
    ] {
        for launcher in [&launcher[..], &["env"]] {
            let mut alone = Command::new(words[0]);
            alone.args(&words[1..]).current_dir(&case.directory);
            let expected = through(launcher, &alone).output().unwrap().stdout;
            let run = case
                .finish(&mut through(
                    launcher,
                    case.rprof_run(&[], words[0]).args(&words[1..]),
                ))
                .whole();
            assert_eq!(run.stdout, String::from_utf8(expected).unwrap());
        }
    }
}

fn scripts_run_with_or_without_an_interpreter_line(case: &Case) {
    case.program("regions.c", &[]);
    for first_line in ["#!/bin/sh", ""] {
        write_executable(
            case,
            "script",
            format!("{first_line}\n./regions $1\nexec ./regions $1\n").as_bytes(),
        );
        let run = case
            .finish(case.rprof_run(&[], "./script").arg("one_task"))
            .whole();
        run.assert_regions(&[("task", 2, 200)]);
    }
}

fn an_earlier_profile_is_kept(case: &Case) {
    fs::write(case.directory.join("rprof.json"), "earlier").unwrap();
    case.scene(&["--twice"], "one_task");
    assert_eq!(
        fs::read_to_string(case.directory.join("rprof.json.old")).unwrap(),
        "earlier"
    );
}

fn a_missing_program_gives_127(case: &Case) {
    write_executable(case, "only-here", b"#!/bin/sh\n");
    for (program, mention) in [
        ("./missing", "Check its name"),
        ("", "Check its name"),
        ("only-here", "write ./only-here"),
    ] {
        assert_refused(
            case,
            case.rprof_run(&[], program).env("PATH", "/bin"),
            127,
            mention,
        );
    }
}

fn a_program_that_cannot_be_executed_gives_126(case: &Case) {
    fs::write(case.directory.join("plain"), "").unwrap();
    write_executable(case, "script", b"#!/no/such/shell\n");
    write_executable(
        case,
        "aarch64",
        b"\x7fELF\x02\x01\x01\0\0\0\0\0\0\0\0\0\x02\0\xb7\0",
    );
    write_executable(case, "truncated", &fs::read("/bin/sh").unwrap()[..40]);
    for (program, mention) in [
        ("./plain", "chmod +x"),
        ("./", "directory"),
        ("./script", "#! line"),
        ("./aarch64", "another processor"),
        ("./truncated", "Build it again"),
    ] {
        assert_refused(case, &mut case.rprof_run(&[], program), 126, mention);
        assert_refused(
            case,
            &mut case.rprof_run(&["--twice"], program),
            126,
            mention,
        );
    }
}

fn a_32_bit_program_is_refused(case: &Case) {
    let program = case.program(
        "marked/main.c",
        &[
            "-m32",
            &format!("{}/tests/run/programs/marked/part.c", crate::support::ROOT),
        ],
    );
    assert_refused(case, &mut case.rprof_run(&[], &program), 125, "-m32");
    // One that a script starts can only be reported.
    let run = case.finish(case.rprof_run(&[], "sh").args(["-c", "./main"]));
    run.assert_warns("uncounted", "32-bit");
    assert!(run.profile.partial);
}

fn forbidden_ptrace_is_explained(case: &Case) {
    for options in [&[][..], &["--twice"]] {
        let mut command = case.denying(libc::SYS_ptrace, &case.rprof_run(options, "echo"));
        assert_refused(case, &mut command, 125, "needs ptrace");
    }
}

fn an_unwritable_output_is_found_before_the_run(case: &Case) {
    for output in ["missing/profile.json", ".", "/proc/profile.json"] {
        assert_refused(
            case,
            &mut case.rprof_run(&["-o", output], "echo"),
            125,
            "-o",
        );
    }
}

fn a_bad_machine_file_is_found_before_the_run(case: &Case) {
    let good = fs::read_to_string(machine_file()).unwrap();
    for (text, mention) in [(&good[..200], "truncated"), ("{\"format\": 99}", "newer")] {
        fs::write(case.directory.join("bad.json"), text).unwrap();
        let mut command = Command::new(RPROF);
        command
            .args(["run", "--machine", "bad.json", "--", "echo"])
            .current_dir(&case.directory);
        assert_refused(case, &mut command, 125, mention);
    }
}

fn a_small_limit_is_explained(case: &Case) {
    for limit in ["-f 1000", "-f 1", "-v 120000"] {
        let mut command = after(&format!("ulimit {limit}"), &case.rprof_run(&[], "echo"));
        assert_refused(case, &mut command, 125, &format!("ulimit {}", &limit[..2]));
    }
}

fn running_out_of_memory_is_explained(case: &Case) {
    let file = fs::File::create(case.directory.join("large.json")).unwrap();
    file.set_len(400_000_000).unwrap();
    let mut command = Command::new(RPROF);
    command
        .args(["report", "large.json"])
        .current_dir(&case.directory);
    assert_refused(
        case,
        &mut after("ulimit -v 300000", &command),
        125,
        "ulimit -v",
    );
}

fn a_missing_temporary_directory_is_named(case: &Case) {
    let mut command = case.rprof_run(&["--twice"], "echo");
    command
        .env("TMPDIR", "/no/such/place")
        .stdin(Stdio::piped());
    assert_refused(
        case,
        &mut command,
        125,
        "/no/such/place: entity not found. Set TMPDIR",
    );
}

fn a_profile_whose_directory_has_gone_is_saved_elsewhere(case: &Case) {
    fs::create_dir(case.directory.join("out")).unwrap();
    let mut command = case.rprof_run(&["-o", "out/profile.json"], "rmdir");
    let output = command.arg("out").output().unwrap();
    let stderr = String::from_utf8(output.stderr).unwrap();
    let place = stderr.split_once("its directory has gone. It was saved as ");
    let place = place.and_then(|it| it.1.strip_suffix(" instead\n"));
    let profile = rprof::profile::read(place.expect(&stderr)).unwrap();
    assert_eq!(
        (output.status.code(), profile.exit_code),
        (Some(125), Some(0))
    );
}

fn a_machine_file_may_be_utf_16(case: &Case) {
    let text = "\u{feff}name = 'Größe'\r\ngflops = 8\r\ngbytes_per_s = 2\r\n";
    let path = case.directory.join("machine.toml");
    for order in [u16::to_le_bytes, u16::to_be_bytes] {
        fs::write(&path, Vec::from_iter(text.encode_utf16().flat_map(order))).unwrap();
        let machine = rprof::profile::read_machine(&path).unwrap();
        assert_eq!(machine.ridge_point("f64", "DRAM", 1), Some(4.0));
        assert_eq!(machine.cpu.unwrap(), "Größe");
    }
}

fn an_impossible_cache_is_refused(case: &Case) {
    let path = case.directory.join("machine.toml");
    let read = |[bytes, ways, line, instances]: [u32; 4]| {
        let text = format!(
            "gflops = 8\ngbytes_per_s = 2\n[[caches]]\nlevel = 1\nbytes = {bytes}\nways = {ways}\n\
             line_bytes = {line}\ninstances = {instances}"
        );
        fs::write(&path, text).unwrap();
        rprof::profile::read_machine(&path)
    };
    assert!(read([32768, 8, 64, 1]).is_ok());
    for cache in [
        [32768, 0, 64, 1],
        [32, 8, 64, 1],
        [32768, 8, 0, 1],
        [32768, 8, 64, 0],
    ] {
        assert!(read(cache).unwrap_err().to_string().contains("L1 cache"));
    }
}

fn the_documented_system_calls_are_enough(case: &Case) {
    let page = include_str!("../../docs/translator.md");
    let row = page
        .lines()
        .find(|line| line.contains("A seccomp filter must allow"));
    let calls = row.unwrap().split('`').skip(1).step_by(2);
    let calls: Vec<_> = calls.map(|call| format!("SYS_{call}")).collect();
    let program = case.program("filtered.c", &[&format!("-DALLOWED={}", calls.join(","))]);
    let run = case.finish(&mut case.rprof_run(&[], program)).whole();
    run.assert_regions(&[("work", 2, 20_000_000)]);
}

fn bad_usage_gives_2(case: &Case) {
    for options in [
        &["--duration", "0"][..],
        &["--delay=-1"],
        &["--delay", "nan"],
        &["--twice", "--delay", "1"],
    ] {
        let output = case.rprof_run(options, "echo").output().unwrap();
        assert_eq!(
            (output.status.code(), output.stdout.len()),
            (Some(2), 0),
            "{options:?}"
        );
    }
}
