//! `rprof kernel`: what is measured is what the kernels declare.

mod support;

use std::path::Path;
use std::process::{Command, Stdio};

use rprof::model::attained;
use rprof::profile::{Declaration, Level, Row, read_machine};
use rprof_kernels::simd::Isa;
use rprof_kernels::{KERNELS, Kernel};
use support::{Case, Profiled, ROOT, RPROF, machine_file, run_trials, trial};

const CAN_MEASURE: bool = cfg!(target_arch = "x86_64");

type Test = fn(&Case);

fn main() {
    let mut trials = Vec::new();
    for &kernel in KERNELS {
        let name = format!("every_variant_of_{}_does_its_flops", kernel.name());
        trials.push(trial(&name, CAN_MEASURE, move |case| {
            exact_flops(case, kernel, "--variant=ladder");
            // The ladder has the narrowest and the widest.
            for isa in Isa::available().skip(1).filter(|&isa| isa != Isa::best()) {
                exact_flops(case, kernel, &format!("--set=isa={}", isa.name()));
            }
        }));
    }
    let tests: [(&str, Test); _] = [
        ("smaller_blocks_do_their_flops", smaller_blocks),
        ("the_bound_of_phases_is_the_sum_of_theirs", phases),
        ("traffic_beyond_cache_is_as_declared", traffic),
        ("only_a_cold_cache_is_filled_from_memory", cold_and_warm),
        ("a_saved_ladder_has_its_table_and_paths", saved_ladder),
        ("traffic_is_shown_no_surer_than_it_is", vague_traffic),
        ("the_working_set_is_what_a_repeat_uses", working_set),
        ("a_bad_request_is_refused_with_a_way_out", refusals),
        ("kernels_and_parameters_are_listed", lists),
    ];
    trials.extend(tests.map(|(name, test)| trial(name, CAN_MEASURE, test)));
    run_trials(trials);
}

fn rprof(case: &Case, words: &str) -> Command {
    let mut command = Command::new(RPROF);
    command
        .current_dir(&case.directory)
        .env("XDG_CACHE_HOME", &case.directory)
        .env_remove("COLUMNS")
        .stdin(Stdio::null())
        .args(words.split_whitespace());
    command
}

fn profile(case: &Case, words: &str) -> Profiled {
    let mut command = rprof(case, &format!("kernel {words} --backend=instrument"));
    case.finish(command.arg("--machine").arg(machine_file()))
        .whole()
}

fn pairs(run: &Profiled) -> impl Iterator<Item = (&Declaration, &Row)> {
    let declared = &run.profile.kernel.as_ref().unwrap().declared;
    assert_eq!(declared.len(), run.profile.regions.len());
    declared.iter().map(|d| (d, run.region(&d.region)))
}

fn dram_over_declared((declared, row): (&Declaration, &Row)) -> f64 {
    row.bytes_at(Level::Dram).unwrap() as f64 / declared.bytes as f64
}

/// The sizes leave a remainder to every vector, tile and thread.
fn exact_flops(case: &Case, kernel: &dyn Kernel, choice: &str) {
    let size = match kernel.size() {
        size if size.power_of_two => 2048,
        size if size.unit == "elements" => 2001,
        size if size.unit == "rows" => size.least.max(61),
        _ => 19,
    };
    let options = "--threads=3 --repeat=2 --no-cache-model";
    let run = profile(
        case,
        &format!("{} --size={size} {choice} {options}", kernel.name()),
    );
    for (declared, row) in pairs(&run) {
        assert_eq!(row.flops.value(), Some(declared.flops), "{declared:?}");
    }
    let is_warned = (run.profile.warnings.iter()).any(|it| it.kind == "oversubscribed");
    assert_eq!(is_warned, rprof_kernels::host().cpus.len() < 3);
}

/// Their columns fill no register, which tempts the compiler to use spare lanes.
fn smaller_blocks(case: &Case) {
    let spmv = rprof_kernels::find("spmv").unwrap();
    for (isa, side) in Isa::available().flat_map(|isa| [(isa, 2), (isa, 3)]) {
        let choice = format!("--set=isa={} --set=side={side}", isa.name());
        exact_flops(case, spmv, &choice);
    }
}

fn phases(case: &Case) {
    let mut run = profile(
        case,
        "lbmhd --size=32 --variant=tuned --threads=1 --repeat=1",
    );
    // This one has a bandwidth for each mix of reads and writes.
    let probed = Path::new(ROOT).join("fixtures/format-1/probe.json");
    run.profile.machine = read_machine(&probed).unwrap();
    let least = |(declared, row): (&Declaration, &Row)| {
        attained(declared, row, &run.profile).of_mix.unwrap() * row.seconds.value().unwrap()
    };
    let [whole, collision, stream] = pairs(&run).map(least).collect::<Vec<_>>()[..] else {
        panic!("{:?}", run.profile.kernel);
    };
    assert!(((collision + stream) / whole - 1.0).abs() < 1e-9);
}

