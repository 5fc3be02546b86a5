//! The seconds of a core's own resources: its units, its issue slots, its chains and L1.

use super::Rates;
use crate::model::runtime::work::{Arithmetic, Operation, Work};
use crate::profile::Level;
use crate::profile::detail::Chain;

/// Instructions that can wait for their operands.
const SCHEDULER_ENTRIES: f64 = 128.0;
/// Of a load from L1.
const LOAD_CYCLES: f64 = 5.0;
const CALL_CYCLES: f64 = 1.5;

impl Rates {
    /// As if every FLOP were half of an FMA of its own width.
    pub fn at_own_widths(&self, work: &Work) -> f64 {
        let seconds =
            |it: &Arithmetic| it.flops() / (2.0 * it.lanes()) / self.core.unit(it.bytes).fmas;
        work.arithmetic.iter().map(seconds).sum()
    }

    pub(super) fn arithmetic(&self, work: &Work) -> f64 {
        let (mut adds, mut products, mut mixed) = (0.0, 0.0, 0.0);
        for kind in &work.arithmetic {
            let unit = self.core.unit(kind.bytes);
            match kind.operation {
                Operation::Add => adds += kind.count / unit.fmas,
                _ => products += kind.count / unit.fmas,
            }
            mixed += kind.count / unit.mixed;
        }
        let bytes = work.usual_arithmetic().map_or(8, |it| it.bytes);
        // Logic needs a pipe too, but any will do.
        let unit = self.core.unit(bytes);
        mixed += work.vector_logic / unit.mixed.max(3.0 * self.core.own_hertz);
        f64::max(adds, products).max(mixed)
    }

    pub(super) fn divider(&self, work: &Work) -> f64 {
        let seconds = |kind: &Arithmetic| {
            let (unit, precision) = (self.core.unit(kind.bytes), usize::from(kind.lane_bytes < 8));
            match kind.operation {
                Operation::Divide => kind.count / unit.divides[precision],
                Operation::Sqrt => kind.count / unit.roots[precision],
                _ => 0.0,
            }
        };
        work.arithmetic.iter().map(seconds).sum::<f64>()
            + work.integer_divides * self.penalties.integer_divide / self.core.own_hertz
    }

    pub(super) fn issue(&self, work: &Work) -> f64 {
        // A core takes one branch a cycle, and passes two that it does not take.
        let jumps = (work.branches + work.iterations.min(work.branches)) / 2.0;
        // A loop's jump back ends a group of instructions, which is then half full on average.
        let width = self.core.issue_width;
        let unfilled = (work.body() - width + 1.0)
            .max(0.0)
            .min((width - 1.0) / 2.0)
            * work.iterations;
        let cycles = ((work.issued + unfilled) / width)
            .max(jumps)
            .max(work.shuffles / 1.5);
        // These are microcode, which issues alone.
        let sequences = work.gathered_lanes * self.penalties.gathered_lane
            + work.masked_stores * self.penalties.masked_store;
        (cycles + sequences + work.calls * CALL_CYCLES) / self.core.own_hertz
    }

    pub fn cycles(&self, chain: &Chain, work: &Work) -> f64 {
        let core = &self.core;
        let unit = core.unit(work.usual_arithmetic().map_or(8, |it| it.bytes));
        let reload = match [chain.adds, chain.multiplies, chain.fmas] {
            [0, 0, 0] => self.penalties.integer_reload,
            _ => self.penalties.reload,
        };
        f64::from(chain.adds) * core.add_cycles
            + f64::from(chain.multiplies) * core.multiply_cycles
            + f64::from(chain.fmas) * core.fma_cycles
            + f64::from(chain.divides) * unit.divide_cycles
            + f64::from(chain.loads) * LOAD_CYCLES
            + f64::from(chain.reloads) * reload
            + f64::from(chain.other_cycles)
    }

    /// The cycles of the carried and of the inner chains. Each of the first ends with its loop and
    /// each of the second with its iteration, and the core overlaps as many as it can see at once.
    pub fn chain_cycles(&self, work: &Work) -> [f64; 2] {
        let chains = [
            (&work.carried, work.entries.unwrap_or(1.0)),
            (&work.inner, work.iterations),
        ];
        chains.map(|(chain, separate)| {
            let overlapped = 1.0 + SCHEDULER_ENTRIES * separate / work.issued.max(1.0);
            self.cycles(chain, work) * work.iterations / overlapped
        })
    }

    /// The chain that takes longer, and whether it is the carried one.
    pub fn slower_chain<'a>(&self, work: &'a Work) -> (&'a Chain, bool) {
        let [carried, inner] = self.chain_cycles(work);
        match carried >= inner {
            true => (&work.carried, true),
            false => (&work.inner, false),
        }
    }

    pub(super) fn chain(&self, work: &Work) -> f64 {
        let [carried, inner] = self.chain_cycles(work);
        carried.max(inner) / self.core.hertz
    }

    pub(super) fn accesses(&self, work: &Work) -> f64 {
        let loads = work
            .loads
            .iter()
            .map(|&(bytes, count)| count / self.core.unit(bytes).loads);
        let stores = work
            .stores
            .iter()
            .map(|&(bytes, count)| count / self.core.unit(bytes).stores);
        let at_roof = self
            .level(Level::L1)
            .map_or(0.0, |it| work.l1_bytes() / it.roof);
        at_roof.max(loads.sum()).max(stores.sum())
    }
}
