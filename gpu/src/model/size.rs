//! What a format stores, computes and moves, declared from the structure.

use std::ops::Add;

use rprof_kernels::sparse::model::is_too_padded;

use super::Statistics;
use crate::Format;

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Size {
    /// Padding included.
    pub values: f64,
    pub stored_bytes: f64,
    /// The values that a product multiplies by.
    pub multiplied: f64,
    /// The part of the matrix that it reads.
    pub read_bytes: f64,
}

impl Size {
    /// `None` for DIA with too many diagonals. Up to a warp's rows of alignment are left out.
    pub fn of(format: Format, it: &Statistics) -> Option<Self> {
        let Statistics { rows, entries, .. } = *it;
        let all_read = |values, bytes| Self {
            values,
            stored_bytes: bytes,
            multiplied: values,
            read_bytes: bytes,
        };
        let ell = |width: f64, entries: f64| Self {
            values: rows * width,
            stored_bytes: 12.0 * rows * width + 4.0 * rows,
            multiplied: entries,
            read_bytes: 12.0 * entries + 4.0 * rows,
        };
        let coo = |entries: f64| all_read(entries, 16.0 * entries);
        Some(match format {
            Format::CsrScalar | Format::CsrVector | Format::CsrBalanced => {
                all_read(entries, 12.0 * entries + 4.0 * rows)
            }
            Format::Coo => coo(entries),
            Format::Ell => ell(it.longest_row, entries),
            Format::Dia => all_read(rows * it.diagonals?, 8.0 * rows * it.diagonals?),
            Format::Hyb => ell(it.hyb_width, entries - it.hyb_rest) + coo(it.hyb_rest),
            Format::Sell => all_read(it.slice_slots, 12.0 * it.slice_slots + rows / 8.0),
        })
    }

    pub fn is_too_padded(&self, it: &Statistics) -> bool {
        is_too_padded(self.values as u64, it.entries as u64)
    }
}

impl Add for Size {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self {
            values: self.values + other.values,
            stored_bytes: self.stored_bytes + other.stored_bytes,
            multiplied: self.multiplied + other.multiplied,
            read_bytes: self.read_bytes + other.read_bytes,
        }
    }
}
