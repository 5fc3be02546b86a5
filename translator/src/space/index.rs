//! What each address in an arena stands for.

use std::ops::Range;
use std::sync::Arc;

use crate::Module;
use crate::address::{CacheAddr, GuestAddr};
use crate::mode::Mode;
use crate::x86::emit::{Pc, Point, State};

/// Code that was assembled in one go.
struct Stretch {
    code: Range<CacheAddr>,
    points: Box<[Point]>,
    /// Where it is a translation of guest blocks.
    origin: Option<(Mode, Modules)>,
}

/// Each with some address of its code. The nearest tells the module of any other.
type Modules = Box<[(GuestAddr, Arc<Module>)]>;

#[derive(Default)]
pub struct Index {
    /// In address order.
    stretches: Vec<Stretch>,
}

impl Index {
    pub fn push(&mut self, code: Range<CacheAddr>, points: &[Point]) {
        self.stretches.push(Stretch {
            code,
            points: points.into(),
            origin: None,
        });
    }

    pub fn set_origin_of_last(&mut self, mode: Mode, modules: Modules) {
        if let Some(last) = self.stretches.last_mut() {
            last.origin = Some((mode, modules));
        }
    }

    /// The stretch that holds `address`, and its points up to there.
    fn find(&self, address: CacheAddr) -> Option<(&Stretch, &[Point])> {
        let index = self
            .stretches
            .partition_point(|stretch| stretch.code.end <= address);
        let stretch = self
            .stretches
            .get(index)
            .filter(|stretch| stretch.code.contains(&address))?;
        Some((
            stretch,
            &stretch.points[..stretch.points.partition_point(|point| point.at <= address)],
        ))
    }

    pub fn state_at(&self, address: CacheAddr) -> Option<State> {
        Some(self.find(address)?.1.last()?.state)
    }

    pub fn locate(&self, address: CacheAddr) -> Option<(Arc<Module>, GuestAddr, Mode)> {
        let (stretch, points) = self.find(address)?;
        let (mode, modules) = stretch.origin.as_ref()?;
        // An indirect branch belongs with the instructions before it.
        let guest = points.iter().rev().find_map(|point| match point.state.pc {
            Pc::Guest(guest) => Some(guest),
            _ => None,
        })?;
        let (_, module) = modules.iter().min_by_key(|it| it.0.0.abs_diff(guest.0))?;
        Some((module.clone(), guest, *mode))
    }
}
