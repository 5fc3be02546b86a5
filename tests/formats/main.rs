//! Reports as other programs see them: a browser, a schema validator and a CI script.

mod browser;
#[path = "../support/mod.rs"]
mod support;

use std::fs;
use std::os::unix::fs::symlink;
use std::path::Path;
use std::process::Command;

use support::{Case, ROOT, RPROF, machine_file, run_trials, stdout_of, succeeds, trial};

/// Debian's packages are for its own Python.
const PYTHON: &str = "/usr/bin/python3";

fn main() {
    let can_measure = cfg!(target_arch = "x86_64");
    let can_validate = can_measure && succeeds(&[PYTHON, "-c", "import jsonschema"]);
    let in_browser = |name: &'static str| {
        trial(
            &format!("the pages work in {name}"),
            browser::can_drive(name),
            |case| browser::pages_work(name, case),
        )
    };
    run_trials(vec![
        trial("the committed schema is current", true, schema_is_current),
        trial(
            "profiles fit the schema",
            can_validate,
            profiles_fit_the_schema,
        ),
        trial(
            "the CI recipe catches more work",
            can_measure,
            recipe_catches_more_work,
        ),
        in_browser("chromium"),
        in_browser("firefox-esr"),
    ])
}

#[track_caller]
fn rprof(case: &Case, arguments: &[&str]) -> String {
    stdout_of(
        Command::new(RPROF)
            .current_dir(&case.directory)
            .args(arguments),
    )
}

fn schema_is_current(case: &Case) {
    let committed = fs::read_to_string(Path::new(ROOT).join("docs/profile.schema.json"));
    assert!(
        committed.is_ok_and(|committed| committed == rprof(case, &["schema"])),
        "run `cargo run -- schema > docs/profile.schema.json`"
    );
}

fn profiles_fit_the_schema(case: &Case) {
    let program = case.compile("tests/formats/solver.c", &["-DPASSES=200"]);
    case.finish(&mut case.rprof_run(&[], program)).whole();
    rprof(case, &["report", "rprof.json", "-o", "analysed.json"]);
    fs::write(case.directory.join("schema.json"), rprof(case, &["schema"])).unwrap();
    let validate = |profile: &Path| {
        let mut command = Command::new(PYTHON);
        command
            .current_dir(&case.directory)
            .args(["-m", "jsonschema", "schema.json", "-i"]);
        let output = command.arg(profile).output().unwrap();
        output
            .status
            .success()
            .then_some(())
            .ok_or(String::from_utf8(output.stderr).unwrap())
    };
    let fixture = |name| Path::new(ROOT).join(format!("fixtures/profile-{name}.json"));
    let real = ["rprof.json", "analysed.json"].map(|name| case.directory.join(name));
    for profile in ["regions", "functions", "awkward"]
        .map(fixture)
        .iter()
        .chain(&real)
    {
        assert_eq!(validate(profile), Ok(()), "{}", profile.display());
    }
    let mut wrong: serde_json::Value =
        serde_json::from_slice(&fs::read(&real[0]).unwrap()).unwrap();
    wrong["total"]["flops"] = (-1).into();
    fs::write(&real[0], wrong.to_string()).unwrap();
    assert!(validate(&real[0]).is_err_and(|error| error.contains("minimum")));
}

/// Runs the last shell block of the page, as it stands there.
fn recipe_catches_more_work(case: &Case) {
    let page = fs::read_to_string(Path::new(ROOT).join("docs/comparing.md")).unwrap();
    let (_, recipe) = page.rsplit_once("```sh\n").unwrap();
    let (recipe, _) = recipe.split_once("```").unwrap();
    symlink(RPROF, case.directory.join("rprof")).unwrap();
    let path = format!(
        "{}:{}",
        case.directory.display(),
        std::env::var("PATH").unwrap()
    );

    case.compile("tests/formats/solver.c", &["-DPASSES=20"]);
    let machine = machine_file().display().to_string();
    let options = ["--backend", "instrument", "--twice", "--machine", &machine];
    rprof(
        case,
        &[
            &["run", "-o", "baseline.json"],
            &options[..],
            &["--", "./solver"],
        ]
        .concat(),
    );
    for (flags, status, message) in [
        (&["-DPASSES=20"][..], 0, "ok: solve: FLOPs unchanged"),
        (&["-DPASSES=21"], 1, "FAILED: solve: FLOPs +5.0%"),
        (&["-DPASSES=20", "-DSTRIDE=8"], 1, "FAILED: solve: L2 bytes"),
    ] {
        case.compile("tests/formats/solver.c", flags);
        let mut shell = Command::new("sh");
        shell
            .current_dir(&case.directory)
            .env("PATH", &path)
            .env("XDG_CACHE_HOME", &case.directory);
        let output = shell.args(["-c", recipe]).output().unwrap();
        let text = String::from_utf8([output.stdout, output.stderr].concat()).unwrap();
        assert!(
            output.status.code() == Some(status) && text.contains(message),
            "{text}"
        );
        assert!(case.directory.join("report.html").exists());
    }
}
