//! Roofs and profiles count alike: what each probe declares is what `rprof run` finds it to do.
//!
//! This program is also the one that is profiled, when it is given the name of a workload.

mod support;

use std::hint::black_box;

use memmap2::MmapMut;
use rprof::profile::{Level, Row};
use rprof_probes::kernel::{Isa, LINE, Pattern, Stream};
use rprof_probes::{Kernel, Routine, kernels, processor};
use support::{Case, Profiled, run_trials, trial};

/// Each kernel runs twice, so that what happens outside its loop cancels out.
const SHORT: u64 = 100;
const LONG: u64 = 345;

/// Far larger than the caches of the tests' machine.
const BEYOND_CACHES: u64 = 96 << 20;

fn streams_from_dram() -> Vec<Kernel> {
    let mut streams = Vec::new();
    for pattern in Pattern::ALL {
        let plain = Stream::new(pattern, Isa::Sse, BEYOND_CACHES);
        let (streaming, stride) = (true, LINE);
        streams.extend([plain, Stream { stride, ..plain }]);
        streams.extend((pattern != Pattern::Load).then_some(Stream { streaming, ..plain }));
    }
    streams.into_iter().map(Kernel::Stream).collect()
}

fn region_name(index: usize, iterations: u64) -> String {
    format!("kernel {index} x {iterations}")
}

fn run_marked(kernels: &[Kernel], iterations: impl Fn(&Kernel) -> Vec<u64>) {
    let processor = processor().unwrap();
    let largest = kernels.iter().map(Kernel::footprint).max().unwrap();
    let mut buffer = MmapMut::map_anon(largest as usize).unwrap();
    for (index, kernel) in kernels.iter().enumerate() {
        let routine = Routine::assemble(*kernel, &processor).unwrap();
        for iterations in iterations(kernel) {
            let name = region_name(index, iterations);
            let _region = rprof_markers::region(&name);
            routine.run(black_box(iterations), &mut buffer, &mut 0);
        }
    }
}

fn profile(case: &Case, option: &str, workload: &str) -> Profiled {
    let mut command = case.rprof_run(&[option], std::env::current_exe().unwrap());
    // A stream is over in a few milliseconds, so a gap in the trace could hide most of it.
    command.env("RPROF_TRACE_GAPS", "off");
    case.finish(command.arg(workload)).whole()
}

fn every_kernel_does_the_flops_loads_and_stores_that_it_declares(case: &Case) {
    let profiled = profile(case, "--no-cache-model", "--every-kernel");
    let counts =
        |row: &Row| [row.flops.value(), row.load_bytes, row.store_bytes].map(Option::unwrap);
    let kernels = kernels().unwrap();
    assert!(kernels.len() > 100);
    for (index, kernel) in kernels.iter().enumerate() {
        let [short, long] = [SHORT, LONG].map(|n| counts(profiled.region(&region_name(index, n))));
        let work = kernel.work();
        let declared = [work.flops, work.load_bytes, work.store_bytes];
        assert_eq!(
            [0, 1, 2].map(|figure| long[figure] - short[figure]),
            declared.map(|each| each * (LONG - SHORT)),
            "{kernel:?}"
        );
    }
}

fn the_cache_model_finds_the_traffic_that_streams_declare(case: &Case) {
    let profiled = profile(case, "--twice", "--streams-from-dram");
    for (index, kernel) in streams_from_dram().iter().enumerate() {
        let iterations = kernel.iterations_per_pass();
        let row = profiled.region(&region_name(index, iterations));
        let declared = (kernel.work().line_bytes * iterations) as f64;
        for level in [Level::L2, Level::L3, Level::Dram] {
            let ratio = row.bytes_at(level).unwrap() as f64 / declared;
            assert!(
                (ratio - 1.0).abs() < 0.05,
                "{ratio} at {level:?}: {kernel:?}"
            );
        }
    }
}

fn main() {
    let is_x86 = cfg!(target_arch = "x86_64");
    match std::env::args().nth(1).as_deref() {
        Some("--every-kernel") => run_marked(&kernels().unwrap(), |_| vec![1, SHORT, LONG]),
        Some("--streams-from-dram") => {
            run_marked(&streams_from_dram(), |it| vec![it.iterations_per_pass()]);
        }
        _ => run_trials(vec![
            trial(
                "every kernel does the FLOPs, loads and stores that it declares",
                is_x86,
                every_kernel_does_the_flops_loads_and_stores_that_it_declares,
            ),
            trial(
                "the cache model finds the traffic that streams declare",
                is_x86,
                the_cache_model_finds_the_traffic_that_streams_declare,
            ),
        ]),
    }
}
