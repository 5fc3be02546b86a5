//! Takes the work from what a profile has recorded.

use super::{Arithmetic, LINE_BYTES, Traffic, Work, bytes_of};
use crate::profile::detail::{Flow, Mix, Part};
use crate::profile::{Level, Row, Source};

impl Work {
    pub fn of_mix(mix: &Mix) -> Self {
        let arithmetic = mix.arithmetic.iter().filter_map(|it| {
            Arithmetic::new(
                &it.operation,
                &it.precision,
                &it.width,
                it.instructions as f64,
            )
        });
        let [loads, stores] = [&mix.loads, &mix.stores].map(|it| {
            it.iter()
                .map(|(&bytes, &count)| (bytes, count as f64))
                .collect()
        });
        Self {
            arithmetic: arithmetic.collect(),
            loads,
            stores,
            stack_accesses: mix.stack_accesses as f64,
            issued: mix.instructions.saturating_sub(mix.fused_branches) as f64,
            branches: mix.branches as f64,
            calls: mix.calls as f64,
            shuffles: mix.shuffles as f64,
            integer_divides: mix.integer_divides as f64,
            strings: mix.strings as f64,
            prefetches: mix.prefetches as f64,
            vector_logic: mix.vector_logic as f64,
            gathered_lanes: mix.gathered_lanes as f64,
            masked_stores: mix.masked_stores as f64,
            atomics: mix.atomics as f64,
            line_use: 1.0,
            ..Self::default()
        }
    }

    /// Of a part of `row`.
    pub fn within(part: &Part, row: &Row) -> Self {
        let (memory, hazards) = (part.memory.as_ref(), &part.hazards);
        let recurrence = part.recurrence.clone().unwrap_or_default();
        let flow = |level: Level| Some(Traffic::new(level, memory?.levels.get(level.name())?));
        let others = (row.instructions.value().unwrap_or(0)).saturating_sub(part.mix.instructions);
        let mut work = Self {
            mispredictions: hazards.mispredictions.count as f64,
            condition: hazards.condition.clone(),
            subnormals: hazards.subnormals.count as f64,
            contended_stores: hazards.contended_stores.count as f64,
            // An outer loop, or a function that a loop calls, runs in between the row's other code.
            interleaved: part.recurrence.as_ref().map_or(others as f64, |_| 0.0),
            iterations: recurrence.iterations as f64,
            entries: recurrence.entries.map(|entries| entries.max(1) as f64),
            carried: recurrence.carried,
            inner: recurrence.inner,
            indirect: recurrence.indirect,
            streams: recurrence.streams,
            traffic: Level::ALL[1..].iter().copied().filter_map(flow).collect(),
            has_all_traffic: memory.is_some(),
            line_use: memory
                .and_then(|it| it.line_use)
                .unwrap_or(1.0)
                .clamp(1.0 / LINE_BYTES, 1.0),
            stride: memory.and_then(|it| it.stride),
            placement: memory.and_then(|it| it.placement.clone()),
            ..Self::of_mix(&part.mix)
        };
        work.line_use *= work.kept_by_shuffles();
        work
    }

    /// To vectorise a loop over structures, compilers load them whole and shuffle the fields apart.
    /// This is the share of the loaded bytes that arithmetic can then take.
    fn kept_by_shuffles(&self) -> f64 {
        let operands: f64 = self
            .arithmetic
            .iter()
            .map(|it| 2.0 * f64::from(it.bytes) * it.count)
            .sum();
        let is_sifting = operands > 0.0
            && self.iterations > 0.0
            && self.shuffles > 2.0 * self.arithmetic_count();
        if is_sifting {
            (operands / bytes_of(&self.loads)).clamp(0.125, 1.0)
        } else {
            1.0
        }
    }

    /// What counters tell. They do not tell operations apart, so all are taken to be FMAs.
    pub fn of_counts(row: &Row) -> Self {
        let precision = row.flops_by_precision.iter().max_by_key(|it| it.1);
        let precision = precision.map_or("f64", |it| it.0);
        let arithmetic = row.flops_by_width.iter().filter_map(|(width, &flops)| {
            let one = Arithmetic::new("fma", precision, width, 1.0)?;
            Some(Arithmetic {
                count: flops as f64 / one.flops(),
                ..one
            })
        });
        let mut work = Self {
            arithmetic: arithmetic.collect(),
            issued: row.instructions.value().unwrap_or(0) as f64,
            line_use: 1.0,
            ..Self::default()
        };
        work.share_counted_traffic(row, 1.0);
        work
    }

    /// Counters give traffic only for a whole row. Code with this `share` of its time is taken to
    /// have moved as large a share, which is sure only if it is most of the row.
    pub fn share_counted_traffic(&mut self, row: &Row, share: f64) {
        const MOST: f64 = 0.9;
        let traffic = |level| {
            let flow = Flow {
                bytes: (row.bytes_at(level)? as f64 * share) as u64,
                ..Flow::default()
            };
            Some(Traffic {
                written: None,
                ..Traffic::new(level, &flow)
            })
        };
        self.traffic = Level::ALL[1..]
            .iter()
            .copied()
            .filter_map(traffic)
            .collect();
        self.has_all_traffic = share >= MOST && row.traffic(Level::Dram).is_from(Source::Counters);
    }
}
