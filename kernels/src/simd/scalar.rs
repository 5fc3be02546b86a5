//! A vector of one lane, for naive variants, the ends of loops and other processors.

use std::ops::{Add, Div, Mul, Sub};

use super::vector::Vector;

#[derive(Clone, Copy, Debug)]
pub struct Scalar(pub f64);

macro_rules! operators {
    ($($operator:ident $method:ident),*) => {$(
        impl $operator for Scalar {
            type Output = Self;

            #[inline(always)]
            fn $method(self, other: Self) -> Self {
                Self(opaque(self.0.$method(other.0)))
            }
        }
    )*};
}
operators!(Add add, Sub sub, Mul mul, Div div);

/// Stops the compiler from pairing scalar operations into vectors, where it would do FLOPs in
/// spare lanes that nobody declared.
#[inline(always)]
fn opaque(#[allow(unused_mut)] mut value: f64) -> f64 {
    #[cfg(target_arch = "x86_64")]
    // SAFETY: there is no instruction.
    unsafe {
        std::arch::asm!("/* {0} */", inout(xmm_reg) value, options(nomem, nostack, preserves_flags));
    }
    value
}

/// On x86-64 accesses are volatile, which keeps scalar code scalar. Elsewhere this is the only
/// type, and the compiler is welcome to vectorise it.
const STAY_SCALAR: bool = cfg!(target_arch = "x86_64");

impl Vector for Scalar {
    const LANES: usize = 1;

    #[inline(always)]
    fn splat(value: f64) -> Self {
        Self(value)
    }

    #[inline(always)]
    fn mul_add(self, factor: Self, term: Self) -> Self {
        self * factor + term
    }

    #[inline(always)]
    unsafe fn load(from: *const f64) -> Self {
        // SAFETY: the caller's.
        Self(unsafe {
            if STAY_SCALAR {
                from.read_volatile()
            } else {
                *from
            }
        })
    }

    #[inline(always)]
    unsafe fn store(self, to: *mut f64) {
        // SAFETY: the caller's.
        unsafe {
            if STAY_SCALAR {
                to.write_volatile(self.0)
            } else {
                *to = self.0
            }
        }
    }

    #[inline(always)]
    unsafe fn stream(self, to: *mut f64) {
        // SAFETY: the caller's.
        unsafe {
            #[cfg(target_arch = "x86_64")]
            std::arch::x86_64::_mm_stream_si64(to.cast(), self.0.to_bits() as i64);
            #[cfg(not(target_arch = "x86_64"))]
            self.store(to);
        }
    }
}
