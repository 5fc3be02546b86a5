//! A format, and the parameters that fix how a matrix is stored in it.

use std::fmt;
use std::ops::Range;

use serde::{Deserialize, Serialize};

use super::pass::Pass;
use super::sizes::PANEL;
use crate::sparse::Matrix;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Format {
    Csr,
    Coo,
    Ell,
    Dia,
    Hyb,
    Bcsr,
    Sell,
}

impl Format {
    pub const ALL: [Self; 7] = [
        Self::Csr,
        Self::Coo,
        Self::Ell,
        Self::Dia,
        Self::Hyb,
        Self::Bcsr,
        Self::Sell,
    ];

    pub fn name(self) -> &'static str {
        ["csr", "coo", "ell", "dia", "hyb", "bcsr", "sell"][self as usize]
    }

    /// The choices of parameters that are worth weighing for `matrix`.
    pub fn layouts(self, matrix: &Matrix) -> Vec<Layout> {
        self.layouts_of(matrix, matrix.all_rows())
    }

    pub fn layouts_of(self, matrix: &Matrix, rows: Range<usize>) -> Vec<Layout> {
        match self {
            Self::Csr => vec![Layout::Csr],
            Self::Coo => vec![Layout::Coo],
            Self::Ell => vec![Layout::Ell(matrix.longest_in(rows))],
            Self::Dia => vec![Layout::Dia],
            Self::Hyb => vec![Layout::Hyb(matrix.median_length(rows))],
            Self::Bcsr => vec![Layout::Bcsr2, Layout::Bcsr3, Layout::Bcsr4],
            Self::Sell => vec![Layout::Sell, Layout::SortedSell],
        }
    }
}

/// Some rows in one layout.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Block {
    pub rows: Range<usize>,
    pub layout: Layout,
}

/// A format with its parameters.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Layout {
    Csr,
    Coo,
    /// With its width, which is the longest row's.
    Ell(usize),
    Dia,
    /// With the width of its ELL part.
    Hyb(usize),
    Bcsr2,
    Bcsr3,
    Bcsr4,
    Sell,
    /// Each panel's rows are sorted by length.
    SortedSell,
}

impl Layout {
    pub fn format(self) -> Format {
        match self {
            Self::Csr => Format::Csr,
            Self::Coo => Format::Coo,
            Self::Ell(_) => Format::Ell,
            Self::Dia => Format::Dia,
            Self::Hyb(_) => Format::Hyb,
            Self::Bcsr2 | Self::Bcsr3 | Self::Bcsr4 => Format::Bcsr,
            Self::Sell | Self::SortedSell => Format::Sell,
        }
    }

    pub fn passes(self) -> Vec<Pass> {
        match self {
            Self::Csr => vec![Pass::Rows],
            Self::Coo => vec![Pass::Triplets { after: None }],
            Self::Ell(width) => vec![Pass::Slices { width: Some(width) }],
            Self::Dia => vec![Pass::Diagonals],
            Self::Hyb(width) => {
                let width = Some(width);
                vec![Pass::Slices { width }, Pass::Triplets { after: width }]
            }
            Self::Bcsr2 => vec![Pass::Blocks(2)],
            Self::Bcsr3 => vec![Pass::Blocks(3)],
            Self::Bcsr4 => vec![Pass::Blocks(4)],
            Self::Sell => vec![Pass::Slices { width: None }],
            Self::SortedSell => vec![Pass::SortedSlices],
        }
    }
}

/// The parameters alone.
impl fmt::Display for Layout {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Csr | Self::Coo | Self::Dia => Ok(()),
            Self::Ell(width) | Self::Hyb(width) => write!(f, "width {width}"),
            Self::Bcsr2 => write!(f, "2x2"),
            Self::Bcsr3 => write!(f, "3x3"),
            Self::Bcsr4 => write!(f, "4x4"),
            Self::Sell => write!(f, "8-1"),
            Self::SortedSell => write!(f, "8-{PANEL}"),
        }
    }
}
