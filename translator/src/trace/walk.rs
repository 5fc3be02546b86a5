//! The paths that an affine loop's accesses take through memory.

use super::gait::Gait;
use super::sample::{self, L1_WAYS, LINE_BYTES, PERIOD};
use super::site::{AccessKind, Stream};
use super::{Skew, Strided};
use crate::catalog::BlockId;

/// What a touch says of the instruction that made it.
#[derive(Clone, Copy)]
pub struct Origin {
    pub block: BlockId,
    pub kind: AccessKind,
    pub gait: Gait,
}

/// A stream, with its formulas worked out.
#[derive(Clone, Copy)]
pub struct Walk {
    pub address: u64,
    pub stride: i64,
    pub bytes: u64,
    pub origin: Origin,
    /// It skips no line, so a run of iterations is one range.
    pub dense: bool,
}

/// Moves a loop's strided accesses into the sampled sets, if they keep missing them. A column of a
/// matrix may lie in one set alone, and it behaves the same in any.
#[derive(Default)]
pub struct Aim {
    /// Lines touched while none had been sampled.
    unseen: u64,
    /// It never changes once set, or different columns would meet on the same lines.
    shift: Option<u64>,
}

impl Aim {
    pub fn adjust(&mut self, walk: &mut Walk, iterations: u64) -> Skew {
        const PATIENCE: u64 = 1 << 12;
        if self.shift.is_none() {
            let skew = walk.skew(iterations);
            self.unseen += skew.lines;
            if skew.sampled > 0 {
                self.shift = Some(0);
            } else if self.unseen > PATIENCE {
                self.shift = Some(sample::distance_to_sampled_line(walk.address));
            }
        }
        walk.address = walk.address.wrapping_add(self.shift.unwrap_or(0));
        walk.skew(iterations)
    }
}

impl Walk {
    pub fn new(block: BlockId, stream: &Stream, registers: &[u64]) -> Self {
        let (stride, bytes) = (
            stream.stride.value(registers) as i64,
            u64::from(stream.bytes),
        );
        let dense = match stream.kind {
            // Every byte of these is traffic, so gaps and overlaps matter.
            AccessKind::StreamingStore => stride.unsigned_abs() == bytes,
            _ => stride.unsigned_abs() < bytes + LINE_BYTES,
        };
        Self {
            address: stream.start.value(registers),
            stride,
            bytes,
            origin: Origin {
                block,
                kind: stream.kind,
                gait: Gait::of_stride(stride.unsigned_abs(), bytes),
            },
            dense,
        }
    }

    /// The lowest address of some iterations, and the bytes from there to their end.
    #[inline]
    pub fn span(&self, iterations: u64) -> (u64, u64) {
        let reach = self.stride.wrapping_mul(iterations as i64 - 1);
        let lowest = self.address.wrapping_add_signed(reach.min(0));
        (lowest, reach.unsigned_abs() + self.bytes)
    }

    fn skew(&self, iterations: u64) -> Skew {
        // With a stride of whole pairs of lines, the pattern repeats after 16 iterations.
        const CYCLE: u64 = PERIOD / 128;
        let sampled_in = |iteration: u64| {
            let address = self
                .address
                .wrapping_add_signed(self.stride.wrapping_mul(iteration as i64));
            let repeats = iterations / CYCLE + u64::from(iteration < iterations % CYCLE);
            sample::lines(address, self.bytes).count() as u64 * repeats
        };
        let lines = (self.address % LINE_BYTES + self.bytes).div_ceil(LINE_BYTES) * iterations;
        Skew {
            block: self.origin.block,
            of: Strided::Columns,
            lines,
            sampled: (0..CYCLE).map(sampled_in).sum(),
        }
    }
}

/// How many iterations to advance all walks by at once, so that each meets about one sampled line.
pub fn step(walks: &[Walk], iterations: u64) -> u64 {
    match walks.iter().map(|walk| walk.stride.unsigned_abs()).max() {
        None | Some(0) => iterations,
        // Here lines are evicted between one iteration and the next.
        _ if thrashes_a_set(walks) => 1,
        Some(stride) => (PERIOD / stride).max(1),
    }
}

fn thrashes_a_set(walks: &[Walk]) -> bool {
    let set = |walk: &Walk| walk.address / LINE_BYTES % 64;
    walks.len() > L1_WAYS
        && walks
            .iter()
            .any(|one| walks.iter().filter(|other| set(other) == set(one)).count() > L1_WAYS)
}
