use super::costs::Costs;
use super::samples::Sample;
use super::work::{CALIBRATED, Work};
use super::*;
use crate::sparse::generate::by_rows;
use crate::sparse::reuse::Reuse;
use crate::sparse::{Generator, Layout};

const CACHES: Capacities = Capacities([32e3, 256e3, 2e6]);

fn generate(text: &str) -> Matrix {
    (Generator::parse(text).unwrap().unwrap().generate(u64::MAX)).unwrap()
}

fn typical() -> Calibration {
    Calibration {
        threads: 1,
        capacities: CACHES,
        costs: Costs::TYPICAL,
        pace: 1.0,
        error: 0.0,
    }
}

fn work(matrix: &Matrix, layout: Layout) -> Work {
    Structure::new(matrix, &[matrix.all_rows()], 1, 1, CACHES)
        .workload(&[layout])
        .work[0][0]
        .clone()
}

#[test]
fn a_fit_recovers_the_times_of_another_machine_despite_disturbed_samples() {
    let mut rng = fastrand::Rng::with_seed(1);
    let mut truth = Costs::TYPICAL;
    truth.each().for_each(|cost| *cost *= 0.4 + 3.0 * rng.f64());
    let matrices = ["dense:5", "dense:90", "banded:900,3", "banded:9000,30"];
    let irregular = ["power-law:900", "power-law:9000", "random:40000,3"];
    let mut samples = Vec::new();
    for matrix in matrices.into_iter().chain(irregular).map(generate) {
        for work in CALIBRATED.map(|layout| work(&matrix, layout)) {
            let seconds = truth.seconds(&work);
            let sample = |slowdown: f64| Sample {
                work: work.clone(),
                seconds: seconds * slowdown,
            };
            samples.extend([1.0, 1.0, 1.0, 1.0, 3.0].map(sample));
        }
    }
    let (found, error) = Costs::fit(&samples);
    assert!(error < 0.03, "{error}");
    for Sample { work, .. } in &samples {
        let ratio = found.seconds(work) / truth.seconds(work);
        assert!((0.9..1.1).contains(&ratio), "{ratio} for {work:?}");
    }
}

#[test]
fn patterns_are_no_surprise_and_coin_tosses_are() {
    let mut rng = fastrand::Rng::with_seed(1);
    let pattern = branches::mispredictions((0..9000).map(|row| [4, 9, 2][row % 3]));
    assert!(pattern.filter(|&it| it).count() < 10);
    let tosses = branches::mispredictions((0..9000).map(|_| rng.u32(1..3)));
    let wrong = tosses.filter(|&it| it).count();
    assert!((4200..4800).contains(&wrong), "{wrong}");
}

#[test]
fn a_dense_row_collides_with_itself_in_coo() {
    let arrow = by_rows(768, 800, |row, _, columns| match row {
        0 => columns.extend(0..800),
        _ => columns.push(0),
    });
    let trips = (800 + 767_usize).div_ceil(8);
    assert_eq!(work(&arrow, Layout::Coo).collisions, (800 - trips) as f64);
    assert_eq!(work(&generate("banded:900"), Layout::Coo).collisions, 0.0);
}

#[test]
fn random_reads_miss_in_proportion_to_what_the_cache_cannot_hold() {
    let matrix = by_rows(200_000, 80_000, |_, rng, columns| {
        columns.push(rng.u32(..80_000));
    });
    let reuse = Reuse::of_each(&matrix, &[matrix.all_rows()]).remove(0);
    let missed = |capacity| {
        let misses = reuse.misses(capacity, 0.0);
        (misses.scattered + misses.streamed) / 200_000.0
    };
    assert_eq!(missed(1e6), 0.0);
    assert!((missed(160e3) - 0.75).abs() < 0.05, "{}", missed(160e3));
}

#[test]
fn a_band_streams_from_the_level_that_holds_it() {
    let from = |text| work(&generate(text), Layout::Sell);
    assert_eq!(from("banded:100,9").streamed, [0.0; 5]);
    let large = from("banded:100000,9");
    let bytes = 100_000.0 * (9.0 * 10.0 + 16.0);
    assert!((large.streamed[4] / bytes - 1.0).abs() < 0.02, "{large:?}");
    assert!(large.scattered[0] < 10.0);
}

#[test]
fn structure_decides_the_pick() {
    for (text, format) in [
        ("banded:50000,9", Format::Dia),
        ("block:30000,4", Format::Bcsr),
    ] {
        let predictions = typical().predict(&generate(text), u64::MAX);
        let best = predictions.into_iter().min_by(Prediction::fastest_first);
        assert_eq!(best.unwrap().name(), format.name());
    }
}

#[test]
fn only_a_matrix_of_unlike_parts_is_split_and_the_cut_is_between_them() {
    let split = |text| {
        let predictions = typical().predict(&generate(text), u64::MAX);
        predictions.into_iter().find(|it| it.name() == SPLIT)
    };
    for text in ["banded:50000,9", "random:50000", "power-law:50000"] {
        assert_eq!(split(text), None, "{text}");
    }
    let [band, rest] = &split("mixed:60000").unwrap().blocks[..] else {
        panic!("two blocks were expected");
    };
    assert_eq!((band.layout, band.rows.start), (Layout::Dia, 0));
    assert_eq!(rest.rows, band.rows.end..60_000);
    assert!((28_000..=30_000).contains(&band.rows.end), "{band:?}");
}

#[test]
fn padding_and_memory_are_reasons_to_skip() {
    let matrix = generate("power-law:5000");
    let outcome = |format, free| typical().predict(&matrix, free)[format as usize].seconds;
    assert_eq!(outcome(Format::Ell, u64::MAX), Err(Skip::Padding));
    assert_eq!(outcome(Format::Dia, u64::MAX), Err(Skip::Padding));
    assert_eq!(outcome(Format::Csr, 1000), Err(Skip::Memory));
    assert!(outcome(Format::Hyb, u64::MAX).is_ok());
}
