//! The program that the self-check measures: marked loops of known FLOPs and bytes.

use std::thread;
use std::time::{Duration, Instant};

use anyhow::Context;
use rprof_probes::kernel::{Arithmetic, Isa, LINE, Op, Pattern, Precision, Stream};
use rprof_probes::{Kernel, Processor, Routine, confine_to};
use serde::{Deserialize, Serialize};

use crate::measure::counters::verdict::Known;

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
    /// One of each kind of core that counts FLOPs, or `None` for wherever the load happens to run.
    pub cpus: Vec<Option<u32>>,
    pub time_per_loop: Duration,
    /// Far more than the caches hold.
    pub array_bytes: u64,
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
        let kernels = self.kernels(&processor);
        // Not zeroes, which the kernel would back with one page. As a double, this is normal.
        let mut memory = vec![0x3f_u8; (self.array_bytes + LINE) as usize];
        let start = memory.as_ptr().align_offset(LINE as usize);
        let mut known = Vec::new();
        for &cpu in &self.cpus {
            cpu.map(|cpu| confine_to(&[cpu]))
                .transpose()
                .context("cannot choose a kind of core")?;
            for (index, &kernel) in kernels.iter().enumerate() {
                let routine = Routine::assemble(kernel, &processor)?;
                let mut loop_ = describe(kernel, cpu);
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
                loop_.written_bytes *= iterations;
                known.push(loop_);
            }
        }
        Ok(known)
    }

    fn kernels(&self, processor: &Processor) -> Vec<Kernel> {
        let mix: &[Op] = match processor.fma {
            true => &[Op::Add, Op::Multiply, Op::Fma],
            false => &[Op::Add, Op::Multiply],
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
        // Half of an update's traffic is writes, so missing or doubling them shows. The triad is for
        // CPUs that count an operation again each time that it waits for memory.
        let patterns = [Pattern::Load, Pattern::Update, Pattern::Triad];
        let stream = |pattern| Kernel::Stream(Stream::new(pattern, Isa::Sse, self.array_bytes));
        kernels.extend(patterns.map(stream));
        kernels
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
fn describe(kernel: Kernel, cpu: Option<u32>) -> Known {
    let (name, isa, precision) = match kernel {
        Kernel::Arithmetic(it) => ("arithmetic", it.isa, it.precision),
        Kernel::Stream(it) => (it.pattern.name(), it.isa, Precision::F64),
        _ => unreachable!("the load has no other kernels"),
    };
    let work = kernel.work();
    let place = cpu.map(|cpu| format!(" on CPU {cpu}")).unwrap_or_default();
    // Some CPUs skip some write-allocates, so the traffic of a loop that has them is not known.
    let is_known = work.line_bytes > 0 && work.line_bytes == work.load_bytes + work.store_bytes;
    Known {
        region: format!("{} {} {name}{place}", isa.name(), precision.name()),
        flops: work.flops,
        precision: Some(precision.name().into()),
        width: Some(match isa {
            Isa::Scalar => "scalar".into(),
            _ => (8 * isa.bytes()).to_string(),
        }),
        bytes: is_known.then_some(work.line_bytes),
        written_bytes: work.store_bytes,
        cpu,
    }
}
