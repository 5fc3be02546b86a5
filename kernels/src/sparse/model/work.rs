//! The causes of a pass's time, counted from the matrix's structure alone.

use std::array::from_fn;
use std::ops::Range;

use rprof_probes::Cache;
use serde::{Deserialize, Serialize};

use super::branches::mispredictions;
use crate::simd::{Isa, LINE};
use crate::sparse::format::{PANEL, Pass, Shape};
use crate::sparse::reuse::{Reuse, overflow};
use crate::sparse::{Layout, Matrix};

/// Of one pass over a strip of a thread's rows. Within a strip the causes overlap, but a strip
/// that waits for x cannot hide one that waits for the stream.
#[derive(Clone, Debug)]
pub struct Work {
    /// Which of [`CALIBRATED`] has the same loops.
    pub kernel: usize,
    /// 1 for the first strip.
    pub calls: f64,
    pub groups: f64,
    pub trips: f64,
    /// CSR's rows that use vectors, and its entries that are left over.
    pub long_rows: f64,
    pub singles: f64,
    /// COO's entries that wait for another lane's addition to the same row.
    pub collisions: f64,
    pub mispredictions: f64,
    /// Of the whole product, which the branch predictor would have to learn.
    pub all_mispredictions: f64,
    /// The bytes that stream in from L2, each third of L3, and memory.
    pub streamed: [f64; 5],
    /// The scattered reads of x that miss at each of five distances, from L1 to L3.
    pub scattered: [f64; 5],
    /// The bytes that the thread cycles through, in all its passes.
    pub footprint: f64,
}

/// One layout for each kernel.
pub const CALIBRATED: [Layout; 8] = [
    Layout::Csr,
    Layout::Coo,
    Layout::Sell,
    Layout::SortedSell,
    Layout::Dia,
    Layout::Bcsr2,
    Layout::Bcsr3,
    Layout::Bcsr4,
];

pub const FIRST_TILED: usize = 4;

fn kernel(pass: Pass) -> usize {
    match pass {
        Pass::Rows => 0,
        Pass::Triplets { .. } => 1,
        Pass::Slices { .. } => 2,
        Pass::SortedSlices => 3,
        Pass::Diagonals => 4,
        Pass::Blocks(side) => 3 + side,
    }
}

/// One thread's share of a block.
pub struct Part {
    pub rows: Range<usize>,
    pub narrow: bool,
    /// Cut between panels.
    pub strips: Vec<(Range<usize>, Reuse)>,
}

/// A part in one layout.
pub struct Stored<'a> {
    pub part: &'a Part,
    pub shapes: Vec<Shape>,
}

/// What a part runs among.
#[derive(Clone, Copy)]
pub struct Setting<'a> {
    pub matrix: &'a Matrix,
    pub capacities: Capacities,
    /// As [`Work::footprint`].
    pub footprint: f64,
}

impl<'a> Stored<'a> {
    pub fn new(matrix: &Matrix, part: &'a Part, layout: Layout) -> Self {
        let shape = |pass: Pass| pass.shape(matrix, part.rows.clone());
        let shapes = layout.passes().into_iter().map(shape).collect();
        Self { part, shapes }
    }

    pub fn bytes(&self) -> usize {
        (self.shapes.iter().map(|it| it.bytes(self.part.narrow))).sum()
    }

    /// `all_mispredictions` is left for the caller, who knows the rest of the product.
    pub fn work(&self, setting: Setting) -> Vec<Work> {
        let mispredictions = Vec::from_iter(self.shapes.iter().map(mispredictions_by_group));
        let mut all = Vec::new();
        for (number, (rows, reuse)) in self.part.strips.iter().enumerate() {
            let shapes = Vec::from_iter(self.shapes.iter().map(|shape| shape.of_rows(rows)));
            let bytes = |shape: &Shape| shape.bytes(self.part.narrow) as f64;
            let stored = shapes.iter().map(bytes).sum();
            for ((shape, whole), mispredictions) in
                shapes.iter().zip(&self.shapes).zip(&mispredictions)
            {
                let mispredictions = mispredictions[whole.groups_of(rows)].iter();
                all.push(Work {
                    calls: f64::from(number == 0),
                    mispredictions: mispredictions.map(|&it| f64::from(it)).sum(),
                    ..count(setting, shape, reuse, bytes(shape), stored)
                });
            }
        }
        all
    }
}

