//! Lists the instructions of a function's longest parts.

use rprof_translator::disassemble;

use super::module_rows::ModuleRows;
use super::parts::{FunctionCode, Scope};
use crate::profile::Row;
use crate::profile::detail::{Instruction, Part};

/// A part with less of its function's time is not listed, to keep profiles small.
const LEAST_SHARE: f64 = 0.02;
const MOST_INSTRUCTIONS: usize = 1500;

impl ModuleRows<'_> {
    /// Only a function's own row has listings. Others find them by a part's module and offset.
    pub fn add_listings(&self, function: &mut Row, function_code: &FunctionCode) {
        let Some(detail) = &mut function.detail else {
            return;
        };
        let seconds = |part: &Part| part.cpu_seconds.unwrap_or(0.0);
        let least = LEAST_SHARE * detail.parts.iter().map(seconds).sum::<f64>();
        for part in detail.parts.iter_mut().filter(|it| seconds(it) >= least) {
            part.listing = self.listing(part, function_code);
        }
    }

    fn listing(&self, part: &Part, function_code: &FunctionCode) -> Vec<Instruction> {
        let (scope, found) = (Scope::WHOLE_RUN, function_code.loop_at(part.offset));
        let chains = found.and_then(|it| function_code.chains(it, scope));
        let [carried, inner] = chains.map_or_else(Default::default, |it| it.map(|it| it.1));
        let mut nodes = function_code.own_nodes(found);
        // Of a long part, the code that ran least is left out.
        nodes.sort_by_key(|&node| std::cmp::Reverse(function_code.executions(node, scope)));
        let mut listing = Vec::new();
        for node in nodes {
            let (effects, executions) = (
                function_code.effects(node),
                function_code.executions(node, scope),
            );
            let Some(first) = effects.first().filter(|_| executions > 0) else {
                continue;
            };
            let runs = function_code.runs(&[node], scope);
            let missed: f64 = (runs.iter().filter_map(|it| Some(it.mispredictions()?.1))).sum();
            let texts = disassemble(
                self.symbols.address_of(first.address),
                function_code.bytes(node),
            );
            for (index, (effect, text)) in effects.iter().zip(texts).enumerate() {
                let frames = (self.with_lines).then(|| self.symbols.sites_at(effect.address));
                let source = frames
                    .into_iter()
                    .flatten()
                    .rfind(|it| it.file == part.file);
                listing.push(Instruction {
                    address: self.symbols.address_of(effect.address),
                    text,
                    line: source.and_then(|it| it.line),
                    executions,
                    in_carried: carried.contains(&effect.address),
                    in_inner: inner.contains(&effect.address),
                    mispredictions: if index + 1 == effects.len() {
                        missed as u64
                    } else {
                        0
                    },
                });
            }
            if listing.len() >= MOST_INSTRUCTIONS {
                break;
            }
        }
        listing.sort_by_key(|it| it.address);
        listing
    }
}
