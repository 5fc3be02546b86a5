//! Runs `rprof probe` and `likwid-bench` in turn, and prints Markdown tables that compare them.
//!
//! `cargo bench --bench likwid` takes about two and a half minutes. It fails if rprof's median run
//! is below 0.98 of likwid-bench's best anywhere.

mod support;

use std::process::{Command, ExitCode};

use anyhow::{Context, Result};
use rprof::profile::Machine;
use rprof_probes::kernel::Isa;
use support::{probe, range};

const PROBES: usize = 5;
const TARGET: f64 = 0.98;
/// Of one likwid-bench run. It reports a mean, which suffers less from noise the shorter it is.
const SECONDS: f64 = 0.03;

/// One figure that both tools measure.
struct Case {
    /// A precision or a level.
    roof: String,
    pattern: &'static str,
    threads: u32,
    bytes: u64,
    kernels: Vec<String>,
    /// likwid-bench's best kernel so far, and its figure.
    best: Option<(String, f64)>,
}

impl Case {
    fn is_peak(&self) -> bool {
        self.pattern == "peak"
    }

    /// In likwid-bench's terms, which leave out write-allocates as STREAM does.
    fn rprof(&self, machine: &Machine) -> Option<f64> {
        if self.is_peak() {
            return machine.compute_roof(&self.roof, self.threads);
        }
        let roof = machine.bandwidth.iter().find(|it| {
            (&it.level, it.pattern.as_str(), it.threads) == (&self.roof, self.pattern, self.threads)
        })?;
        Some(roof.stream_gbytes_per_s.unwrap_or(roof.gbytes_per_s))
    }

    /// Runs every kernel the first time, and after that the best one.
    fn run_likwid(&mut self, machine: &Machine) -> Result<()> {
        // The peak kernels do about four FLOPs for each byte of their working set.
        let per_pass = self.bytes as f64 * if self.is_peak() { 4.0 } else { 1.0 };
        let expected = self.rprof(machine).context("rprof lacks a figure")?;
        let passes = (SECONDS * expected * 1e9 / per_pass).max(4.0) as u64;
        let kernels = match &self.best {
            Some((kernel, _)) => vec![kernel.clone()],
            None => self.kernels.clone(),
        };
        for kernel in kernels {
            let workgroup = format!("N:{}kB:{}", self.bytes / 1000, self.threads);
            let arguments = ["-t", &kernel, "-i", &passes.to_string(), "-w", &workgroup];
            let output = Command::new("likwid-bench").args(arguments).output();
            let output = output.context("cannot run likwid-bench; install the likwid package")?;
            let key = if self.is_peak() {
                "MFlops/s:"
            } else {
                "MByte/s:"
            };
            let text = String::from_utf8_lossy(&output.stdout);
            let mega = text.lines().find_map(|line| line.strip_prefix(key));
            let mega = mega.with_context(|| format!("likwid-bench {arguments:?} failed"))?;
            let figure = mega.trim().parse::<f64>()? / 1000.0;
            if self.best.as_ref().is_none_or(|best| figure > best.1) {
                self.best = Some((kernel, figure));
            }
        }
        Ok(())
    }
}

fn cases(machine: &Machine) -> Result<Vec<Case>> {
    let processor = rprof_probes::processor()?;
    let widths: &[&str] = match processor.widest() {
        Isa::Avx512 => &["avx512", "avx"],
        Isa::Avx | Isa::Avx2 => &["avx", "sse"],
        _ => &["sse"],
    };
    let fma = if processor.fma { "_fma" } else { "" };
    let all = machine.compute.iter().map(|it| it.threads).max();
    let mut counts = vec![1, all.unwrap_or(1)];
    counts.dedup();

    let mut cases = Vec::new();
    for threads in counts {
        let mut add = |roof: &str, pattern, bytes, kernels| {
            cases.push(Case {
                roof: roof.into(),
                pattern,
                threads,
                bytes,
                kernels,
                best: None,
            });
        };
        for (precision, stem) in [("f64", "peakflops"), ("f32", "peakflops_sp")] {
            let kernel = format!("{stem}_{}{fma}", widths[0]);
            add(precision, "peak", 16_000 * u64::from(threads), vec![kernel]);
        }
        let roofs = machine.bandwidth.iter();
        for roof in roofs.filter(|it| it.threads == threads && it.core_type.is_none()) {
            let (pattern, stem, suffix) = match roof.pattern.as_str() {
                "load" => ("load", "load", ""),
                "update" => ("update", "update", ""),
                "triad" => ("triad", "stream", fma),
                "triad-nt" if roof.level == "DRAM" => ("triad-nt", "stream_mem", ""),
                _ => continue,
            };
            let kernels = widths.iter().map(|w| format!("{stem}_{w}{suffix}"));
            let bytes = roof.working_set_bytes.context("no working set")?;
            add(&roof.level, pattern, bytes, kernels.collect());
        }
    }
    Ok(cases)
}

fn main() -> Result<ExitCode> {
    let mut probes = vec![probe()?];
    let mut cases = cases(&probes[0].0)?;
    // Two passes over the cases, with the other probes spread evenly through them.
    let turns: Vec<usize> = (0..cases.len()).chain(0..cases.len()).collect();
    for batch in turns.chunks(turns.len().div_ceil(PROBES - 1)) {
        eprintln!("{} of {PROBES} probes done", probes.len());
        for &index in batch {
            cases[index].run_likwid(&probes[0].0)?;
        }
        probes.push(probe()?);
    }
    let machines = || probes.iter().map(|probe| &probe.0);

    println!("{}\n", probes[0].0.cpu.as_deref().unwrap_or("Unknown CPU"));
    println!("| Threads | Interval | rprof | likwid-bench | Ratio | Its best kernel |");
    println!("|--:|---|--:|--:|--:|---|");
    let mut lowest = f64::INFINITY;
    for case in &cases {
        let [_, ours, _] = range(machines().filter_map(|machine| case.rprof(machine)));
        let (kernel, theirs) = case.best.as_ref().context("likwid-bench did not run")?;
        let (threads, roof, pattern, ratio) =
            (case.threads, &case.roof, case.pattern, ours / theirs);
        println!(
            "| {threads} | {roof} {pattern} | {ours:.1} | {theirs:.1} | {ratio:.2} | `{kernel}` |"
        );
        lowest = lowest.min(ratio);
    }

    let [.., seconds] = range(probes.iter().map(|probe| probe.1));
    let [.., load] = range(machines().filter_map(|m| Some(m.conditions.as_ref()?.other_load)));
    println!(
        "\nLowest ratio {lowest:.2}. The longest of {} probes took {seconds:.1} s; other work took \
         at most {:.0}% of the CPUs.",
        probes.len(),
        100.0 * load
    );
    Ok(ExitCode::from(u8::from(lowest < TARGET)))
}
