//! The causes of a kernel's time, counted from a matrix's statistics.

use super::{Gather, Hardware, Statistics};
use crate::cuda::WARP;
use crate::{Format, Kernel};

/// The names of the amounts in a [`Work`], which are also the keys of saved prices.
pub const CAUSES: [&str; 16] = [
    "launch",
    // What keeps the whole device busy.
    "cached_byte",
    "memory_byte",
    "vector_byte",
    "scattered_read",
    "missed_read",
    "far_read",
    "slot",
    "strided_read",
    "row",
    "shared_entry",
    "warp_sum",
    "unread_padding",
    // What one row does in sequence.
    "cached_step",
    "memory_step",
    "collision",
];
pub const FIRST_SERIAL: usize = 13;

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Work(pub [f64; CAUSES.len()]);

/// What differs between formats.
#[derive(Default)]
struct Loops {
    bytes: f64,
    /// Turns of a thread on its own row, idle ones included.
    slots: f64,
    /// Entries that neighbouring threads read far apart.
    strided: f64,
    /// Entries that are shared out by count, and added to y by segmented sums.
    shared: f64,
    /// Sums across a warp's lanes.
    sums: f64,
    unread_padding: f64,
    /// The turns of the slowest thread.
    steps: f64,
    /// Entries that are added atomically to one element of y.
    collisions: f64,
}

impl Loops {
    fn of(kernel: Kernel, it: &Statistics) -> Self {
        let Statistics {
            rows,
            entries,
            longest_row: longest,
            ..
        } = *it;
        let (group, warp) = (f64::from(kernel.group), WARP as f64);
        let (mean, csr_bytes) = (entries / rows.max(1.0), 12.0 * entries + 4.0 * rows);
        let by_rows = |bytes, slots, longest: f64| Self {
            bytes,
            slots,
            steps: (longest / group).ceil(),
            ..Self::default()
        };
        let by_entries = |bytes, shared: f64, collisions| Self {
            bytes,
            shared,
            sums: rows.min(shared / warp),
            collisions,
            ..Self::default()
        };
        let strided = entries / group * mean / (mean + warp);
        match kernel.format {
            Format::CsrScalar => Self {
                strided,
                ..by_rows(csr_bytes, it.slice_slots, longest)
            },
            Format::CsrVector => {
                // On average a row's last turn is half idle.
                let slots = (mean + group / 2.0).min(group * (longest / group).ceil());
                Self {
                    strided,
                    sums: rows * group / warp * (1.0 + group.log2()),
                    ..by_rows(csr_bytes, rows * slots.max(group), longest)
                }
            }
            Format::CsrBalanced => by_entries(csr_bytes, entries, longest),
            Format::Coo => by_entries(16.0 * entries, entries, longest),
            Format::Ell => {
                // A warp stops at the end of its own longest row.
                let slots = it.slice_slots.min(rows * longest);
                Self {
                    unread_padding: rows * longest - slots,
                    ..by_rows(12.0 * slots, slots, longest)
                }
            }
            Format::Dia => {
                let diagonals = it.diagonals.unwrap_or(0.0);
                by_rows(8.0 * rows * diagonals, rows * diagonals, diagonals)
            }
            Format::Hyb => {
                let slots = rows * it.hyb_width;
                let bytes = 12.0 * slots + 16.0 * it.hyb_rest;
                Self {
                    slots,
                    steps: it.hyb_width,
                    ..by_entries(bytes, it.hyb_rest, (longest - it.hyb_width).max(0.0))
                }
            }
            Format::Sell => by_rows(12.0 * it.slice_slots, it.slice_slots, longest),
        }
    }
}

impl Work {
    /// `other_bytes` are those of the product's other blocks, which compete for the cache.
    pub fn new(kernel: Kernel, it: &Statistics, hardware: Hardware, other_bytes: f64) -> Self {
        let (loops, cache) = (Loops::of(kernel, it), hardware.cache_bytes);
        let vectors = 8.0 * (it.rows + it.cols);
        let uncached = overflow(loops.bytes + vectors + other_bytes, 0.7 * cache);
        // x shares the cache with the matrix.
        let far = overflow(8.0 * it.cols, 0.5 * cache);
        let unknown_reads = it.gather.map_or(it.entries, |_| 0.0);
        let gather = match kernel.format {
            Format::Dia => Gather::default(),
            _ => it.gather.unwrap_or_else(|| guess_gather(it, far)),
        };
        Self([
            1.0,
            loops.bytes * (1.0 - uncached),
            loops.bytes * uncached,
            vectors * uncached,
            gather.scattered,
            gather.missed,
            unknown_reads * far,
            loops.slots,
            loops.strided,
            it.rows,
            loops.shared,
            loops.sums,
            loops.unread_padding,
            loops.steps * (1.0 - uncached),
            loops.steps * uncached,
            loops.collisions,
        ])
    }
}

/// The share of a cycle through `bytes` that misses. A GPU's cache has no sharp edge, since its
/// addresses are hashed and thousands of warps run out of step.
fn overflow(bytes: f64, capacity: f64) -> f64 {
    bytes.powi(2) / (bytes.powi(2) + capacity.powi(2))
}

/// Matrices with uneven rows, such as graphs, tend to have scattered columns too.
fn guess_gather(it: &Statistics, far: f64) -> Gather {
    let mean = (it.entries / it.rows).max(f64::MIN_POSITIVE);
    let scattered = it.entries * it.variance / (it.variance + 0.3 * mean.powi(2));
    Gather {
        scattered,
        missed: scattered * far,
    }
}
