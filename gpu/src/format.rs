//! The formats, and the kernels that multiply by them.

use std::fmt;
use std::ops::Range;

use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Format {
    CsrScalar,
    CsrVector,
    CsrBalanced,
    Coo,
    Ell,
    Dia,
    Hyb,
    Sell,
}

impl Format {
    pub const ALL: [Self; 8] = [
        Self::CsrScalar,
        Self::CsrVector,
        Self::CsrBalanced,
        Self::Coo,
        Self::Ell,
        Self::Dia,
        Self::Hyb,
        Self::Sell,
    ];

    pub fn name(self) -> &'static str {
        match self {
            Self::CsrScalar => "csr_scalar",
            Self::CsrVector => "csr_vector",
            Self::CsrBalanced => "csr_balanced",
            Self::Coo => "coo",
            Self::Ell => "ell",
            Self::Dia => "dia",
            Self::Hyb => "hyb",
            Self::Sell => "sell",
        }
    }

    pub fn kernels(self) -> impl Iterator<Item = Kernel> {
        let groups: &[u32] = match self {
            Self::CsrVector => &[2, 4, 8, 16, 32],
            _ => &[1],
        };
        groups.iter().map(move |&group| Kernel {
            format: self,
            group,
        })
    }
}

/// What the model has one set of prices for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Kernel {
    pub format: Format,
    /// How many threads share a row.
    pub group: u32,
}

impl Kernel {
    /// The sizes of thread block that are tried.
    pub const BLOCK_THREADS: [u32; 3] = [128, 256, 512];

    pub fn all() -> impl Iterator<Item = Self> {
        Format::ALL.into_iter().flat_map(Format::kernels)
    }
}

impl fmt::Display for Kernel {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self.group {
            1 => write!(f, "{}", self.format.name()),
            group => write!(f, "{} in groups of {group}", self.format.name()),
        }
    }
}

/// Some rows, and how they are multiplied.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Block {
    pub rows: Range<usize>,
    pub kernel: Kernel,
    pub block_threads: u32,
}

impl Block {
    /// The threads in a thread block, as `256`, or as groups by their width, as `32x8`.
    pub fn shape(&self) -> String {
        match self.kernel.group {
            1 => self.block_threads.to_string(),
            group => format!("{}x{group}", self.block_threads / group),
        }
    }
}
