//! The paths that an affine loop's accesses take through memory.

use super::Touch;
use super::locality::Locality;
use super::output::Output;
use super::sample::LINE_BYTES;
use super::site::{AccessKind, Stream};
use crate::ids::BlockId;

/// A stream, with its formulas worked out.
#[derive(Clone, Copy)]
pub struct Walk {
    address: u64,
    pub stride: i64,
    bytes: u64,
    pub origin: Touch,
    /// It skips no line, so a run of iterations is one range.
    dense: bool,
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
            origin: Touch::by(
                block,
                stream.kind,
                Locality::of_stride(stride.unsigned_abs(), bytes, stream.used.into()),
            ),
            dense,
        }
    }

    #[inline(always)]
    fn advance(&self, first: u64, iterations: u64, output: &mut Output) {
        let address = |iteration: u64| {
            (self.address).wrapping_add_signed(self.stride.wrapping_mul(iteration as i64))
        };
        if self.dense {
            let reach = self.stride.wrapping_mul(iterations as i64 - 1);
            let lowest = address(first).wrapping_add_signed(reach.min(0));
            return output.touch(self.origin, lowest, reach.unsigned_abs() + self.bytes);
        }
        let (wanted, addresses) = (output.wanted(), (first..first + iterations).map(address));
        for address in addresses.filter(|&it| wanted.may_meet(it, self.bytes)) {
            output.touch(self.origin, address, self.bytes);
        }
    }
}

/// Touches all that a loop accesses. The walks take turns, in which none
/// advances by more than `turn_lines` lines or one iteration.
#[inline]
pub fn interleave(walks: &[Walk], iterations: u64, turn_lines: u64, output: &mut Output) {
    // However far it skips, it touches no more than this in an iteration.
    let advance = |walk: &Walk| {
        walk.stride
            .unsigned_abs()
            .min(walk.bytes.next_multiple_of(LINE_BYTES))
    };
    let turn = (turn_lines * LINE_BYTES).checked_div(walks.iter().map(advance).max().unwrap_or(0));
    let (turn, mut done) = (turn.unwrap_or(iterations).max(1), 0);
    while done < iterations {
        let now = turn.min(iterations - done);
        for walk in walks {
            walk.advance(done, now, output);
        }
        done += now;
    }
}
