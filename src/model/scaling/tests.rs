use rprof_machine::BandwidthRoof;

use super::Shape::{Amdahl, AmdahlLinear, AmdahlLog, Gustafson};
use super::*;
use crate::profile::{Machine, Row};

const STRONG: [Shape; 3] = [Amdahl, AmdahlLinear, AmdahlLog];
const COUNTS: [u32; 7] = [1, 2, 4, 8, 16, 32, 64];

fn law(shape: Shape, serial: f64, overhead: f64) -> Law {
    Law {
        shape,
        serial,
        overhead,
    }
}

fn timings(counts: &[u32], mut seconds: impl FnMut(f64) -> f64) -> Vec<Timing> {
    let timing = |&threads: &u32| Timing {
        threads,
        seconds: seconds(threads.into()),
        error: None,
    };
    counts.iter().map(timing).collect()
}

#[track_caller]
fn assert_near(found: f64, expected: f64, tolerance: f64) {
    assert!((found - expected).abs() <= tolerance, "{found}");
}

#[test]
fn the_laws_give_the_textbook_figures() {
    assert_near(law(Amdahl, 0.01, 0.0).speedup(61.0), 38.125, 1e-9);
    assert_near(law(AmdahlLinear, 0.001, 0.0001).peak(), 100.0, 0.1);
    assert_near(law(AmdahlLog, 0.001, 0.0005).peak(), 1998.0, 1e-9);
    assert_near(law(Gustafson, 0.05, 0.0).speedup(64.0), 60.85, 1e-9);
    assert_near(law(Amdahl, 0.01, 0.0).half_efficiency(1.0), 101.0, 1e-6);
    assert_near(law(Amdahl, 0.25, 0.0).half_efficiency(2.0), 7.0, 1e-6);
    assert_eq!(law(Amdahl, 0.01, 0.0).peak(), f64::INFINITY);
    assert_eq!(law(Amdahl, 1.0, 0.0).peak(), 1.0);
}

#[test]
fn a_fit_finds_the_textbook_laws_from_their_times() {
    let fitted = |seconds: fn(f64) -> f64| fit(&timings(&COUNTS, seconds), &STRONG).unwrap();
    let plain = fitted(|n| 7.0 * (0.01 + 0.99 / n));
    assert_eq!(plain.law.shape, Amdahl);
    assert_near(plain.law.speedup(61.0), 38.125, 1e-6);
    assert_eq!(plain.best_threads.value, f64::INFINITY);

    let linear = fitted(|n| 0.001 + 0.999 / n + 0.0001 * n);
    assert_eq!(linear.law.shape, AmdahlLinear);
    assert_near(linear.best_threads.value, 100.0, 0.1);

    let log = fitted(|n| 0.001 + 0.999 / n + 0.0005 * n.ln());
    assert_eq!(log.law.shape, AmdahlLog);
    assert_near(log.best_threads.value, 1998.0, 0.01);
}

#[test]
fn a_fit_needs_no_run_on_one_thread() {
    let strong = fit(&timings(&[4, 8, 16], |n| 0.1 + 0.9 / n), &STRONG);
    assert_near(strong.unwrap().serial.value, 0.1, 1e-9);
    let weak = timings(&[2, 4, 8], |n| n / (0.2 + 0.8 * n));
    assert_near(fit(&weak, &[Gustafson]).unwrap().serial.value, 0.2, 1e-9);
}

#[test]
fn two_times_give_the_serial_fraction() {
    let between = |shape, base, threads| {
        let law = law(shape, 0.1, 0.0);
        serial_fraction(
            shape,
            base,
            threads,
            law.speedup(threads) / law.speedup(base),
        )
    };
    for shape in [Amdahl, Gustafson] {
        assert_near(between(shape, 1.0, 8.0).unwrap(), 0.1, 1e-12);
        assert_near(between(shape, 4.0, 8.0).unwrap(), 0.1, 1e-12);
        assert_eq!(between(shape, 4.0, 4.0), None);
    }
    // Three times as slow on twice the threads is not superlinear.
    assert_eq!(serial_fraction(Amdahl, 4.0, 8.0, 0.3), None);
}

#[test]
fn too_few_points_or_a_wild_curve_give_no_fit() {
    let too_few = |found, needed| Err(NoFit::TooFewPoints { found, needed });
    assert_eq!(fit(&timings(&[1, 2], f64::recip), &STRONG), too_few(2, 3));
    let three = timings(&[1, 2, 4], f64::recip);
    assert_eq!(fit(&three, &[AmdahlLog]), too_few(3, 4));
    let cliff = timings(&COUNTS, |n| if n < 8.0 { 1.0 / n } else { 0.2 / n });
    assert!(matches!(fit(&cliff, &STRONG), Err(NoFit::Poor { .. })));
}

#[test]
fn the_range_of_the_best_count_holds_the_truth_under_noise() {
    let truth = law(AmdahlLinear, 0.02, 0.0005);
    let mut random = fastrand::Rng::with_seed(7);
    let (mut held, mut narrow) = (0, 0);
    for _ in 0..60 {
        let noisy = |n| (0.95 + 0.1 * random.f64()) / truth.speedup(n);
        let best = fit(&timings(&COUNTS, noisy), &STRONG).unwrap().best_threads;
        held += u32::from((best.low..=best.high).contains(&truth.peak()));
        narrow += u32::from(best.high < 2.0 * best.low);
    }
    assert!(held >= 54 && narrow >= 45, "{held} held, {narrow} narrow");
}

#[test]
fn the_same_times_are_saturation_near_a_flat_roof_and_serial_code_far_below_it() {
    let roof = |threads, gbytes_per_s| BandwidthRoof {
        level: "DRAM".into(),
        threads,
        gbytes_per_s,
        ..BandwidthRoof::default()
    };
    let machine = Machine {
        bandwidth: vec![roof(1, 10.0), roof(16, 40.0)],
        ..Machine::default()
    };
    let limit_at = |threads, speedup, dram_bytes: Option<u64>| {
        let row = Row {
            seconds: Some(1.0).into(),
            threads: Some(threads),
            bytes: [(crate::profile::Level::Dram, dram_bytes.into())].into(),
            ..Row::default()
        };
        limit(&row, (1, threads), speedup, None, &machine)
    };
    let saturated = Limit::Bandwidth {
        level: "DRAM",
        share: 0.9,
        roof_growth: 4.0,
    };
    assert_eq!(limit_at(16, 4.0, Some(36_000_000_000)), saturated);
    assert_eq!(limit_at(16, 4.0, Some(1_000_000_000)), Limit::Serial);
    assert_eq!(limit_at(16, 4.0, None), Limit::Unknown);
    assert_eq!(limit_at(32, 4.0, Some(36_000_000_000)), Limit::Unknown);
    assert_eq!(limit_at(16, 15.0, Some(1_000_000_000)), Limit::None);
}
