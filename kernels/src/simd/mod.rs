//! Code that is written once over a [`Vector`], and compiled for each instruction set.

mod scalar;
#[cfg(target_arch = "x86_64")]
mod x86;

use std::ops::{Add, Div, Mul, Sub};

pub use scalar::Scalar;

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

impl Isa {
    /// Narrowest first.
    pub fn available() -> impl Iterator<Item = Self> {
        let all = [Self::Scalar, Self::Sse2, Self::Avx2, Self::Avx512];
        all.into_iter().filter(|isa| isa.is_available())
    }

    pub fn best() -> Self {
        Self::available().last().unwrap_or(Self::Scalar)
    }

    pub fn is_available(self) -> bool {
        #[cfg(target_arch = "x86_64")]
        return x86::has(self);
        #[cfg(not(target_arch = "x86_64"))]
        return self == Self::Scalar;
    }

    pub fn name(self) -> &'static str {
        ["scalar", "sse2", "avx2", "avx512"][self as usize]
    }

    pub fn lanes(self) -> usize {
        1 << self as usize
    }

    /// Runs `routine` with this set's vectors, or with scalars if the CPU lacks it.
    ///
    /// # Safety
    /// Whatever the routine asks.
    pub unsafe fn run<R: Routine>(self, routine: R) -> R::Output {
        // SAFETY: the CPU has the instructions, and the caller answers for the rest.
        unsafe {
            match self {
                #[cfg(target_arch = "x86_64")]
                Self::Avx512 if self.is_available() => x86::with_avx512(routine),
                #[cfg(target_arch = "x86_64")]
                Self::Avx2 if self.is_available() => x86::with_avx2(routine),
                #[cfg(target_arch = "x86_64")]
                Self::Sse2 => x86::with_sse2(routine),
                _ => routine.run::<Scalar>(),
            }
        }
    }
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

/// Asks for a line to be brought to L2. Any address will do.
#[inline(always)]
pub fn prefetch<T>(_address: *const T) {
    #[cfg(target_arch = "x86_64")]
    x86::prefetch::<{ std::arch::x86_64::_MM_HINT_T1 }>(_address.cast());
}

#[inline(always)]
pub fn prefetch_to_l1<T>(_address: *const T) {
    #[cfg(target_arch = "x86_64")]
    x86::prefetch::<{ std::arch::x86_64::_MM_HINT_T0 }>(_address.cast());
}

/// The same index or address, but the compiler no longer knows where it came from. So a loop finds
/// all its data from that one register, where it would step a pointer for each access and spill them.
#[inline(always)]
pub fn opaque(number: usize) -> usize {
    #[cfg(target_arch = "x86_64")]
    return x86::opaque(number);
    #[cfg(not(target_arch = "x86_64"))]
    return number;
}

/// Orders this thread's streaming stores before what follows.
#[inline(always)]
pub fn fence() {
    #[cfg(target_arch = "x86_64")]
    x86::fence();
}

/// Whether [`Vector::stream`] really bypasses the caches on this processor.
pub const CAN_STREAM: bool = cfg!(target_arch = "x86_64");
