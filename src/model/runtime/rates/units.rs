//! What one core of a machine does in a cycle. Usual values stand in for those not measured.

use rprof_machine::InstructionTiming;

use crate::model::limits::pattern_roof;
use crate::profile::{Level, Machine};

/// Instruction sets by their vectors' bytes, as the probes name them.
const WIDTHS: [(&str, u32); 5] = [
    ("scalar", 8),
    ("sse", 16),
    ("avx", 32),
    ("avx2", 32),
    ("avx512", 64),
];

/// Instructions of one width. Rates are a second, for one thread of the team.
#[derive(Clone, Copy)]
pub struct Unit {
    pub fmas: f64,
    /// Adds and multiplies together, which is more where adders stand beside the FMA units.
    pub mixed: f64,
    /// Each for f64, then f32.
    pub divides: [f64; 2],
    pub roots: [f64; 2],
    pub loads: f64,
    pub stores: f64,
    pub divide_cycles: f64,
}

pub struct CoreRates {
    pub hertz: f64,
    /// Cycles a second that one thread has to itself, which is fewer where threads share a core.
    pub own_hertz: f64,
    pub issue_width: f64,
    pub add_cycles: f64,
    pub multiply_cycles: f64,
    pub fma_cycles: f64,
    pub widest_bytes: u32,
    pub has_fma: bool,
    /// Latencies and the issue width were measured.
    pub is_measured: bool,
    /// Scalar, then 16, 32 and 64 bytes.
    units: [Unit; 4],
}

impl CoreRates {
    pub fn of(machine: &Machine, threads: u32) -> Option<Self> {
        let [alone, team] = [1, threads].map(|threads| machine.compute_roof("f64", threads));
        let each = team? / f64::from(threads);
        let named = |isa| machine.compute.iter().any(|it| it.isa() == isa);
        let widest = WIDTHS.iter().rfind(|(isa, _)| named(*isa));
        let widest_bytes = widest.map_or(32, |it| it.1);
        let clocks = machine.clocks.iter().map(|clock| clock.ghz * 1e9);
        let two_fma_units = alone? * 1e9 / f64::from(widest_bytes / 2);
        let hertz = clocks
            .reduce(f64::max)
            .filter(|&it| it > 0.0)
            .unwrap_or(two_fma_units);
        let own_hertz = hertz * (each / alone?).min(1.0);
        let reader = Reader {
            machine,
            threads,
            own_hertz,
            peak_flops: each * 1e9,
            widest_bytes,
        };
        let cycles = |operation| reader.latency(8, operation).unwrap_or(4.0);
        Some(Self {
            hertz,
            own_hertz,
            issue_width: machine.issue_width.filter(|&it| it >= 1.0).unwrap_or(5.0),
            add_cycles: cycles("add"),
            multiply_cycles: cycles("multiply"),
            fma_cycles: cycles("fma"),
            widest_bytes,
            has_fma: widest.is_none() || machine.compute.iter().any(|it| it.mix() == Some("fma")),
            is_measured: machine.issue_width.is_some(),
            units: [8, 16, 32, 64].map(|bytes| reader.unit(bytes)),
        })
    }

    pub fn unit(&self, bytes: u32) -> &Unit {
        &self.units[bytes.clamp(8, 64).ilog2() as usize - 3]
    }
}

struct Reader<'a> {
    machine: &'a Machine,
    threads: u32,
    own_hertz: f64,
    peak_flops: f64,
    widest_bytes: u32,
}

impl Reader<'_> {
    fn unit(&self, bytes: u32) -> Unit {
        let fmas = self.ceiling(bytes, "fma", 2.0);
        let at_peak = self.peak_flops / f64::from(self.widest_bytes.max(bytes) / 4);
        let fmas = fmas.unwrap_or(at_peak.max(if bytes < self.widest_bytes {
            2.0 * self.own_hertz
        } else {
            0.0
        }));
        let rate = |operation, precision, usual: f64| {
            let measured = self
                .timing(bytes, operation, precision)
                .map(|it| it.per_cycle);
            measured.filter(|&it| it > 0.0).unwrap_or(usual) * self.own_hertz
        };
        let halves = f64::from(bytes.max(16) / 16);
        let l1 = |pattern| {
            let roof = pattern_roof(self.machine, Level::L1, pattern, self.threads);
            let bytes_a_cycle = roof.map_or(128.0, |roof| {
                roof * 1e9 / f64::from(self.threads) / self.own_hertz
            });
            (bytes_a_cycle / f64::from(bytes)).min(2.0)
        };
        Unit {
            fmas,
            mixed: self
                .ceiling(bytes, "add+multiply", 1.0)
                .unwrap_or(0.0)
                .max(fmas),
            divides: [
                rate("divide", "f64", 0.25 / halves),
                rate("divide", "f32", 0.35 / halves),
            ],
            roots: [
                rate("sqrt", "f64", 0.17 / halves),
                rate("sqrt", "f32", 0.33 / halves),
            ],
            loads: rate("load", "f64", l1("load")),
            stores: rate("store", "f64", l1("store")),
            divide_cycles: self.latency(bytes, "divide").unwrap_or(14.0),
        }
    }

    /// Instructions a second, from the f64 ceiling of that mix.
    fn ceiling(&self, bytes: u32, mix: &str, flops_a_lane: f64) -> Option<f64> {
        let ceilings = self.machine.compute.iter().filter(|it| {
            it.precision == "f64" && it.mix() == Some(mix) && WIDTHS.contains(&(it.isa(), bytes))
        });
        let gflops =
            rprof_machine::roof_at(ceilings.map(|it| (it.threads, it.gflops)), self.threads)?;
        Some(gflops * 1e9 / f64::from(self.threads) / flops_a_lane / f64::from(bytes / 8))
    }

    fn timing(&self, bytes: u32, operation: &str, precision: &str) -> Option<&InstructionTiming> {
        self.machine.instructions.iter().find(|it| {
            it.operation == operation
                && it.precision == precision
                && WIDTHS.contains(&(it.isa.as_str(), bytes))
        })
    }

    fn latency(&self, bytes: u32, operation: &str) -> Option<f64> {
        self.timing(bytes, operation, "f64")?
            .latency_cycles
            .filter(|&it| it > 0.0)
    }
}
