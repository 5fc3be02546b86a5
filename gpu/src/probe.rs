//! Measures a GPU's roofs and the cost of a launch.

use std::time::{SystemTime, UNIX_EPOCH};

use rprof_machine::{BandwidthRoof, ComputeRoof, Gpu, Machine, MemoryLevel};

use crate::cuda::{Arguments, Buffer, Launch};
use crate::timing::{Effort, time};
use crate::{Device, Error, Format, Timing, model};

const BLOCK_THREADS: u32 = 256;
/// What the probes of bandwidth move with each access.
const PAIR_BYTES: u64 = 16;
const CACHE: &str = "L2";
const MEMORY: &str = "DRAM";

/// The roofs, and the model of products in these `formats`. `progress` is told the share that is
/// done.
pub fn probe(
    device: &Device,
    formats: &[Format],
    progress: &mut dyn FnMut(f64),
) -> Result<Machine, Error> {
    let it = device.description.clone();
    let launch_seconds = time(device, Effort::FULL, || {
        device.launch(&launch("nothing", 1, Arguments::default()))
    })?
    .seconds;
    // A launch must be lost in a run's time.
    let run_seconds = (200.0 * launch_seconds).max(2e-3);
    // They come first, since they also bring the clocks up from idle.
    let compute = vec![
        peak(device, "f32", "peak_f32", run_seconds)?,
        peak(device, "f64", "peak_f64", run_seconds)?,
    ];
    let bandwidth = bandwidths(device, run_seconds)?;
    let level = |name: &str, bytes| MemoryLevel {
        name: name.into(),
        bytes,
    };
    let mut gpu = Gpu {
        compute_capability: it.compute_capability(),
        multiprocessors: it.multiprocessors,
        resident_threads: it.resident_threads,
        levels: vec![level(CACHE, it.l2_bytes), level(MEMORY, it.memory_bytes)],
        launch_seconds,
        ..Gpu::default()
    };
    let rates = bandwidth.iter().filter(|roof| roof.level == MEMORY);
    let hardware = model::Hardware {
        cache_bytes: it.l2_bytes as f64,
        gbytes_per_s: rates.map(|roof| roof.gbytes_per_s).fold(0.0, f64::max),
    };
    gpu.sparse_model = model::calibrate(device, hardware, formats, progress)?;
    let now = SystemTime::now().duration_since(UNIX_EPOCH);
    Ok(Machine {
        cpu: Some(it.name),
        gpu: Some(gpu),
        measured_at: now.ok().map(|it| it.as_secs()),
        compute,
        bandwidth,
        ..Machine::default()
    })
}

/// Of the driver's device-to-device copy, counting what it reads and what it writes.
pub fn driver_copy_gbytes_per_s(device: &Device) -> Result<f64, Error> {
    let (bytes, [from, to]) = beyond_cache(device)?;
    let timing = time(device, Effort::FULL, || to.copy_from(&from))?;
    Ok(2e-9 * bytes as f64 / timing.seconds)
}

fn launch(function: &'static str, threads: u64, arguments: Arguments) -> Launch {
    Launch {
        function,
        threads,
        block_threads: BLOCK_THREADS,
        arguments,
    }
}

/// As many whole blocks as the device holds at once.
fn full_grid(device: &Device) -> u64 {
    u64::from(device.description.resident_threads).next_multiple_of(BLOCK_THREADS.into())
}

/// Doubles the trips of the kernel's loop until it runs for `seconds`. Returns the trips of all
/// threads, with their time.
fn lengthened(device: &Device, mut launch: Launch, seconds: f64) -> Result<(f64, Timing), Error> {
    // The first launch also loads the kernel.
    device.launch(&launch)?;
    while launch.arguments.width < 1 << 24 && device.seconds(|| device.launch(&launch))? < seconds {
        launch.arguments.width *= 2;
    }
    let timing = time(device, Effort::FULL, || device.launch(&launch))?;
    Ok((
        launch.threads as f64 * f64::from(launch.arguments.width),
        timing,
    ))
}

fn spread(timing: Timing) -> Option<f64> {
    Some(1.0 - timing.seconds / timing.median_seconds)
}

fn peak(
    device: &Device,
    precision: &str,
    function: &'static str,
    seconds: f64,
) -> Result<ComputeRoof, Error> {
    const FLOPS_IN_A_TRIP: f64 = 2.0 * 128.0;
    let factor = Buffer::with(device, &[0.999_f64])?;
    let arguments = Arguments {
        x: factor.address,
        y: factor.address,
        width: 1,
        ..Arguments::default()
    };
    let (trips, timing) = lengthened(
        device,
        launch(function, full_grid(device), arguments),
        seconds,
    )?;
    Ok(ComputeRoof {
        name: "fma".into(),
        precision: precision.into(),
        threads: 1,
        gflops: 1e-9 * FLOPS_IN_A_TRIP * trips / timing.seconds,
        spread: spread(timing),
        ..ComputeRoof::default()
    })
}

/// Two arrays, and the size of each: a power of two, of which L2 holds 3% if memory allows.
fn beyond_cache(device: &Device) -> Result<(u64, [Buffer<'_>; 2]), Error> {
    let (cache, free) = (device.description.l2_bytes, device.free_bytes()?);
    let (least, wanted) = (
        (8 * cache).next_power_of_two(),
        (32 * cache).next_power_of_two(),
    );
    let bytes = wanted.min(1 << (free / 3).max(1).ilog2());
    if bytes < least {
        let needed = 3 * least;
        return Err(Error::Memory { needed, free });
    }
    let array = || Buffer::filled(device, bytes as usize, 0x5a);
    Ok((bytes, [array()?, array()?]))
}

fn bandwidths(device: &Device, seconds: f64) -> Result<Vec<BandwidthRoof>, Error> {
    const BYTES_IN_A_TRIP: f64 = 4.0 * PAIR_BYTES as f64;
    let (large, [from, to]) = beyond_cache(device)?;
    // Where L2 has two partitions, each keeps its own copy of what its side reads.
    let small = 1 << (device.description.l2_bytes / 3).max(PAIR_BYTES).ilog2();
    let roof =
        |level: &str, pattern: &str, working_set, bytes: f64, timing: Timing| BandwidthRoof {
            level: level.into(),
            pattern: pattern.into(),
            threads: 1,
            gbytes_per_s: 1e-9 * bytes / timing.seconds,
            working_set_bytes: Some(working_set),
            spread: spread(timing),
            ..BandwidthRoof::default()
        };
    let arguments = |bytes: u64| Arguments {
        x: from.address,
        y: to.address,
        count: bytes / PAIR_BYTES,
        ..Arguments::default()
    };
    let mut roofs = Vec::new();
    for (level, bytes) in [(CACHE, small), (MEMORY, large)] {
        let mut load = launch("load", full_grid(device), arguments(bytes));
        // At least once round, or the next launch would find its data in the cache.
        load.arguments.width = bytes.div_ceil(BYTES_IN_A_TRIP as u64 * load.threads) as u32;
        let (trips, timing) = lengthened(device, load, seconds)?;
        roofs.push(roof(level, "load", bytes, BYTES_IN_A_TRIP * trips, timing));
    }
    let copy = launch("copy", large / PAIR_BYTES, arguments(large));
    let timing = time(device, Effort::FULL, || device.launch(&copy))?;
    roofs.push(roof(MEMORY, "copy", 2 * large, 2.0 * large as f64, timing));
    Ok(roofs)
}
