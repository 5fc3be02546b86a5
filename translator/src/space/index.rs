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
    origin: Option<(Mode, Arc<Module>)>,
}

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

    pub fn set_origin_of_last(&mut self, mode: Mode, module: Arc<Module>) {
        if let Some(last) = self.stretches.last_mut() {
            last.origin = Some((mode, module));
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
        let (mode, module) = stretch.origin.clone()?;
        // An indirect branch belongs with the instructions before it.
        let guest = points.iter().rev().find_map(|point| match point.state.pc {
            Pc::Guest(guest) => Some(guest),
            _ => None,
        });
        Some((module, guest?, mode))
    }
}
