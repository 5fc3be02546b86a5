//! Matrices of known structure, of any size. The same description gives the same matrix.

use fastrand::Rng;

use super::{Matrix, TooLarge, check_size};
use crate::host;

/// `KIND[:SIZE[,DETAIL]]`, as `docs/spmv.md` lists them.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Generator {
    kind: Kind,
    size: u64,
    detail: u64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Kind {
    Stencil,
    Banded,
    Block,
    PowerLaw,
    Random,
    Dense,
    Mixed,
}

/// With the default detail, and the form of a description.
const KINDS: [(Kind, &str, u64, &str); 7] = [
    (Kind::Stencil, "stencil", 7, "SIDE[,5|7|27]"),
    (Kind::Banded, "banded", 15, "ROWS[,DIAGONALS]"),
    (Kind::Block, "block", 4, "ROWS[,SIDE], with SIDE up to 64"),
    (Kind::PowerLaw, "power-law", 12, "ROWS[,MEAN_LENGTH]"),
    (Kind::Random, "random", 12, "ROWS[,LENGTH]"),
    (Kind::Dense, "dense", 1, "ROWS"),
    (Kind::Mixed, "mixed", 15, "ROWS[,LENGTH]"),
];
pub(super) const BLOCKS_IN_A_ROW: usize = 8;

#[derive(Debug, thiserror::Error)]
#[error("expected {0}:{1}, in whole numbers from 1")]
pub struct GeneratorError(&'static str, &'static str);

impl Generator {
    pub fn names() -> impl Iterator<Item = &'static str> {
        KINDS.iter().map(|kind| kind.1)
    }

    /// `None` if `text` does not start with a generator's name.
    pub fn parse(text: &str) -> Option<Result<Self, GeneratorError>> {
        let mut words = text.split([':', ',']);
        let name = words.next()?;
        let &(kind, name, usual, form) = KINDS.iter().find(|kind| kind.1 == name)?;
        let numbers: Option<Vec<u64>> = words.map(|word| word.trim().parse().ok()).collect();
        let sized = |size, detail| Self { kind, size, detail };
        let generator = match numbers.as_deref() {
            Some([]) => Some(sized(1, usual).beyond_cache()),
            Some(&[size]) => Some(sized(size, usual)),
            Some(&[size, detail]) if kind != Kind::Dense => Some(sized(size, detail)),
            _ => None,
        };
        Some((generator.filter(Self::is_valid)).ok_or(GeneratorError(name, form)))
    }

    fn is_valid(&self) -> bool {
        self.size > 0
            && match self.kind {
                Kind::Stencil => [5, 7, 27].contains(&self.detail),
                Kind::Block => (1..=64).contains(&self.detail),
                _ => self.detail > 0,
            }
    }

    fn beyond_cache(mut self) -> Self {
        while self.extent().1 < host().beyond_cache() as u64 / 12 {
            self.size += self.size.div_ceil(50);
        }
        self
    }

    /// The rows, and about the entries.
    fn extent(&self) -> (u64, u64) {
        let (rows, length) = match (self.kind, self.detail) {
            (Kind::Stencil, 5) => (self.size.saturating_pow(2), 5),
            (Kind::Stencil, points) => (self.size.saturating_pow(3), points),
            (Kind::Block, side) => (self.size, side * BLOCKS_IN_A_ROW as u64),
            (Kind::Dense, _) => (self.size, self.size),
            (_, length) => (self.size, length),
        };
        (rows, rows.saturating_mul(length.min(rows)))
    }

    pub fn generate(&self, free_bytes: u64) -> Result<Matrix, TooLarge> {
        let (rows, entries) = self.extent();
        // A power law's lengths only average what was asked.
        let spare = match self.kind {
            Kind::PowerLaw | Kind::Mixed => entries / 4,
            _ => 0,
        };
        check_size(rows, rows, entries.saturating_add(spare), free_bytes)?;
        let (rows, detail) = (rows as usize, self.detail as usize);
        let band = |row: usize| {
            let end = row.saturating_add(detail.div_ceil(2));
            row.saturating_sub(detail / 2) as u32..end.min(rows) as u32
        };
        let power_law = |rng: &mut Rng, columns: &mut Vec<u32>| {
            let room = ((entries + spare) as usize).saturating_sub(columns.len());
            columns.extend(power_law_row(rng, rows, detail.min(rows)).take(room));
        };
        Ok(match self.kind {
            Kind::Stencil => stencil(self.size as usize, rows, detail),
            Kind::Banded => by_rows(rows, rows, |row, _, columns| columns.extend(band(row))),
            Kind::Block => block(rows, detail),
            Kind::PowerLaw => by_rows(rows, rows, |_, rng, columns| power_law(rng, columns)),
            Kind::Mixed => by_rows(rows, rows, |row, rng, columns| match row < rows / 2 {
                true => columns.extend(band(row)),
                false => power_law(rng, columns),
            }),
            Kind::Random => by_rows(rows, rows, |_, rng, columns| {
                columns.extend(spread(rng, detail, 0..rows));
            }),
            Kind::Dense => by_rows(rows, rows, |_, _, columns| columns.extend(0..rows as u32)),
        })
    }
}

