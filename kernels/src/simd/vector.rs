//! The interface between kernels and instruction sets.

use std::ops::{Add, Div, Mul, Sub};

/// The doubles in a cache line, and in the widest vector.
pub const LINE: usize = 8;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Isa {
    /// Portable, and all that there is on other processors than x86-64.
    Scalar,
    Sse2,
    /// With FMA.
    Avx2,
    Avx512,
}

/// `run`, and all that it calls with vectors, must be `#[inline(always)]` and not a closure, or it
/// is compiled without the instruction set and every operation becomes a call.
pub trait Routine {
    type Output;

    /// # Safety
    /// Each routine says what its pointers must cover.
    unsafe fn run<V: Vector>(self) -> Self::Output;
}

/// Doubles. The wide types can be named only through [`Isa::run`], which makes their use safe.
pub trait Vector:
    Copy + Add<Output = Self> + Sub<Output = Self> + Mul<Output = Self> + Div<Output = Self>
{
    const LANES: usize;

    fn splat(value: f64) -> Self;

    /// `self * factor + term`, fused where the set can. Two FLOPs a lane either way.
    fn mul_add(self, factor: Self, term: Self) -> Self;

    /// # Safety
    /// `from` must be readable for `LANES` doubles.
    unsafe fn load(from: *const f64) -> Self;

    /// # Safety
    /// `to` must be writable for `LANES` doubles.
    unsafe fn store(self, to: *mut f64);

    /// Stores past the caches. A [`fence`] must come before the data is used.
    ///
    /// # Safety
    /// As for `store`, and `to` must be aligned to the vector.
    unsafe fn stream(self, to: *mut f64);

    /// # Safety
    /// As for `stream` or for `store`.
    #[inline(always)]
    unsafe fn put<const STREAM: bool>(self, to: *mut f64) {
        // SAFETY: the caller's.
        unsafe {
            if STREAM {
                self.stream(to)
            } else {
                self.store(to)
            }
        }
    }

    /// With a constant `lane` this stays in registers.
    #[inline(always)]
    fn with_lane(self, lane: usize, value: f64) -> Self {
        let mut lanes = [0.0; LINE];
        // SAFETY: no vector has more than `LINE` lanes.
        unsafe {
            self.store(lanes.as_mut_ptr());
            lanes[lane] = value;
            Self::load(lanes.as_ptr())
        }
    }

    /// Adds the lanes to `total`, in exactly `LANES` FLOPs.
    #[inline(always)]
    fn add_to(self, mut total: f64) -> f64 {
        let mut lanes = [0.0; LINE];
        // SAFETY: no vector has more than `LINE` lanes.
        unsafe { self.store(lanes.as_mut_ptr()) };
        for lane in &lanes[..Self::LANES] {
            total += lane;
        }
        total
    }
}
