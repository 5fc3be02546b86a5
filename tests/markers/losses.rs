//! Markers that rprof cannot read, of which it must say so.

use libtest_mimic::Trial;

use crate::support::{Case, Profiled, RPROF, succeeds, trial};
use crate::{PYTHON, PYTHON_REGION, has, has_header, itt_build};

pub fn trials() -> Vec<Trial> {
    let (likwid, papi) = (has_header("likwid.h"), has_header("papi.h"));
    let has_itt = itt_build().is_some();
    let can_switch = papi && has(PYTHON) && succeeds(&["setpriv", "--reuid=65533", "true"]);
    vec![
        trial("static papi is reported", papi, static_papi),
        trial("static likwid is reported", likwid, static_likwid),
        trial(
            "itt without dlopen is reported",
            has_itt && has("musl-gcc"),
            static_itt,
        ),
        trial("rprof itself has no other tool's markers", true, itself),
        trial("another user is reported", can_switch, another_user),
        trial("a program that --twice missed is named", papi, unforeseen),
    ]
}

impl Profiled {
    #[track_caller]
    fn lost(&self, programs: &str, why: &str) {
        let message = format!("The markers of {programs} were not read, since {why}");
        self.warns("markers-not-connected", &message);
    }
}

const STATIC: &str = "LIKWID or PAPI is linked into it statically";

fn static_papi(case: &Case) {
    case.shell("$CC -s $SOURCES/papi.c -l:libpapi.a -l:libpfm.so.4 -ldl -o marked");
    let run = case.profile(&[], &["./marked", "unchecked"]);
    run.lost("\"marked\"", STATIC);
}

/// Debian has no `liblikwid.a`, so this takes the real library's message for it.
fn static_likwid(case: &Case) {
    case.shell(
        r#"message=$(strings $(cc -print-file-name=liblikwid.so) | grep 'without Marker API')
           echo "int puts(const char *); int main(void) { return puts(\"$message\") < 0; }" > main.c
           $CC -s main.c -o marked; $CC -s -shared -fPIC main.c -o libsolver.so
           $CC $SOURCES/late.c -ldl -o late; $CC -s -static main.c -o bare"#,
    );
    // As `sstrip` does: no table of sections is left.
    let mut bare = std::fs::read(case.directory.join("bare")).unwrap();
    bare[0x28..0x30].fill(0);
    bare[0x3c..0x40].fill(0);
    std::fs::write(case.directory.join("bare"), bare).unwrap();
    case.profile(&[], &["./bare"]).lost("\"bare\"", STATIC);
    let run = case.profile(&[], &["sh", "-c", "./marked; ./late ./libsolver.so"]);
    run.lost("\"libsolver.so\", \"marked\"", STATIC);
}

fn static_itt(case: &Case) {
    let build = itt_build()
        .unwrap()
        .replace("cc -c", "musl-gcc -c")
        .replace("$CC", "musl-gcc -O2");
    // ITT names these weakly, and calls them all the same.
    let needed =
        "mutexattr_init mutexattr_settype mutexattr_destroy mutex_init mutex_lock mutex_unlock";
    let needed: String = needed
        .split(' ')
        .map(|it| format!(" -u pthread_{it}"))
        .collect();
    case.shell(&format!("{build} -s -static{needed} -o marked"));
    let run = case.profile(&[], &["./marked"]);
    run.lost("\"marked\"", "it is static and has no dlopen");
}

fn itself(case: &Case) {
    let run = case.profile(&["--no-cache-model"], &[RPROF, "--version"]);
    run.has_only(&[]);
}

fn another_user(case: &Case) {
    case.build_own();
    case.build_marked("papi");
    // That user may not be able to pass through the directories above.
    let job = format!(
        "./own; ./marked unchecked 2>&1 | grep ld.so
         PYTHONPATH=/proc/self/cwd/files/python {PYTHON} -S -c \"{PYTHON_REGION}\""
    );
    let command = ["setpriv", "--reuid=65533", "bash", "-c", &job];
    let run = case.profile(&["--no-cache-model"], &command);
    assert_eq!(run.stdout, "");
    let python = std::fs::canonicalize(PYTHON).unwrap();
    let programs = format!("\"marked\", \"own\", {:?}", python.file_name().unwrap());
    run.lost(&programs, "it runs as another user");
}

fn unforeseen(case: &Case) {
    case.build_marked("papi");
    let run = case.profile(&["--twice"], &["sh", "-c", "./mark?d unchecked"]);
    run.lost("\"marked\"", "the first run of --twice did not expect them");
}
