//! SSE2, AVX2 and AVX-512.

use std::arch::asm;
use std::arch::x86_64::*;
use std::ops::{Add, Div, Mul, Sub};

use super::vector::{Isa, Routine, Vector};

pub fn has(isa: Isa) -> bool {
    match isa {
        Isa::Scalar | Isa::Sse2 => true,
        Isa::Avx2 => is_x86_feature_detected!("avx2") && is_x86_feature_detected!("fma"),
        Isa::Avx512 => is_x86_feature_detected!("avx512f") && has(Isa::Avx2),
    }
}

#[inline(always)]
pub fn prefetch<const HINT: i32>(address: *const i8) {
    // SAFETY: a prefetch never faults, and x86-64 always has SSE.
    unsafe { _mm_prefetch::<HINT>(address) }
}

#[inline(always)]
pub fn opaque(mut number: usize) -> usize {
    // SAFETY: there is no instruction.
    unsafe { asm!("/* {} */", inout(reg) number, options(pure, nomem, nostack, preserves_flags)) };
    number
}

#[inline(always)]
pub fn fence() {
    // SAFETY: x86-64 always has SSE.
    unsafe { _mm_sfence() }
}

macro_rules! vector {
    (
        $name:ident($register:ty; $lanes:literal), $entry:ident, $features:literal,
        [$($operator:ident $method:ident $intrinsic:ident),*],
        $splat:ident, $mul_add:ident, $load:ident, $store:ident, $stream:ident
    ) => {
        #[derive(Clone, Copy)]
        struct $name($register);

        /// # Safety
        /// The CPU must have the features, and the routine's own conditions must hold.
        #[target_feature(enable = $features)]
        pub unsafe fn $entry<R: Routine>(routine: R) -> R::Output {
            // SAFETY: the caller's.
            unsafe { routine.run::<$name>() }
        }

        $(impl $operator for $name {
            type Output = Self;

            #[inline(always)]
            fn $method(self, other: Self) -> Self {
                // SAFETY: the type is used only under its entry, so the CPU has the features.
                Self(unsafe { $intrinsic(self.0, other.0) })
            }
        })*

        impl Vector for $name {
            const LANES: usize = $lanes;

            #[inline(always)]
            fn splat(value: f64) -> Self {
                // SAFETY: as for the operators.
                Self(unsafe { $splat(value) })
            }

            #[inline(always)]
            fn mul_add(self, factor: Self, term: Self) -> Self {
                // SAFETY: as for the operators.
                Self(unsafe { $mul_add(self.0, factor.0, term.0) })
            }

            #[inline(always)]
            unsafe fn load(from: *const f64) -> Self {
                // SAFETY: the caller's.
                Self(unsafe { $load(from) })
            }

            #[inline(always)]
            unsafe fn store(self, to: *mut f64) {
                // SAFETY: the caller's.
                unsafe { $store(to, self.0) }
            }

            #[inline(always)]
            unsafe fn stream(self, to: *mut f64) {
                // SAFETY: the caller's.
                unsafe { $stream(to, self.0) }
            }
        }
    };
}

#[inline]
#[target_feature(enable = "sse2")]
fn unfused(a: __m128d, b: __m128d, c: __m128d) -> __m128d {
    _mm_add_pd(_mm_mul_pd(a, b), c)
}

vector!(
    Sse2(__m128d; 2), with_sse2, "sse2",
    [Add add _mm_add_pd, Sub sub _mm_sub_pd, Mul mul _mm_mul_pd, Div div _mm_div_pd],
    _mm_set1_pd, unfused, _mm_loadu_pd, _mm_storeu_pd, _mm_stream_pd
);
vector!(
    Avx2(__m256d; 4), with_avx2, "avx2,fma",
    [Add add _mm256_add_pd, Sub sub _mm256_sub_pd, Mul mul _mm256_mul_pd, Div div _mm256_div_pd],
    _mm256_set1_pd, _mm256_fmadd_pd, _mm256_loadu_pd, _mm256_storeu_pd, _mm256_stream_pd
);
vector!(
    Avx512(__m512d; 8), with_avx512, "avx512f,avx2,fma",
    [Add add _mm512_add_pd, Sub sub _mm512_sub_pd, Mul mul _mm512_mul_pd, Div div _mm512_div_pd],
    _mm512_set1_pd, _mm512_fmadd_pd, _mm512_loadu_pd, _mm512_storeu_pd, _mm512_stream_pd
);
