//! Rows for functions under counters: time from samples of the clock, and work from samples of the
//! events that count FLOPs.

use std::collections::BTreeMap;

use super::{CodeRows, Context, ModuleRows, WORTH_LINES, samples};
use crate::measure::instrument::time_alone;
use crate::measure::sampling::Hits;
use crate::measure::symbols::Symbols;
use crate::profile::{Figure, Row, Source};

/// With this share of the program's FLOPs in one precision, its functions are taken to have it too.
const SOLE_PRECISION: f64 = 0.99;

#[derive(Clone, Default)]
pub struct SampledFlops {
    pub hits: Hits,
    /// The whole program, whose FLOPs are shared out by the samples. Without FLOPs, functions have
    /// time alone.
    pub total: Row,
}

impl SampledFlops {
    pub(super) fn rows(mut self, mut times: Hits) -> CodeRows {
        let (flop_hits, times) = (self.hits.by_place().clone(), times.by_place());
        let all_samples = |hits: &BTreeMap<_, _>| hits.values().map(samples).sum::<f64>();
        let (flop_samples, time_samples) = (all_samples(&flop_hits), all_samples(times));
        let (mut rows, no_hits, no_blocks) =
            (CodeRows::default(), BTreeMap::new(), BTreeMap::new());
        let modules: std::collections::BTreeSet<_> = times.keys().chain(flop_hits.keys()).collect();
        for module in modules {
            let [hits, flops] = [times, &flop_hits].map(|it| it.get(module).unwrap_or(&no_hits));
            let of_module = ModuleRows {
                module,
                symbols: Symbols::of(module),
                blocks: &no_blocks,
                hits,
                context: &Context {
                    are_native: true,
                    ..Context::default()
                },
                with_lines: samples(hits) >= WORTH_LINES * time_samples.max(1.0),
            };
            let functions = hits
                .keys()
                .chain(flops.keys())
                .map(|&it| of_module.symbols.function_at(it));
            let functions: BTreeMap<_, _> = functions.map(|it| (it.range.start, it)).collect();
            for function in functions.values() {
                of_module.add_function(function, &[], &mut rows);
                let in_function = flops.range(function.range.clone());
                let samples = in_function.map(|(_, hit)| hit.samples).sum();
                if let Some(row) = rows.functions.last_mut() {
                    *row = Row {
                        threads: row.threads,
                        cpu_seconds: row.cpu_seconds,
                        ..time_alone(std::mem::take(row))
                    };
                    self.set_flops(row, samples, flop_samples);
                }
            }
        }
        rows.functions.sort_by(Row::longest_first);
        Row::make_ids_unique(&mut rows.functions);
        rows
    }

    /// A function that no sample fell in may have done some, so its FLOPs count unknown.
    fn set_flops(&self, row: &mut Row, samples: f64, all_samples: f64) {
        let Some(total) = self.total.flops.value().filter(|_| samples > 0.0) else {
            return;
        };
        let flops = (total as f64 * samples / all_samples).round() as u64;
        row.flops = Figure::new(flops, Source::Sampled).with_error(self.total.flops.error());
        row.flops.widen(2.0 / samples.sqrt());
        let precisions = self.total.flops_by_precision.iter();
        let sole = precisions.filter(|(_, part)| **part as f64 >= SOLE_PRECISION * total as f64);
        row.flops_by_precision = sole
            .map(|(precision, _)| (precision.clone(), flops))
            .collect();
    }
}
