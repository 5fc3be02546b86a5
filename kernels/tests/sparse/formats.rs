use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use rprof_kernels::Team;
use rprof_kernels::simd::Isa;
use rprof_kernels::sparse::{Format, Generator, Input, Layout, Matrix, Options, Product, TooLarge};

fn generate(text: &str) -> Result<Matrix, TooLarge> {
    Generator::parse(text).unwrap().unwrap().generate(1 << 34)
}

fn check_every_layout(matrix: &Matrix, options: Options, threads: usize) {
    let team = Team::new(threads, false).unwrap();
    let x = Input::new(matrix.cols(), &options).unwrap();
    for layout in Format::ALL.iter().flat_map(|it| it.layouts(matrix)) {
        let product = Product::new(matrix, layout, options, &team).unwrap();
        // Twice, since a product must not depend on what y held.
        product.multiply(&x, &team, 2);
        assert_eq!(product.check(matrix), Ok(()), "{layout:?} {options:?}");
    }
}

/// Ragged rows with gaps, on both sides of the reach of 16 bits.
fn ragged(rows: usize, cols: usize, longest: usize, seed: u64) -> Matrix {
    let mut rng = fastrand::Rng::with_seed(seed);
    let (mut starts, mut columns) = (vec![0], Vec::new());
    for _ in 0..rows {
        let length = rng.usize(..=longest) * usize::from(rng.bool());
        let mut row: Vec<_> = (0..length).map(|_| rng.u32(..cols as u32)).collect();
        row.extend([0, cols as u32 - 1].iter().filter(|_| rng.u8(..20) == 0));
        row.sort_unstable();
        row.dedup();
        columns.extend(row);
        starts.push(columns.len() as u32);
    }
    let values = columns.iter().map(|_| rng.f64() - 0.5).collect();
    Matrix::new(cols, starts, columns, values).unwrap()
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 120,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn every_layout_gives_the_reference_product(
        rows in prop_oneof![0..40_usize, 760..1700_usize],
        cols in prop_oneof![1..50_usize, 65_495..65_545_usize],
        longest in 0..30_usize,
        seed: u64,
        compress: bool,
        isa in prop::sample::select(Vec::from_iter(Isa::available())),
        threads in 1..4_usize,
    ) {
        let options = Options { isa, compress, huge_pages: false, ..Options::tuned() };
        check_every_layout(&ragged(rows, cols, longest, seed), options, threads);
    }
}

#[test]
fn the_check_notices_a_wrong_product() {
    let (team, options) = (Team::new(1, false).unwrap(), Options::tuned());
    let [one, other] = [1, 2].map(|seed| ragged(50, 50, 9, seed));
    let product = Product::new(&one, Layout::Csr, options, &team).unwrap();
    product.multiply(&Input::new(50, &options).unwrap(), &team, 1);
    assert!(product.check(&other).is_err());
}

#[test]
fn generators_give_the_structure_that_they_name() {
    for (text, rows, entries, longest) in [
        ("stencil:10", 1000, 7000 - 6 * 100, 7),
        ("stencil:10,5", 100, 500 - 4 * 10, 5),
        ("stencil:4,27", 64, 1000, 27),
        ("stencil:1", 1, 1, 1),
        ("banded:100,5", 100, 500 - 6, 5),
        ("banded:3,18446744073709551615", 3, 9, 3),
        ("block:900,3", 900, 900 * 24, 24),
        ("random:500,6", 500, 3000, 6),
        ("random:2,6", 2, 4, 2),
        ("dense:9", 9, 81, 9),
    ] {
        let matrix = generate(text).unwrap();
        let found = (matrix.rows(), matrix.entries(), matrix.longest_row());
        assert_eq!(found, (rows, entries, longest), "{text}");
        check_every_layout(&matrix, Options::tuned(), 1);
    }
    let heavy = generate("power-law:5000,10").unwrap();
    assert!((40_000..60_000).contains(&heavy.entries()) && heavy.longest_row() > 300);
}

#[test]
fn bad_and_huge_generators_are_refused() {
    for text in ["dense:0", "dense:3,3", "stencil:9,6", "banded:x", "block:"] {
        assert!(Generator::parse(text).unwrap().is_err(), "{text}");
    }
    assert!(Generator::parse("dense.mtx").is_none());
    for text in ["dense:1000000", "stencil:18446744073709551615,27"] {
        assert!(generate(text).is_err(), "{text}");
    }
}

#[test]
fn arrays_that_are_not_compressed_rows_make_no_matrix() {
    let new = |starts: &[u32], columns: &[u32]| {
        Matrix::new(3, starts.into(), columns.into(), vec![1.0; columns.len()])
    };
    assert!(new(&[0, 2], &[0, 2]).is_some());
    assert!(new(&[0, 2], &[0, 3]).is_none());
    assert!(new(&[0, 2], &[1, 1]).is_none());
    assert!(new(&[0, 3, 2], &[0, 1]).is_none());
    assert!(new(&[], &[]).is_none());
}
