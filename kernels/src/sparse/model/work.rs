//! The causes of a pass's time, counted from the matrix's structure alone.

use std::array::from_fn;
use std::ops::Range;

use rprof_probes::Cache;
use serde::{Deserialize, Serialize};

use super::branches::surprises;
use super::reuse::{Reuse, overflow};
use crate::simd::{Isa, LINE};
use crate::sparse::format::{Pass, Shape, fits_16_bits, partition};
use crate::sparse::{Layout, Matrix};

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

/// Of one pass on one thread.
#[derive(Clone, Debug)]
pub struct Work {
    /// Which of [`CALIBRATED`] has the same loops.
    pub kernel: usize,
    pub groups: f64,
    pub trips: f64,
    /// CSR's rows that use vectors, and its entries that are left over.
    pub long_rows: f64,
    pub singles: f64,
    pub surprises: f64,
    /// The bytes that stream in from L2, the first third of L3, the rest of it, and memory.
    pub streamed: [f64; 4],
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

/// What all layouts of a matrix have in common.
pub struct Structure<'a> {
    matrix: &'a Matrix,
    capacities: Capacities,
    parts: Vec<Part>,
}

struct Part {
    rows: Range<usize>,
    narrow: bool,
    reuse: Reuse,
}

/// A matrix in one layout.
pub struct Survey {
    /// For each thread, its passes.
    pub work: Vec<Vec<Work>>,
    /// Padding included.
    pub values: u64,
    pub bytes: u64,
}

impl<'a> Structure<'a> {
    pub fn new(matrix: &'a Matrix, threads: usize, capacities: Capacities) -> Self {
        let part = |rows: Range<usize>| Part {
            narrow: fits_16_bits(matrix, &rows),
            reuse: Reuse::new(matrix, rows.clone()),
            rows,
        };
        Self {
            matrix,
            capacities,
            parts: partition(matrix, threads).into_iter().map(part).collect(),
        }
    }

    pub fn is_narrow(&self) -> bool {
        self.parts.iter().all(|part| part.narrow)
    }

    pub fn survey(&self, layout: Layout) -> Survey {
        let (mut work, mut values, mut bytes) = (Vec::new(), 0, 0);
        for part in &self.parts {
            let shape = |pass: Pass| pass.shape(self.matrix, part.rows.clone());
            let shapes: Vec<_> = layout.passes().into_iter().map(shape).collect();
            let stored: usize = shapes.iter().map(|shape| shape.bytes(part.narrow)).sum();
            let count = |shape| self.count(part, shape, stored as f64);
            work.push(shapes.iter().map(count).collect());
            values += shapes.iter().map(Shape::values).sum::<usize>() as u64;
            bytes += stored as u64;
        }
        Survey {
            work,
            values,
            bytes,
        }
    }

    /// `stored` is the bytes of all the part's passes.
    fn count(&self, part: &Part, shape: &Shape, stored: f64) -> Work {
        let rows = part.rows.len() as f64;
        let own = shape.bytes(part.narrow) as f64;
        let y_bytes = match shape.pass {
            Pass::Triplets { after: Some(_) } => (8.0 * rows).min(4.0 * own),
            _ => 8.0 * rows,
        };
        let share = own / stored.max(1.0);
        let others = stored + 8.0 * rows;
        let footprint = others + 64.0 * part.reuse.lines as f64;
        let x = |capacity| part.reuse.misses(capacity, others);
        let [l1, l2, l3] = self.capacities.0;
        // Other programs have a part of the last cache.
        let streamed = [l1, l2, l2.max(l3 / 3.0), l3].map(|capacity| {
            overflow(footprint, capacity) * (own + y_bytes) + share * 64.0 * x(capacity).streamed
        });
        // Scattered lines are lost well before a cache is full, and so are their translations.
        let distances = [l1, l2 / 2.0, l2, l3 / 3.0, l3];
        let mut work = Work {
            kernel: kernel(shape.pass),
            groups: shape.trips.len() as f64,
            trips: shape.total_trips as f64,
            long_rows: 0.0,
            singles: 0.0,
            surprises: surprises(shape.trips.iter().copied()),
            streamed: served(streamed),
            scattered: distances.map(|capacity| share * x(capacity).scattered),
            footprint,
        };
        match shape.pass {
            Pass::Rows if Isa::best() != Isa::Scalar => split_rows(&mut work, &shape.trips),
            Pass::Triplets { after } => work.groups = after.map_or(rows, |_| 0.0),
            _ => {}
        }
        work
    }
}

/// From the misses of each level to what the level below it serves.
fn served(misses: [f64; 4]) -> [f64; 4] {
    from_fn(|level| (misses[level] - misses.get(level + 1).unwrap_or(&0.0)).max(0.0))
}

/// CSR has two loops for each row.
fn split_rows(work: &mut Work, lengths: &[u32]) {
    let vectors = || lengths.iter().map(|length| length / LINE as u32);
    let singles = || lengths.iter().map(|length| length % LINE as u32);
    work.trips = vectors().map(f64::from).sum();
    work.long_rows = vectors().filter(|&trips| trips > 0).count() as f64;
    work.singles = singles().map(f64::from).sum();
    work.surprises = surprises(vectors()) + surprises(singles());
}
