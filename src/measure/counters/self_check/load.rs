//! The program that the self-check measures: marked loops of known FLOPs and bytes.

use std::thread;
use std::time::{Duration, Instant};

use anyhow::Context;
use rprof_probes::kernel::{Arithmetic, Isa, LINE, Op, Pattern, Precision, Stream};
use rprof_probes::{Kernel, Routine};
use serde::{Deserialize, Serialize};

use crate::measure::counters::perf::pin_this_thread;

/// The loops run this many iterations between looks at the clock.
const BATCH: u64 = 2000;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Load {
    Loops(Loops),
    /// What one execution of each counts as.
    Breakpoints(Vec<Known>),
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Loops {
    /// One of each kind of core, or `None` for wherever the load happens to run.
    pub cpus: Vec<Option<u32>>,
    pub time_per_loop: Duration,
    /// Far more than the caches hold.
    pub array_bytes: u64,
}

/// What one region did.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Known {
    pub region: String,
    pub flops: u64,
    pub precision: Option<String>,
    pub width: Option<String>,
    /// At every level beyond L1, for a loop that streams through memory.
    pub bytes: Option<u64>,
    pub writes: bool,
}

impl Load {
    pub fn run(&self) -> anyhow::Result<Vec<Known>> {
        match self {
            Self::Loops(loops) => loops.run(),
            Self::Breakpoints(loops) => super::breakpoints::run(loops),
        }
    }
}

impl Loops {
    fn run(&self) -> anyhow::Result<Vec<Known>> {
        let processor = rprof_probes::processor()?;
        let mix: &[Op] = if processor.fma {
            &[Op::Add, Op::Multiply, Op::Fma]
        } else {
            &[Op::Add, Op::Multiply]
        };
        let arithmetic = |isa, precision, mix| {
            Kernel::Arithmetic(Arithmetic {
                isa,
                precision,
                mix,
                chained: false,
            })
        };
        let isas = processor.isas.iter().filter(|&&isa| isa != Isa::Avx2);
        let mut kernels: Vec<_> = isas
            .flat_map(|&isa| [Precision::F64, Precision::F32].map(|it| arithmetic(isa, it, mix)))
            .collect();
        if processor.half_vectors.contains(&Precision::F16) {
            kernels.push(arithmetic(Isa::Avx512, Precision::F16, &[Op::Fma]));
        }
        // Some CPUs count an operation again each time that it waits for memory.
        let streams =
            [Pattern::Load, Pattern::Triad].map(|it| Stream::new(it, Isa::Sse, self.array_bytes));
        kernels.extend(streams.map(Kernel::Stream));

        // Not zeroes, which the kernel would back with one page. As a double, this is normal.
        let mut memory = vec![0x3f_u8; (self.array_bytes + LINE) as usize];
        let start = memory.as_ptr().align_offset(LINE as usize);
        let mut known = Vec::new();
        for &cpu in &self.cpus {
            cpu.map(pin_this_thread)
                .transpose()
                .context("cannot choose a kind of core")?;
            let place = cpu.map(|cpu| format!(" on CPU {cpu}")).unwrap_or_default();
            for (index, &kernel) in kernels.iter().enumerate() {
                let routine = Routine::assemble(kernel, &processor)?;
                let mut loop_ = describe(kernel, &place);
                let mut work = || self.repeat(kernel, &routine, &mut memory[start..]);
                let region = rprof_markers::region(&loop_.region);
                // One loop runs on a new thread, which the region must cover.
                let iterations = match index {
                    0 => thread::scope(|scope| scope.spawn(work).join().unwrap_or(0)),
                    _ => work(),
                };
                drop(region);
                loop_.flops *= iterations;
                loop_.bytes = loop_.bytes.map(|bytes| bytes * iterations);
                known.push(loop_);
            }
        }
        Ok(known)
    }

    /// Returns the number of iterations.
    fn repeat(&self, kernel: Kernel, routine: &Routine, memory: &mut [u8]) -> u64 {
        // A stream starts again at each call, so a call takes it through the whole array.
        let batch = match kernel {
            Kernel::Stream(stream) => stream.array_bytes() / (stream.unroll() * stream.stride),
            _ => BATCH,
        };
        let (began, mut iterations) = (Instant::now(), 0);
        while iterations == 0 || began.elapsed() < self.time_per_loop {
            routine.run(batch, memory, &mut 0);
            iterations += batch;
        }
        iterations
    }
}

/// One iteration.
fn describe(kernel: Kernel, place: &str) -> Known {
    let (name, isa, precision) = match kernel {
        Kernel::Arithmetic(it) => ("arithmetic", it.isa, it.precision),
        Kernel::Stream(it) => (it.pattern.name(), it.isa, Precision::F64),
        _ => unreachable!("the load has no other kernels"),
    };
    let work = kernel.work();
    Known {
        region: format!("{} {} {name}{place}", isa.name(), precision.name()),
        flops: work.flops,
        precision: Some(precision.name().into()),
        width: Some(match isa {
            Isa::Scalar => "scalar".into(),
            _ => (8 * isa.bytes()).to_string(),
        }),
        bytes: Some(work.line_bytes).filter(|&bytes| bytes > 0),
        writes: work.store_bytes > 0,
    }
}
