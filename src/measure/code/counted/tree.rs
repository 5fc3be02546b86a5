//! Nests regions, the functions that ran in them, and those functions' loops.
//!
//! A region has its counted figures. What is in none of its inner regions is shared out among its
//! functions by their samples, so no node's children add up to more than it has.

use std::collections::{BTreeMap, HashMap};

use super::Tally;
use crate::measure::sampling::PERIOD;
use crate::profile::{Figure, Level, Node, Row, Source};

/// A node with less of the run's time and FLOPs stays a part of its parent.
const LEAST_SHARE: f64 = 0.001;

/// A function or a loop, as it ran under one sequence of regions.
pub struct Nest {
    pub kind: &'static str,
    /// Its flat row, which gives its name and its rates.
    pub row: Row,
    /// With those of `inner`.
    pub samples: Tally,
    pub inner: Vec<Nest>,
}

/// The whole run, or a region.
#[derive(Default)]
pub struct Branch {
    regions: BTreeMap<String, Branch>,
    functions: Vec<Nest>,
    /// With those of `regions`.
    samples: Tally,
}

/// What one sample stands for under some parent.
#[derive(Clone, Copy)]
struct Scale {
    seconds: f64,
    flops: Option<f64>,
    flops_error: f64,
}

impl Branch {
    pub fn add(&mut self, regions: &[String], function: Nest) {
        self.samples += function.samples;
        match regions.split_first() {
            Some((name, inner)) => self
                .regions
                .entry(name.clone())
                .or_default()
                .add(inner, function),
            None => self.functions.push(function),
        }
    }

    /// `unsampled_flops` is as in [`super::Counted`].
    pub fn into_tree(
        self,
        total: &Row,
        regions: &[Row],
        unsampled_flops: Option<f64>,
    ) -> Vec<Node> {
        let mut places = HashMap::new();
        self.count_places(&mut places);
        let mut tree = Tree {
            rows: regions.iter().map(|row| (row.name.as_str(), row)).collect(),
            places,
            all: self.samples,
            unsampled_flops,
            nodes: Vec::new(),
        };
        tree.add_contents(&self, total, None);
        tree.finish()
    }

    fn count_places<'a>(&'a self, places: &mut HashMap<&'a str, (u32, Tally)>) {
        for (name, branch) in &self.regions {
            let (count, samples) = places.entry(name).or_default();
            *count += 1;
            *samples += branch.samples;
            branch.count_places(places);
        }
    }
}

struct Tree<'a> {
    rows: HashMap<&'a str, &'a Row>,
    /// At how many nodes each region is, and the samples of them all.
    places: HashMap<&'a str, (u32, Tally)>,
    all: Tally,
    unsampled_flops: Option<f64>,
    nodes: Vec<Node>,
}

