//! What the formats' kernels share: reading a store in order.

use crate::simd;
use crate::simd::{LINE, Vector};

pub trait Index: Copy + Into<u32> {
    /// # Safety
    /// Two indices must be readable at `from`.
    unsafe fn pair(from: *const Self) -> [usize; 2];
}

/// The inner loops of a pass.
pub trait Panel {
    /// # Safety
    /// `at` must be at the start of a panel that this pass stored with these `trips`, and `y` at
    /// its `rows`, rounded up to whole groups.
    unsafe fn multiply<V: Vector, I: Index>(at: &mut Cursor<I>, trips: &[u32], y: &mut [f64]);
}

pub struct Cursor<I> {
    pub values: *const f64,
    pub columns: *const I,
    pub places: *const u16,
    /// At the panel's base.
    pub x: *const f64,
    pub(super) ahead: usize,
}

impl<I: Index> Cursor<I> {
    /// Asks for the data that follows the next `values`.
    ///
    /// A Xeon's prefetchers follow each page apart, and one stream leaves memory idle. So from four
    /// pages ahead, the lines of four pages are asked for in turn, which gives them four streams.
    #[inline(always)]
    pub fn prefetch(&self, values: usize) {
        if self.ahead == 0 {
            return;
        }
        let shuffled = |at: usize| match self.ahead {
            ..0x4000 => at,
            _ => (at & !0x3fff) | (at & 0xc0) << 6 | (at & 0x3f00) >> 2,
        };
        for line in 0..values.div_ceil(LINE) {
            let next = self.values.wrapping_add(line * LINE);
            simd::prefetch(next.map_addr(shuffled).wrapping_byte_add(self.ahead));
        }
    }

    /// With the indices too, of which tiles have too few to need it.
    #[inline(always)]
    pub fn prefetch_entries(&self) {
        self.prefetch(LINE);
        if self.ahead > 0 {
            simd::prefetch(self.columns.wrapping_byte_add(2048));
        }
    }

    /// Asks for the part of x beyond the last index, which in a band the next rows will reach.
    /// Hardware does not foresee that among scattered reads.
    ///
    /// # Safety
    /// An index must have been passed.
    #[inline(always)]
    pub unsafe fn prefetch_x(&self) {
        if self.ahead > 0 {
            // SAFETY: the caller's.
            let last = unsafe { self.columns.sub(1).read() }.into() as usize;
            simd::prefetch(self.x.wrapping_add(last + 512));
        }
    }

    #[inline(always)]
    pub fn advance(&mut self, values: usize, columns: usize) {
        self.values = self.values.wrapping_add(values).map_addr(simd::opaque);
        self.columns = self.columns.wrapping_add(columns);
    }

    /// Where the next index points in x.
    ///
    /// # Safety
    /// An index must remain.
    #[inline(always)]
    pub unsafe fn source(&self) -> *const f64 {
        // SAFETY: the caller's, and every stored index is inside x.
        unsafe { self.x.add(self.columns.read().into() as usize) }
    }

    /// The elements of x at the next eight indices. Gather instructions would be three times
    /// slower under the microcode that mitigates Downfall, and are little faster without it.
    ///
    /// # Safety
    /// Eight indices must remain.
    #[inline(always)]
    pub unsafe fn gather(&self) -> [f64; LINE] {
        let mut lanes = [0.0; LINE];
        for lane in (0..LINE).step_by(2) {
            // SAFETY: as in `source`. Volatile, or the compiler would make a gather of them.
            unsafe {
                let [first, second] = I::pair(self.columns.add(lane));
                lanes[lane] = self.x.add(first).read_volatile();
                lanes[lane + 1] = self.x.add(second).read_volatile();
            }
        }
        lanes
    }

    /// Adds the products of the next eight entries to the first eight lanes of `sums`.
    ///
    /// # Safety
    /// Eight entries must remain.
    #[inline(always)]
    pub unsafe fn accumulate<V: Vector>(&mut self, sums: &mut [V; LINE]) {
        self.prefetch_entries();
        // SAFETY: the caller's.
        unsafe {
            let x = self.gather();
            for (vector, sum) in sums[..LINE / V::LANES].iter_mut().enumerate() {
                let lane = vector * V::LANES;
                *sum = V::load(self.values.add(lane)).mul_add(V::load(x.as_ptr().add(lane)), *sum);
            }
        }
        self.advance(LINE, LINE);
    }
}

/// Writes the first `count` lanes of `sums`.
///
/// # Safety
/// `to` must be writable for them.
#[inline(always)]
pub unsafe fn put<V: Vector>(sums: &[V], count: usize, to: *mut f64) {
    for (vector, sum) in sums[..count / V::LANES].iter().enumerate() {
        // SAFETY: the caller's.
        unsafe { sum.store(to.add(vector * V::LANES)) };
    }
}
