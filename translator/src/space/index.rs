//! What each address in an arena stands for.

use std::ops::Range;
use std::sync::Arc;

use super::points::{PackedPoint, Shapes};
use crate::Module;
use crate::address::{CacheAddr, GuestAddr};
use crate::mode::Mode;
use crate::x86::emit::{Pc, Point, State};

/// Code that was assembled in one go.
struct Stretch {
    code: Range<CacheAddr>,
    points: Box<[PackedPoint]>,
    /// Where it is a translation of guest blocks.
    origin: Option<(Mode, Modules)>,
}

/// Each with some address of its code. The nearest tells the module of any other.
type Modules = Box<[(GuestAddr, Arc<Module>)]>;

#[derive(Default)]
pub struct Index {
    /// In address order.
    stretches: Vec<Stretch>,
    shapes: Shapes,
}

impl Index {
    pub fn push(&mut self, code: Range<CacheAddr>, points: &[Point]) {
        let points = points.iter().map(|it| self.shapes.pack(it, code.start));
        self.stretches.push(Stretch {
            points: points.collect(),
            code,
            origin: None,
        });
    }

    pub fn set_origin_of_last(&mut self, mode: Mode, modules: Modules) {
        if let Some(last) = self.stretches.last_mut() {
            last.origin = Some((mode, modules));
        }
    }

    /// The stretch that holds `address`, and its states from there back.
    fn find(&self, address: CacheAddr) -> Option<(&Stretch, impl Iterator<Item = State>)> {
        let index = self
            .stretches
            .partition_point(|stretch| stretch.code.end <= address);
        let stretch = self
            .stretches
            .get(index)
            .filter(|stretch| stretch.code.contains(&address))?;
        let offset = (address.0 - stretch.code.start.0) as u32;
        let points = &stretch.points[..stretch.points.partition_point(|it| it.offset <= offset)];
        Some((
            stretch,
            points.iter().rev().map(|&it| self.shapes.state(it)),
        ))
    }

    pub fn state_at(&self, address: CacheAddr) -> Option<State> {
        self.find(address)?.1.next()
    }

    pub fn locate(&self, address: CacheAddr) -> Option<(Arc<Module>, GuestAddr, Mode)> {
        let (stretch, mut states) = self.find(address)?;
        let (mode, modules) = stretch.origin.as_ref()?;
        // An indirect branch belongs with the instructions before it.
        let guest = states.find_map(|state| match state.pc {
            Pc::Guest(guest) => Some(guest),
            _ => None,
        })?;
        let (_, module) = modules.iter().min_by_key(|it| it.0.0.abs_diff(guest.0))?;
        Some((module.clone(), guest, *mode))
    }
}
