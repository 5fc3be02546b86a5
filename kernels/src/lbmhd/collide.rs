//! The collision: every site relaxes towards its equilibrium.
//!
//! A block of sites gets its moments first. Then the components are relaxed pair after pair, so
//! that a longer block means fewer pages and cache sets in use at once.

use std::mem::MaybeUninit;
use std::ops::Range;

use super::block::Block;
use super::model::{COMPONENTS, FIELDS, MOMENTS, Rule, VECTORS};
use super::moments::Site;
use super::relax::relax;
use crate::simd::{self, Isa, LINE, Routine, Vector};

pub const LONGEST_BLOCK: usize = 512;
/// The components from here on are prefetched while moments are found, and the rest while they
/// relax, so that memory is never idle. These are the second of each pair of vectors.
const FETCHED_EARLY: usize = COMPONENTS - 3 * (VECTORS / 2);

#[repr(align(64))]
struct Moments([MaybeUninit<f64>; MOMENTS * LONGEST_BLOCK]);

/// Components and fields are `stride` apart in whole lines, and `to` may be `from`.
pub struct Collision<'a> {
    pub from: *const f64,
    pub to: *mut f64,
    pub fields: *mut f64,
    pub stride: usize,
    pub rules: &'a [Rule],
    /// In whole lines, and no more than the longest.
    pub block: usize,
    pub prefetch: bool,
    pub bypass: bool,
    pub isa: Isa,
}

impl Collision<'_> {
    /// # Safety
    /// `sites` must start on a line and lie in the arrays, and no other thread may use them.
    pub unsafe fn run(&self, sites: Range<usize>) {
        let mut moments = Moments([MaybeUninit::uninit(); _]);
        let moments = moments.0.as_mut_ptr().cast();
        let whole = sites.end - sites.len() % LINE;
        // SAFETY: the caller's, and no block is longer than `moments` allows.
        unsafe {
            for first in (sites.start..whole).step_by(self.block) {
                self.block(first..whole.min(first + self.block), moments, self.isa);
            }
            self.block(whole..sites.end, moments, Isa::Scalar);
        }
        simd::fence();
    }

    unsafe fn block(&self, sites: Range<usize>, moments: *mut f64, isa: Isa) {
        let block = &Block {
            from: self.from.wrapping_add(sites.start),
            to: self.to.wrapping_add(sites.start),
            fields: self.fields.wrapping_add(sites.start),
            stride: self.stride,
            sites: sites.len(),
            // One block ahead, the last lines would be asked for just before their use.
            ahead: if self.prefetch { 2 * self.block } else { 0 },
            moments,
            isa,
        };
        // SAFETY: the caller's.
        unsafe {
            match self.bypass {
                true => isa.run(FindMoments::<true>(block)),
                false => isa.run(FindMoments::<false>(block)),
            }
            for rule in self.rules {
                // In place, the stores go to lines that are already in cache.
                match self.bypass && self.from != self.to {
                    true => relax::<true>(block, rule),
                    false => relax::<false>(block, rule),
                }
            }
        }
    }
}

/// Finds a block's moments, and stores its fields.
struct FindMoments<'a, const STREAM: bool>(&'a Block);

impl<const STREAM: bool> Routine for FindMoments<'_, STREAM> {
    type Output = ();

    #[inline(always)]
    unsafe fn run<V: Vector>(self) {
        let block = *self.0;
        for line in (0..block.sites).step_by(LINE) {
            if block.ahead > 0 {
                let first = FETCHED_EARLY * block.stride + line + block.ahead;
                let coming = Site::new(block.from.wrapping_add(first), block.stride);
                coming.prefetch(COMPONENTS - FETCHED_EARLY);
            }
            for lane in block.lanes::<V>(line) {
                // SAFETY: the caller's.
                unsafe {
                    let mut site = Site::new(block.from.add(line + lane), block.stride);
                    let moments = site.moments::<V>();
                    for (moment, value) in moments.iter().enumerate() {
                        value.store(block.moments(line).add(moment * LINE + lane));
                    }
                    let mut field = block.fields.add(line + lane);
                    for value in &moments[..FIELDS] {
                        value.put::<STREAM>(field);
                        field = field.wrapping_add(block.stride);
                    }
                }
            }
        }
    }
}