/// The test machine has 9 MB of cache. The figures are the textbook's bytes for each element.
fn traffic(case: &Case) {
    for (words, elements, bytes) in [
        ("triad --size=2000000", 2_000_000, 24),
        ("triad --size=2000000 --variant=simd", 2_000_000, 32),
        ("dot --size=2000000", 2_000_000, 16),
        ("stencil --size=160 --variant=tuned", 160 * 160 * 160, 16),
        ("stencil --size=160 --variant=simd", 160 * 160 * 160, 24),
        ("lbmhd --size=32 --variant=tuned", 32 * 32 * 32, 1208 + 1152),
    ] {
        let run = profile(case, &format!("{words} --threads=1 --repeat=1"));
        assert_eq!(pairs(&run).next().unwrap().0.bytes, elements * bytes);
        for ratio in pairs(&run).map(dram_over_declared) {
            assert!((0.9..1.1).contains(&ratio), "{words}: {ratio}");
        }
    }
}

fn cold_and_warm(case: &Case) {
    let ratio = |cache: &str| {
        let words =
            format!("triad --variant=simd --size=30000 --threads=1 --repeat=2 --cache={cache}");
        dram_over_declared(pairs(&profile(case, &words)).next().unwrap())
    };
    let (cold, warm) = (ratio("cold"), ratio("warm"));
    assert!((0.9..1.1).contains(&cold) && warm < 0.05, "{cold}, {warm}");
}

fn saved_ladder(case: &Case) {
    let run = profile(case, "lbmhd --size=8 --threads=2 --repeat=1");
    let [collision, stream] = &run.profile.rows_on_paths()[..] else {
        panic!("{:?}", run.profile.paths);
    };
    assert_eq!(collision[0].name, "collision naive");
    assert_eq!(stream[1].name, "stream threads");
    assert_eq!(collision.len() + stream.len(), run.profile.regions.len());
    assert!(matches!(run.profile.total.threads, Some(1..=2)));

    let shown = rprof(case, "report rprof.json").output().unwrap();
    for text in [&run.stdout, &*String::from_utf8_lossy(&shown.stdout)] {
        assert_eq!(text.matches(" exact ").count(), run.profile.regions.len());
        assert!(
            text.lines().all(|line| line.chars().count() <= 80),
            "{text}"
        );
    }
}

fn vague_traffic(case: &Case) {
    let mut profile = profile(case, "copy --size=1e3 --threads=1 --repeat=1").profile;
    for (bytes, error, cell) in [
        (8000, 0.1, " 50% "),
        (8000, 0.5, " ~50% "),
        (8000, 2.0, " <150% "),
        (1, 2.0, " <0.1% "),
    ] {
        let row = &mut profile.regions[0];
        row.traffic_mut(Level::Dram).set_value(Some(bytes));
        row.traffic_mut(Level::Dram).set_error(error);
        let json = serde_json::to_vec(&profile).unwrap();
        std::fs::write(case.directory.join("vague.json"), json).unwrap();
        let shown = rprof(case, "report vague.json").output().unwrap();
        let text = String::from_utf8(shown.stdout).unwrap();
        let line = text.lines().find(|line| line.contains(" exact ")).unwrap();
        assert!(line.contains(cell), "{line}");
    }
}

/// The kernel keeps a second copy of the matrix, for its check.
fn working_set(case: &Case) {
    let words = "spmv --size=1000 --variant=naive --repeat=2 --no-cache-model";
    let (matrix, vectors) = (1000 * (32 * 12 + 4), 1000 * 24);
    let kernel = profile(case, words).profile.kernel.unwrap();
    assert_eq!(kernel.working_set_bytes, matrix + vectors);
}

fn refusals(case: &Case) {
    for (words, status, advice) in [
        ("trial", 2, "Choose from copy, scale"),
        ("triad --variant=fast", 2, "naive, threads"),
        ("triad --set=block=8", 2, "streaming-stores"),
        ("triad --set=isa=neon", 2, "Choose from scalar"),
        ("triad --set=isa", 2, "such as isa=sse2"),
        ("triad --threads=0", 2, "from 1 to"),
        ("triad --size=0", 2, "at least 1"),
        ("triad --size=1.5", 2, "a whole number"),
        ("fft --size=1000", 2, "such as 512"),
        ("--size=8", 2, "<NAME>"),
        ("stencil --size=4000000", 125, "smaller --size"),
    ] {
        let output = rprof(case, &format!("kernel {words}")).output().unwrap();
        let stderr = String::from_utf8_lossy(&output.stderr);
        assert_eq!(output.status.code(), Some(status), "{words}: {stderr}");
        assert!(stderr.contains(advice), "{words}: {stderr}");
    }
    let left = std::fs::read_dir(&case.directory).unwrap().count();
    assert_eq!(left, 0, "it probed or saved before it refused");
}

fn lists(case: &Case) {
    let text =
        |words: &str| String::from_utf8(rprof(case, words).output().unwrap().stdout).unwrap();
    let all = text("kernel");
    for kernel in KERNELS {
        assert!(all.contains(kernel.summary()), "{all}");
        let one = text(&format!("kernel {} --list", kernel.name()));
        assert!(kernel.parameters().iter().all(|p| one.contains(p.name)));
        let mut lines = one.lines().chain(all.lines());
        assert!(lines.all(|line| line.len() <= 80), "{all}{one}");
    }
}
