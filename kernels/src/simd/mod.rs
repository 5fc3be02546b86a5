//! Code that is written once over a [`Vector`], and compiled for each instruction set.

mod scalar;
mod vector;
#[cfg(target_arch = "x86_64")]
mod x86;

pub use scalar::Scalar;
pub use vector::{Isa, LINE, Routine, Vector};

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
