//! Makes the rows of all modules into one account of the run.

use super::rows::CodeRows;
use super::{details, tree};
use crate::measure::stacks::Stacks;
use crate::profile::{Figure, Row, Source};

const REST: &str = "[kernel and unsampled code]";

impl CodeRows {
    /// Puts the rows in order, slowest first. The total and the regions get their parts.
    pub(super) fn finish(mut self, stacks: &Stacks, total: &mut Row, regions: &mut [Row]) -> Self {
        let rest = self.fit_into(total);
        self.attach_parts(total, regions);
        self.add_tree(stacks, total, regions);
        self.functions.extend(rest.clone());
        self.places.extend(rest);
        for rows in [&mut self.functions, &mut self.loops, &mut self.places] {
            rows.sort_by(|a, b| a.longest_first(b).then(a.id.cmp(&b.id)));
            Row::make_ids_unique(rows);
        }
        self
    }

    /// The total's CPU time is from clocks, and so better than a sum of samples. Returns a row for
    /// what the functions leave of it.
    fn fit_into(&mut self, total: &Row) -> Option<Row> {
        let sampled: f64 = self.functions.iter().filter_map(|it| it.cpu_seconds).sum();
        let cpu = total.cpu_seconds.filter(|_| sampled > 0.0)?;
        if sampled < cpu {
            let (rest, unsampled) = (
                cpu - sampled,
                (cpu - total.system_seconds.unwrap_or(0.0) - sampled).abs(),
            );
            let seconds = rest * (total.seconds.value()? / cpu).min(1.0);
            return Some(Row {
                id: REST.into(),
                name: REST.into(),
                cpu_seconds: Some(rest),
                system_seconds: total.system_seconds.map(|it| it.min(rest)),
                seconds: Figure::new(seconds, Source::Sampled)
                    .with_error((unsampled / rest).min(0.99)),
                ..Row::default()
            });
        }
        let rows = self.functions.iter_mut().chain(&mut self.loops);
        for row in rows.chain(self.layouts.own_rows()) {
            row.cpu_seconds = row.cpu_seconds.map(|it| it * cpu / sampled);
            row.seconds = row.seconds.map(|it| it * cpu / sampled);
        }
        None
    }

    fn add_tree(&mut self, stacks: &Stacks, total: &Row, regions: &[Row]) {
        let tree = tree::build(&self.layouts, stacks, total, regions);
        for row in self.functions.iter_mut().chain(&mut self.loops) {
            row.caller = tree.callers.get(row.function_id()).cloned().map(Box::new);
        }
        (self.tree, self.places) = (tree.nodes, tree.places);
    }

    fn attach_parts(&mut self, total: &mut Row, regions: &mut [Row]) {
        let regions = regions.iter_mut().map(|row| (Some(row.name.clone()), row));
        for (key, row) in regions.chain([(None, total)]) {
            details::attach(row, self.parts.remove(&key).unwrap_or_default());
        }
    }
}
