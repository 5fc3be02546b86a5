//! The choices that do not depend on the format.

use crate::simd::Isa;
use crate::{Array, Error, Plain, host};

#[derive(Clone, Copy, Debug)]
pub struct Options {
    pub isa: Isa,
    /// Use 16-bit indices where they reach.
    pub compress: bool,
    /// In bytes, or 0.
    pub prefetch: usize,
    pub huge_pages: bool,
    /// Each thread builds its own part.
    pub first_touch: bool,
}

impl Options {
    pub fn tuned() -> Self {
        Self {
            isa: Isa::best(),
            compress: true,
            prefetch: host().preset(16 << 10, 1024),
            huge_pages: true,
            first_touch: true,
        }
    }

    /// Zeros in pages of their own. Unwritten pages are all one page, which stays in cache.
    pub(super) fn array<T: Plain>(&self, len: usize) -> Result<Array<T>, Error> {
        const WORTH_A_HUGE_PAGE: usize = 128 << 10;
        let is_large = len.saturating_mul(size_of::<T>()) >= WORTH_A_HUGE_PAGE;
        let mut array = Array::<T>::zeroed(len, self.huge_pages && is_large)?;
        for page in array.chunks_mut(4096 / size_of::<T>()) {
            page[0] = std::hint::black_box(page[0]);
        }
        Ok(array)
    }
}