/// `add` appends a row's columns, in any order.
pub fn by_rows(
    rows: usize,
    cols: usize,
    mut add: impl FnMut(usize, &mut Rng, &mut Vec<u32>),
) -> Matrix {
    let mut rng = Rng::with_seed(rows as u64);
    let (mut starts, mut columns) = (vec![0], Vec::new());
    for row in 0..rows {
        add(row, &mut rng, &mut columns);
        starts.push(columns.len() as u32);
    }
    let values = (0..columns.len()).map(|at| crate::sample(1, at)).collect();
    Matrix::from_unsorted(cols, starts, columns, values)
}

/// Up to `count` distinct columns in order, one from each equal part of `window`.
pub fn spread(
    rng: &mut Rng,
    count: usize,
    window: std::ops::Range<usize>,
) -> impl Iterator<Item = u32> {
    let count = count.min(window.len());
    let part = window.len() / count.max(1);
    (0..count).map(move |at| (window.start + at * part + rng.usize(..part)) as u32)
}

fn stencil(side: usize, rows: usize, points: usize) -> Matrix {
    let depth = rows / (side * side);
    let near = |at: usize, end: usize| at.saturating_sub(1)..end.min(at + 2);
    by_rows(rows, rows, |row, _, columns| {
        let (x, y, z) = (row % side, row / side % side, row / (side * side));
        for k in near(z, depth) {
            for j in near(y, side) {
                let is_used =
                    |i: &usize| points == 27 || i.abs_diff(x) + j.abs_diff(y) + k.abs_diff(z) <= 1;
                let used = near(x, side).filter(is_used);
                columns.extend(used.map(|i| ((k * side + j) * side + i) as u32));
            }
        }
    })
}

/// Dense blocks near the diagonal, as a mesh with `side` unknowns at each node gives.
pub(super) fn block(rows: usize, side: usize) -> Matrix {
    const REACH: usize = 200;
    let mut blocks = Vec::new();
    by_rows(rows, rows, |row, rng, columns| {
        if row % side == 0 {
            let node = row / side;
            let window = node.saturating_sub(REACH)..rows.div_ceil(side).min(node + REACH);
            blocks.clear();
            blocks.extend(spread(rng, BLOCKS_IN_A_ROW, window));
        }
        for &block in &blocks {
            let first = block as usize * side;
            columns.extend(first as u32..rows.min(first + side) as u32);
        }
    })
}

/// From a Pareto distribution.
fn power_law_length(rng: &mut Rng, mean: usize) -> usize {
    const SHAPE: f64 = 1.5;
    let shortest = mean as f64 * (SHAPE - 1.0) / SHAPE;
    (shortest / (1.0 - rng.f64()).powf(1.0 / SHAPE)).round() as usize
}

/// A row of such a length, with columns of which the first are the most popular.
pub fn power_law_row(rng: &mut Rng, cols: usize, mean: usize) -> impl Iterator<Item = u32> {
    let length = power_law_length(rng, mean).min(cols);
    (0..length).map(move |_| ((cols as f64 * rng.f64().powi(3)) as usize).min(cols - 1) as u32)
}
