//! The stencil's weights, and how a grid lies in memory.

use crate::simd::LINE;

/// The weights add up to 1, so values stay between those on the boundary for ever.
pub(super) const CENTRE: f64 = 0.4;
pub(super) const NEIGHBOUR: f64 = 0.1;

/// `n` cubed points inside a boundary one point thick. Distances are in doubles.
#[derive(Clone, Copy)]
pub(super) struct Shape {
    pub(super) n: usize,
    pub(super) row: usize,
    pub(super) plane: usize,
    /// Where the first interior point is.
    origin: usize,
}

impl Shape {
    pub(super) fn new(n: usize, pad: bool) -> Self {
        let (row, plane, first) = if pad {
            let row = (n + 2).next_multiple_of(LINE);
            // An odd number of lines, so that the planes of a column fall in different sets.
            (row, (row * (n + 2)) | LINE, LINE)
        } else {
            (n + 2, (n + 2) * (n + 2), 1)
        };
        Self {
            n,
            row,
            plane,
            origin: plane + row + first,
        }
    }

    pub(super) fn len(&self) -> usize {
        self.plane * (self.n + 2) + LINE
    }

    /// The first interior point of a row.
    pub(super) fn start(&self, y: usize, z: usize) -> usize {
        self.origin + y * self.row + z * self.plane
    }
}
