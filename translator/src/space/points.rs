//! Keeps the guest's state at each point of the cache in little room. There are millions of points,
//! and fresh pages for them would take a good part of the time to translate.

use indexmap::IndexSet;
use rustc_hash::FxBuildHasher;

use crate::address::{CacheAddr, GuestAddr};
use crate::ids::CounterId;
use crate::x86::emit::{Pc, Point, Run, State};

/// A [`Point`], with all that many have in common left to a [`Shapes`].
#[derive(Clone, Copy)]
pub struct PackedPoint {
    guest: GuestAddr,
    /// From the start of its stretch of code.
    pub offset: u32,
    counter: CounterId,
    shape: u32,
    done: u16,
}

/// States without their address, counter and progress.
#[derive(Default)]
pub struct Shapes {
    all: IndexSet<State, FxBuildHasher>,
    /// Indices of those, by [`quick_hash`].
    recent: [u32; 32],
}

fn quick_hash(shape: &State) -> usize {
    let features = [
        matches!(shape.pc, Pc::Guest(_)),
        shape.scratch.is_some(),
        shape.rcx_saved,
        shape.run.is_some(),
        shape.run.is_some_and(|it| it.uncounted == 0),
    ];
    features
        .iter()
        .fold(0, |hash, &it| 2 * hash + usize::from(it))
}

impl Shapes {
    pub fn pack(&mut self, point: &Point, start: CacheAddr) -> PackedPoint {
        let mut packed = PackedPoint {
            guest: GuestAddr(0),
            offset: (point.at.0 - start.0) as u32,
            counter: CounterId(0),
            shape: 0,
            done: 0,
        };
        let mut shape = point.state;
        packed.exchange(&mut shape);
        // The set's own hash takes longer than all the rest.
        let is_same = |&index: &u32| self.all.get_index(index as usize) == Some(&shape);
        let recent = &mut self.recent[quick_hash(&shape)];
        if !is_same(recent) {
            *recent = self.all.insert_full(shape).0 as u32;
        }
        packed.shape = *recent;
        packed
    }

    pub fn state(&self, mut packed: PackedPoint) -> State {
        let mut state = self.all[packed.shape as usize];
        packed.exchange(&mut state);
        state
    }
}

impl PackedPoint {
    fn exchange(&mut self, state: &mut State) {
        if let Pc::Guest(guest) = &mut state.pc {
            std::mem::swap(guest, &mut self.guest);
        }
        if let Some(Run { counter, done, .. }) = &mut state.run {
            std::mem::swap(counter, &mut self.counter);
            std::mem::swap(done, &mut self.done);
        }
    }
}
