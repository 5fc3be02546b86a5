//! Sampled traffic against a simulation of every access, over generated patterns of access.

use fastrand::Rng;
use libtest_mimic::Trial;
use rprof::profile::{Level, Row};

use crate::support::{Case, Profiled, cpu_has, trial};

/// In the order of `walks.c`. The last needs AVX2.
const KINDS: usize = 7;
/// In doubles: what a walk's rows may span.
const SPAN: u64 = 4 << 20;
/// A walk with under this many bytes at a level for each byte at L1 hardly goes there.
const HARDLY_ANY: f64 = 0.1;
/// Where data just fills a cache, only a few sets overflow, and a sample has too few of those to
/// give their misses to 10%. It must then give the share of L1's misses that they are to this.
const FEW_MISSES: f64 = 0.025;

pub fn trials() -> Vec<Trial> {
    // `RPROF_TEST_SEED` tries other patterns.
    let seed = std::env::var("RPROF_TEST_SEED").map_or(1, |it| it.parse().unwrap());
    vec![
        trial(
            "sampling::a_traced_pass_is_within_10_per_cent",
            true,
            move |case| {
                let walks = walks(seed, 6 * KINDS);
                compare(
                    case,
                    &walks,
                    &run(case, &["--twice"], &["RPROF_TRACE_GAPS"], "0", &walks),
                );
            },
        ),
        trial(
            "sampling::a_single_run_is_within_10_per_cent",
            true,
            move |case| {
                let walks = walks(seed + 1000, 2 * KINDS);
                compare(case, &walks, &run(case, &[], &[], "400", &walks));
            },
        ),
    ]
}

fn walks(seed: u64, count: usize) -> Vec<String> {
    let (mut random, kinds) = (Rng::with_seed(seed), KINDS - usize::from(!cpu_has("avx2")));
    let walk = |index: usize| {
        let power = 1 << random.u32(0..12);
        let pitch = [
            power,
            power,
            3 * power,
            power + 1,
            power + 8,
            random.u64(1..3000),
        ][random.usize(..6)];
        // From a few kilobytes to four times L3, evenly in the logarithm.
        let most = (SPAN / pitch).min(1 << 17) as f64;
        let rows = (64.0 * (most / 64.0).powf(random.f64().sqrt())) as u64;
        let (offset, width) = (random.u64(..512), random.u64(1..=pitch.min(48)));
        format!(
            "{} {rows} {pitch} {offset} {width} {}",
            index % kinds,
            random.u8(..2)
        )
    };
    (0..count).map(walk).collect()
}

fn run(
    case: &Case,
    options: &[&str],
    turned_off: &[&str],
    milliseconds: &str,
    walks: &[String],
) -> Profiled {
    let mut command = case.rprof_run(options, case.program("walks.c", &["-no-pie"]));
    command.envs(turned_off.iter().map(|name| (name, "off")));
    case.finish(command.arg(milliseconds).args(walks)).whole()
}

fn compare(case: &Case, walks: &[String], sampled: &Profiled) {
    let complete = run(case, &["--twice"], &["RPROF_SAMPLING"], "0", walks);
    let bytes = |row: &Row, level| row.bytes_at(level).map_or(f64::NAN, |it| it as f64);
    let (mut compared, mut wrong) = (0, Vec::new());
    for (walk, level) in walks
        .iter()
        .flat_map(|it| [Level::L2, Level::L3, Level::Dram].map(|level| (it, level)))
    {
        let [value, truth] = [sampled, &complete]
            .map(|run| run.region(walk))
            .map(|row| bytes(row, level) / bytes(row, Level::L1));
        compared += usize::from(truth >= HARDLY_ANY);
        let at_l2 =
            bytes(complete.region(walk), Level::L2) / bytes(complete.region(walk), Level::L1);
        let tolerance = (0.1 * truth).max(FEW_MISSES * at_l2);
        if !((value - truth).abs() <= tolerance || value < HARDLY_ANY && truth < HARDLY_ANY) {
            wrong.push(format!("{walk} at {level:?}: {value:.3}, not {truth:.3}"));
        }
    }
    assert!(
        wrong.is_empty() && compared >= walks.len(),
        "of {compared}: {wrong:#?}"
    );
}