/// `own` is the bytes of this pass over the strip, and `stored` of all of them.
fn count(setting: Setting, shape: &Shape, reuse: &Reuse, own: f64, stored: f64) -> Work {
    let (rows, footprint) = (shape.rows.len() as f64, setting.footprint);
    let y_bytes = match shape.pass {
        Pass::Triplets { after: Some(_) } => (8.0 * rows).min(4.0 * own),
        _ => 8.0 * rows,
    };
    let share = own / stored.max(1.0);
    let x = |capacity| reuse.misses(capacity, stored + 8.0 * rows);
    let [l1, l2, l3] = setting.capacities.0;
    // Other programs have a part of the last cache.
    let streamed = [l1, l2, l2.max(l3 / 3.0), l2.max(l3 / 1.5), l3].map(|capacity| {
        overflow(footprint, capacity) * (own + y_bytes) + share * 64.0 * x(capacity).streamed
    });
    // Scattered lines are lost well before a cache is full, and so are their translations.
    let distances = [l1, l2 / 2.0, l2, l3 / 3.0, l3];
    let mut work = Work {
        kernel: kernel(shape.pass),
        calls: 0.0,
        groups: shape.trips.len() as f64,
        trips: shape.total_trips as f64,
        long_rows: 0.0,
        singles: 0.0,
        collisions: 0.0,
        mispredictions: 0.0,
        all_mispredictions: 0.0,
        streamed: served(streamed),
        scattered: distances.map(|capacity| share * x(capacity).scattered),
        footprint,
    };
    match shape.pass {
        Pass::Rows if has_two_loops(shape) => {
            work.trips = vectors(shape).map(f64::from).sum();
            work.long_rows = vectors(shape).filter(|&trips| trips > 0).count() as f64;
            work.singles = singles(shape).map(f64::from).sum();
        }
        Pass::Triplets { after } => {
            work.groups = after.map_or(rows, |_| 0.0);
            work.collisions = collisions(setting.matrix, shape, after.unwrap_or(0));
        }
        _ => {}
    }
    work
}

/// From the misses of each level to what the level below it serves.
fn served(misses: [f64; 5]) -> [f64; 5] {
    from_fn(|level| (misses[level] - misses.get(level + 1).unwrap_or(&0.0)).max(0.0))
}

/// CSR takes each row in vectors, and then singly.
fn has_two_loops(shape: &Shape) -> bool {
    shape.pass == Pass::Rows && Isa::best() != Isa::Scalar
}

fn vectors(shape: &Shape) -> impl Iterator<Item = u32> {
    shape.trips.iter().map(|length| length / LINE as u32)
}

fn singles(shape: &Shape) -> impl Iterator<Item = u32> {
    shape.trips.iter().map(|length| length % LINE as u32)
}

fn mispredictions_by_group(shape: &Shape) -> Vec<u8> {
    if !has_two_loops(shape) {
        return mispredictions(shape.trips.iter().copied())
            .map(u8::from)
            .collect();
    }
    let both = mispredictions(vectors(shape)).zip(mispredictions(singles(shape)));
    both.map(|(a, b)| u8::from(a) + u8::from(b)).collect()
}

/// A row that is longer than its panel has trips lies in several lanes at once.
fn collisions(matrix: &Matrix, shape: &Shape, skipped: usize) -> f64 {
    let beyond = |(at, row)| {
        let trips = shape.trips[at / PANEL] as usize;
        matrix.length(row).saturating_sub(skipped + trips)
    };
    shape.rows.clone().enumerate().map(beyond).sum::<usize>() as f64
}

/// The bytes of each level of cache that one thread of the team can count on.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Capacities(pub [f64; 3]);

impl Capacities {
    /// The last level is as large as the probes found it, since others may have a part of it.
    pub fn new(caches: &[Cache], threads: usize) -> Self {
        const USUAL: [f64; 3] = [32e3, 512e3, 16e6];
        let share = |cache: &Cache, bytes: u64| {
            let instances = threads.min(cache.instances.max(1) as usize);
            (bytes as f64 * instances as f64 / threads as f64).max(4096.0)
        };
        let level = |level: u8| {
            let cache = caches.iter().find(|cache| cache.level == level);
            cache.map_or(USUAL[usize::from(level) - 1], |it| share(it, it.bytes))
        };
        let last = caches.iter().max_by_key(|cache| cache.level);
        let last = last.map_or(USUAL[2], |cache| {
            let measured = cache.measured_bytes.unwrap_or(cache.bytes);
            share(cache, measured.min(cache.bytes))
        });
        Self([level(1), level(2), last.max(level(2))])
    }
}
