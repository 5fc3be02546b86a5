//! What the kernels share: the loop over panels, and reading a store in order.

use std::marker::PhantomData;

use super::cursor::{Cursor, Index, Panel};
use super::rows::Rows;
use super::sizes::PANEL;
use super::slices::Slices;
use super::store::Store;
use super::tiles::{Blocks, Diagonals};
use super::triplets::Triplets;
use super::writer::Columns;
use super::{Options, Pass};
use crate::simd::{Routine, Vector};

/// Loads bound these kernels, so two indices share one.
macro_rules! index {
    ($($index:ty, $pair:ty);*) => {$(
        impl Index for $index {
            #[inline(always)]
            unsafe fn pair(from: *const Self) -> [usize; 2] {
                // SAFETY: the caller's.
                let both = unsafe { from.cast::<$pair>().read_unaligned() };
                let (low, high) = (both as Self as usize, (both >> Self::BITS) as usize);
                if cfg!(target_endian = "little") { [low, high] } else { [high, low] }
            }
        }
    )*};
}
index!(u16, u32; u32, u64);

/// # Safety
/// `x` must be the padded input for the stored matrix, and `y` must hold the store's rows, rounded
/// up to a [`GRANULE`](super::GRANULE).
pub unsafe fn multiply(store: &Store, options: &Options, x: &[f64], y: &mut [f64]) {
    let job = Job {
        store,
        options,
        x,
        y,
    };
    // SAFETY: the caller's, and each kernel gets the store of its own pass.
    unsafe {
        match store.shape.pass {
            Pass::Rows => job.run::<Rows>(),
            Pass::Triplets { after: None } => job.run::<Triplets<true>>(),
            Pass::Triplets { after: Some(_) } => job.run::<Triplets<false>>(),
            Pass::Slices { .. } => job.run::<Slices<false>>(),
            Pass::SortedSlices => job.run::<Slices<true>>(),
            Pass::Diagonals => job.run::<Diagonals>(),
            Pass::Blocks(2) => job.run::<Blocks<2>>(),
            Pass::Blocks(3) => job.run::<Blocks<3>>(),
            Pass::Blocks(4) => job.run::<Blocks<4>>(),
            Pass::Blocks(side) => unreachable!("no layout has blocks of {side}"),
        }
    }
}

struct Job<'a> {
    store: &'a Store,
    options: &'a Options,
    x: &'a [f64],
    y: &'a mut [f64],
}

impl Job<'_> {
    unsafe fn run<P: Panel>(self) {
        let (isa, kernel) = (self.options.isa, PhantomData::<P>);
        // SAFETY: the caller's.
        unsafe {
            match &self.store.columns {
                Columns::Narrow(columns) => isa.run(Sweep(self, columns, kernel)),
                Columns::Wide(columns) => isa.run(Sweep(self, columns, kernel)),
            }
        }
    }
}

struct Sweep<'a, P, I>(Job<'a>, &'a [I], PhantomData<P>);

impl<P: Panel, I: Index> Routine for Sweep<'_, P, I> {
    type Output = ();

    #[inline(always)]
    unsafe fn run<V: Vector>(self) {
        let Self(job, columns, _) = self;
        let Store { shape, bases, .. } = job.store;
        let mut at = Cursor {
            values: job.store.values.as_ptr(),
            columns: columns.as_ptr(),
            places: job.store.places.as_ptr(),
            x: job.x.as_ptr(),
            ahead: job.options.prefetch,
        };
        let panels = shape.trips.chunks(PANEL / shape.pass.height());
        for ((trips, y), &base) in panels.zip(job.y.chunks_mut(PANEL)).zip(bases) {
            at.x = job.x.as_ptr().wrapping_add(base as usize);
            // SAFETY: each panel leaves the cursor at the start of the next.
            unsafe { P::multiply::<V, I>(&mut at, trips, y) };
        }
    }
}
