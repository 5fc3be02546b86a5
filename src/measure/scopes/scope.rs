//! The whole program, or one of its regions.

use crate::measure::regions::RegionId;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Scope {
    Program,
    Region(RegionId),
}

impl Scope {
    pub fn region(self) -> Option<RegionId> {
        match self {
            Self::Program => None,
            Self::Region(id) => Some(id),
        }
    }
}

pub const TOTAL: &str = "total";
