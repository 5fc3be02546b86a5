//! The sizes of the pieces that rows are cut into.

use crate::simd::LINE;

/// Four of the widest vectors, whose additions overlap.
pub const STRIP: usize = 4 * LINE;

/// Every group's height divides it.
pub const GRANULE: usize = 96;
pub const PANEL: usize = 8 * GRANULE;

/// Zeros before and after x, for the tiles that overhang the matrix.
pub(super) const MARGIN: usize = STRIP;
