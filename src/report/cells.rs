//! Writes figures as table cells, each with no more confidence than it deserves.

use std::cell::RefCell;
use std::collections::BTreeSet;

use super::style::{ALERT, DIM, roof_ink};
use super::{Style, number};
use crate::compare::Quantity;
use crate::model::{Bound, Interval, Knowledge, ROUGH, Roof, Verdict};
use crate::profile::{Level, Row};

/// A sign in a table that the key explains.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Sign {
    NotMeasured,
    NoBytes,
    Rough,
    OnlyBound,
    Negligible,
    Doubt,
    Elsewhere,
}

impl Sign {
    fn meaning(self) -> &'static str {
        match self {
            Self::NotMeasured => "\"-\" is not measured",
            Self::NoBytes => "\"n/a\" is for no traffic",
            Self::Rough => "\"~\" has an error over 20%",
            Self::OnlyBound => "\"<\" and \">\" give only a bound",
            Self::Negligible => {
                "\"negligible\" is under 2% of what that level could move in the time"
            }
            Self::Doubt => "\"?\" means that another roof may bind",
            Self::Elsewhere => "\"kernel\" and \"waiting\" give their share of the time",
        }
    }
}

/// Remembers the signs that it has used, so that the key lists only those.
pub struct Cells<'a> {
    pub style: &'a Style,
    used: RefCell<BTreeSet<Sign>>,
}

impl<'a> Cells<'a> {
    pub fn new(style: &'a Style) -> Self {
        Self {
            style,
            used: RefCell::default(),
        }
    }

    pub fn key(&self) -> Option<String> {
        let meanings: Vec<_> = self
            .used
            .borrow()
            .iter()
            .map(|sign| sign.meaning())
            .collect();
        (!meanings.is_empty()).then(|| meanings.join("; ") + ".")
    }

    /// For a page, whose rows are too many to leave a sign out.
    pub fn whole_key() -> String {
        let signs = [
            Sign::NotMeasured,
            Sign::NoBytes,
            Sign::Rough,
            Sign::OnlyBound,
            Sign::Negligible,
            Sign::Doubt,
            Sign::Elsewhere,
        ];
        signs.map(Sign::meaning).join("; ") + "."
    }

    fn signed(&self, sign: Sign, text: String) -> String {
        self.used.borrow_mut().insert(sign);
        text
    }

    pub fn not_measured(&self) -> String {
        self.signed(Sign::NotMeasured, self.style.paint(DIM, "-"))
    }

    pub fn count(&self, count: Option<f64>) -> String {
        count.map_or_else(|| self.not_measured(), number::count)
    }

    /// For a figure whose error bar is shown beside it.
    pub fn value(&self, figure: Option<Interval>, format: fn(f64) -> String) -> String {
        match figure.map_or(Knowledge::Nothing, Interval::knowledge) {
            Knowledge::About(value) => format(value),
            // A share too small for a digit has a "<" of its own.
            Knowledge::Below(high) => {
                let high = format(high);
                self.signed(
                    Sign::OnlyBound,
                    format!("<{}", high.trim_start_matches('<')),
                )
            }
            Knowledge::Above(low) if !format(low).starts_with('<') => {
                self.signed(Sign::OnlyBound, format!(">{}", format(low)))
            }
            _ => self.not_measured(),
        }
    }

    pub fn figure(&self, figure: Option<Interval>, format: fn(f64) -> String) -> String {
        let text = self.value(figure, format);
        match figure.filter(|figure| figure.estimate().is_some()) {
            Some(figure) => self.marked(text, figure.error()),
            None => text,
        }
    }

    /// For text that rests on figures with this relative `error`.
    pub fn marked(&self, text: String, error: f64) -> String {
        match error > ROUGH {
            true => self.signed(Sign::Rough, format!("~{text}")),
            false => text,
        }
    }

    /// Empty for an exact figure, and for one that is only a bound.
    pub fn error_bar(&self, figure: Option<Interval>) -> String {
        match figure
            .filter(|figure| figure.estimate().is_some())
            .map(Interval::error)
        {
            Some(error) if error > 0.0 => {
                let bar =
                    self.style.glyph("±", "+-").to_owned() + &number::percent(error.max(0.001));
                self.style.paint(DIM, &bar)
            }
            _ => String::new(),
        }
    }

    /// `6.40 GB ±2%`
    pub fn with_error(&self, figure: Option<Interval>, quantity: Quantity) -> String {
        let format = match quantity {
            Quantity::Seconds => number::seconds,
            Quantity::Flops => number::count,
            Quantity::Bytes(_) => number::bytes,
        };
        let text = format!("{} {}", self.value(figure, format), self.error_bar(figure));
        text.trim_end().into()
    }

    /// The bytes at a level, and their error bar.
    pub fn traffic(&self, row: &Row, verdict: &Verdict, level: Level) -> [String; 2] {
        if verdict.is_only_negligible(row, level) {
            let text = self.style.paint(DIM, "negligible");
            return [self.signed(Sign::Negligible, text), String::new()];
        }
        let bytes = Interval::bytes(row, level);
        [self.value(bytes, number::bytes), self.error_bar(bytes)]
    }

    pub fn level(&self, level: Option<Level>) -> String {
        level.map_or_else(String::new, |level| self.roof(Roof::Bandwidth(level)))
    }

    fn roof(&self, roof: Roof) -> String {
        self.style.paint(roof_ink(roof), roof.name())
    }

    pub fn intensity(&self, row: &Row, verdict: &Verdict) -> String {
        if verdict.level.and_then(|level| row.bytes_at(level)) == Some(0) {
            return self.signed(Sign::NoBytes, "n/a".into());
        }
        self.figure(verdict.intensity, number::plain)
    }

    /// GFLOP/s, or the bandwidth of a row that has no FLOPs.
    pub fn rate(&self, row: &Row, verdict: &Verdict) -> String {
        match verdict.gbytes_per_s {
            Some(bandwidth) if row.flops.value().unwrap_or(0) == 0 && bandwidth.value > 0.0 => {
                self.figure(Some(bandwidth), number::bandwidth)
            }
            _ => self.figure(verdict.gflops, number::plain),
        }
    }

    pub fn bound(&self, verdict: &Verdict) -> String {
        match (verdict.elsewhere, &verdict.binding) {
            (Some((bound, _)), _) => self.elsewhere(bound),
            (_, Some(binding)) if binding.rivals.is_empty() => self.roof(binding.roof),
            (_, Some(binding)) => self.signed(Sign::Doubt, self.roof(binding.roof) + "?"),
            (None, None) => self.not_measured(),
        }
    }

    fn elsewhere(&self, bound: Bound) -> String {
        self.signed(Sign::Elsewhere, self.style.paint(ALERT, bound.name()))
    }

    pub fn percent(&self, share: Option<Interval>) -> String {
        match share {
            // Too small for a digit, and so for a second sign before the "<" of `percent`.
            Some(share) if share.estimate().is_some_and(|it| it < 0.001) => {
                number::percent(share.value)
            }
            _ => self.figure(share, number::percent),
        }
    }

    pub fn share(&self, verdict: &Verdict) -> String {
        match (verdict.elsewhere, &verdict.binding) {
            (Some((_, share)), _) => number::percent(share),
            (_, Some(binding))
                if binding.share.low < 0.001 && binding.share.estimate().is_none() =>
            {
                self.not_measured()
            }
            (_, Some(binding)) => self.percent(Some(binding.share)),
            (None, None) => self.not_measured(),
        }
    }
}
