//! Every kernel checks its own result, so running it is the test.

use proptest::prelude::*;
use proptest::sample::Index;
use proptest::test_runner::RngSeed;
use rprof_kernels::{Error, KERNELS, LADDER, Plan, Request, Setup, find, space, variants};

/// A size of some thousands of elements at most, from a number below 40.
fn small_size(kernel: &str, number: usize) -> usize {
    let size = find(kernel).unwrap().size();
    match size.unit {
        _ if size.power_of_two => size.least << (number % 7),
        "elements" => size.least + number.pow(2),
        "rows" => size.least + 2 * number,
        _ => size.least + number / 2,
    }
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 400,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn any_point_of_a_tuning_space_gives_the_right_result(
        kernel: Index,
        size in 0..40_usize,
        threads in 1..4_usize,
        picks: [Index; 16],
    ) {
        let kernel = *kernel.get(KERNELS);
        let space = space(kernel).into_iter().zip(picks).skip(1);
        let request = Request {
            size: Some(small_size(kernel.name(), size)),
            threads: Some(threads),
            set: space.map(|(p, pick)| (p.name.into(), pick.get(&p.values).clone())).collect(),
            repeats: Some(2),
            ..Request::new(kernel.name())
        };
        let result = Plan::new(&request).and_then(|plan| plan.run());
        prop_assert!(result.is_ok(), "{result:?} from {:?}", request.arguments());
    }
}

#[test]
fn a_check_fails_if_the_kernel_never_ran() {
    for kernel in KERNELS {
        let naive = variants(*kernel).remove(0).settings;
        let setup = Setup::new(small_size(kernel.name(), 10), naive).unwrap();
        let mut instance = kernel.prepare(&setup).unwrap();
        assert!(instance.check(1).is_err(), "{}", kernel.name());
    }
}

#[test]
fn every_step_of_a_ladder_is_a_point_of_the_space() {
    for kernel in KERNELS {
        for variant in variants(*kernel) {
            let request = Request {
                size: Some(small_size(kernel.name(), 0)),
                set: variant.settings.0.into_iter().collect(),
                ..Request::new(kernel.name())
            };
            assert_eq!(Plan::new(&request).err().map(|e| e.to_string()), None);
        }
    }
}

#[test]
fn threads_start_at_their_step_of_a_ladder() {
    let request = Request {
        size: Some(8),
        threads: Some(3),
        variant: Some(LADDER.into()),
        ..Request::new("stencil")
    };
    let plan = Plan::new(&request).unwrap();
    let threads = |step: usize| plan.variants[step].settings.number("threads");
    assert_eq!([0, 1, plan.variants.len() - 1].map(threads), [1, 3, 3]);
}

#[test]
fn a_size_beyond_any_memory_is_refused_before_it_overflows() {
    for kernel in KERNELS {
        for size in [1 << 44, 1 << 63] {
            let request = Request {
                size: Some(size),
                ..Request::new(kernel.name())
            };
            let refused = matches!(Plan::new(&request), Err(Error::TooLarge { .. }));
            assert!(refused, "{}", kernel.name());
        }
    }
}
