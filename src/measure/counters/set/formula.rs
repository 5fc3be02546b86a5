//! What is made of events: quantities, and the weighted sums that give them.

use std::fmt;
use std::str::FromStr;

use super::event::name;
use crate::profile::Level;

/// As a row's `flops_by_precision` and `flops_by_width` name them.
const PRECISIONS: [&str; 4] = ["f64", "f32", "f16", "bf16"];
const WIDTHS: [&str; 4] = ["scalar", "128", "256", "512"];

/// In the order in which they claim counters.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Quantity {
    /// All that a section has add up to W.
    Flops {
        precision: Option<&'static str>,
        width: Option<&'static str>,
    },
    Instructions,
    Cycles,
    Bytes(Level),
}

impl Quantity {
    pub fn is_flops(self) -> bool {
        matches!(self, Self::Flops { .. })
    }

    /// The key of its figure in a row's `source` and `error`.
    pub fn figure(self) -> &'static str {
        match self {
            Self::Flops { .. } => "flops",
            Self::Instructions => "instructions",
            Self::Cycles => "cycles",
            Self::Bytes(level) => level.name(),
        }
    }

    /// Whether the two would count the same FLOPs.
    pub(super) fn overlaps(self, other: Self) -> bool {
        let (own, other) = (self.to_string() + "_", other.to_string() + "_");
        own.starts_with(&other) || other.starts_with(&own)
    }
}

impl fmt::Display for Quantity {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.figure())?;
        match self {
            Self::Flops { precision, width } => precision
                .iter()
                .chain(width)
                .try_for_each(|part| write!(f, "_{part}")),
            _ => Ok(()),
        }
    }
}

impl FromStr for Quantity {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let flops = |precision, width| Self::Flops { precision, width };
        let by_precision = PRECISIONS.into_iter().flat_map(|precision| {
            let widths = WIDTHS.map(Some).into_iter().chain([None]);
            widths.map(move |width| flops(Some(precision), width))
        });
        let mut all = by_precision
            .chain([flops(None, None), Self::Instructions, Self::Cycles])
            .chain(Level::ALL.map(Self::Bytes));
        all.find(|quantity| quantity.to_string() == text).ok_or_else(|| {
            format!(
                "\"{text}\" is no quantity. Use flops, flops_PRECISION, flops_PRECISION_WIDTH, L1, L2, \
                 L3, DRAM, instructions or cycles, with a precision of {} and a width of {}",
                PRECISIONS.join(", "),
                WIDTHS.join(", ")
            )
        })
    }
}

/// Events with their weights, from `a + 2 * b` or `64 * (a + b)`.
#[derive(Clone, Debug, PartialEq)]
pub struct Formula(pub Vec<(u32, String)>);

impl FromStr for Formula {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let bracketed = text
            .trim()
            .strip_suffix(')')
            .and_then(|it| it.split_once('('));
        let (factor, sum) = match bracketed {
            Some((factor, sum)) => (factor.trim_end().strip_suffix('*').and_then(weight), sum),
            None => (Some(1), text),
        };
        let term = |term: &str| {
            let (own, event) = term.split_once('*').unwrap_or(("1", term));
            Some((weight(own)?.checked_mul(factor?)?, name(event).ok()?))
        };
        let terms = sum.split('+').map(term).collect::<Option<_>>();
        terms.map(Self).ok_or_else(|| {
            format!(
                "\"{text}\" is no formula. Write a sum with whole weights above 0, such as \
                 a + 2 * b or 64 * (a + b)"
            )
        })
    }
}

/// A way to count some kinds of FLOPs together, with fewer events.
#[derive(Clone, Debug)]
pub struct Merge {
    pub replaces: Vec<Quantity>,
    pub formula: Formula,
    /// How far the weights may be off, as a share of them.
    pub error: f64,
}

impl Merge {
    /// With the precision and the width that all its parts have in common.
    pub fn quantity(&self) -> Quantity {
        let kinds = self.replaces.iter().filter_map(|it| match *it {
            Quantity::Flops { precision, width } => Some((precision, width)),
            _ => None,
        });
        let common = kinds.reduce(|a, b| (a.0.filter(|_| a.0 == b.0), a.1.filter(|_| a.1 == b.1)));
        let (precision, width) = common.unwrap_or_default();
        Quantity::Flops { precision, width }
    }
}

fn weight(text: &str) -> Option<u32> {
    text.trim().parse().ok().filter(|&weight| weight > 0)
}