impl Tree<'_> {
    fn add_contents(&mut self, branch: &Branch, whole: &Row, parent: Option<usize>) {
        let regions = branch.regions.iter();
        let regions =
            regions.filter_map(|(name, it)| Some((self.region_row(name, it.samples)?, it)));
        let mut regions = Vec::from_iter(regions);
        let own: Tally = branch.functions.iter().map(|it| it.samples).sum();
        let left = |figure: fn(&Row) -> Option<f64>| {
            let inner: f64 = regions.iter().filter_map(|(row, _)| figure(row)).sum();
            Some((figure(whole)? - inner).max(0.0))
        };
        let flops = left(|row| row.flops.value().map(|it| it as f64));
        let scale = Scale {
            // Time in the kernel has no samples.
            seconds: left(|row| row.cpu_seconds).map_or(1.0, |it| (it / own.seconds).min(1.0)),
            flops: self
                .unsampled_flops
                .and(flops)
                .map(|it| it / own.flop_samples.max(1.0)),
            flops_error: whole.flops.error().unwrap_or(0.0) + self.unsampled_flops.unwrap_or(0.0),
        };
        regions.sort_by(|a, b| a.0.longest_first(&b.0));
        for (row, inner) in regions {
            if let Some(index) = self.push("region", row.clone(), inner.samples, parent) {
                self.add_contents(inner, &row, Some(index));
            }
        }
        self.add_nests(&branch.functions, scale, parent);
    }

    /// A region that is opened under several others is shared out by its samples.
    fn region_row(&self, name: &str, samples: Tally) -> Option<Row> {
        let (row, &(places, all)) = (*self.rows.get(name)?, self.places.get(name)?);
        if places == 1 {
            return Some(Row {
                detail: None,
                ..row.clone()
            });
        }
        let flops = self.unsampled_flops.and(row.flops.value());
        let scale = Scale {
            seconds: row.cpu_seconds.map_or(1.0, |it| it / all.seconds),
            flops: flops.map(|it| it as f64 / all.flop_samples.max(1.0)),
            flops_error: row.flops.error().unwrap_or(0.0),
        };
        Some(share_of(row, samples, scale))
    }

    fn add_nests(&mut self, nests: &[Nest], scale: Scale, parent: Option<usize>) {
        let mut nests = Vec::from_iter(nests);
        nests.sort_by(|a, b| b.samples.seconds.total_cmp(&a.samples.seconds));
        for nest in nests {
            let mut row = share_of(&nest.row, nest.samples, scale);
            // Only a loop without inner ones has L1 bytes, and they are in proportion to its FLOPs.
            if let Some((bytes, flops)) = nest.row.bytes_at(Level::L1).zip(nest.row.flops.value()) {
                let bytes = row
                    .flops
                    .map(|own| (own as f64 / flops as f64 * bytes as f64) as u64);
                row.bytes.insert(Level::L1, bytes);
            }
            if let Some(index) = self.push(nest.kind, row, nest.samples, parent) {
                self.add_nests(&nest.inner, scale, Some(index));
            }
        }
    }

    fn push(
        &mut self,
        kind: &str,
        row: Row,
        samples: Tally,
        parent: Option<usize>,
    ) -> Option<usize> {
        (samples.share_of(self.all) >= LEAST_SHARE).then(|| {
            self.nodes.push(Node {
                kind: kind.into(),
                parent,
                self_seconds: row.seconds.value(),
                self_flops: row.flops.value(),
                row,
            });
            self.nodes.len() - 1
        })
    }

    fn finish(mut self) -> Vec<Node> {
        for index in 0..self.nodes.len() {
            let Node { parent, row, .. } = &self.nodes[index];
            let (seconds, flops) = (
                row.seconds.value().unwrap_or(0.0),
                row.flops.value().unwrap_or(0),
            );
            if let Some(parent) = parent.map(|it| &mut self.nodes[it]) {
                // Less than a nanosecond is left only by rounding.
                let left = |own: f64| Some(own - seconds).filter(|&it| it > 1e-9).unwrap_or(0.0);
                parent.self_seconds = parent.self_seconds.map(left);
                parent.self_flops = parent.self_flops.map(|it| it.saturating_sub(flops));
            }
        }
        self.nodes
    }
}

/// A row named as `flat`, with what `samples` stand for.
fn share_of(flat: &Row, samples: Tally, scale: Scale) -> Row {
    let cpu_seconds = Some(samples.seconds * scale.seconds).filter(|&it| it > 0.0);
    let elapsed = flat.seconds.value().zip(flat.cpu_seconds);
    let elapsed = elapsed.map_or(1.0, |(seconds, cpu)| seconds / cpu);
    let flops = scale.flops.filter(|_| samples.flop_samples > 0.0);
    // Rounding up could give the children more than their parent has.
    let flops = flops.map(|each| (each * samples.flop_samples + 1e-6) as u64);
    Row {
        id: flat.id.clone(),
        name: flat.name.clone(),
        file: flat.file.clone(),
        line: flat.line,
        module: flat.module.clone(),
        threads: flat.threads,
        cpu_seconds,
        seconds: Figure::from(cpu_seconds.map(|it| it * elapsed))
            .with_source(Source::Sampled)
            .with_error(2.0 / (samples.seconds / PERIOD.as_secs_f64()).sqrt()),
        flops: Figure::from(flops)
            .with_source(Source::Sampled)
            .with_error(scale.flops_error + 2.0 / samples.flop_samples.sqrt()),
        ..Row::default()
    }
}
