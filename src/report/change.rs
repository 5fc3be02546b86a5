//! The change in one figure, as a cell.

use super::cells::Cells;
use super::number;
use super::style::DIM;
use crate::compare::{Change, Direction};

pub fn change(change: Option<Change>, cells: &Cells) -> String {
    let Some(change @ Change { old, new }) = change else {
        return cells.not_measured();
    };
    let faint = |text: &str| cells.style.paint(DIM, text);
    match (change.direction(), change.ratio()) {
        (Direction::Same, _) => faint("="),
        (Direction::Unclear, Some(ratio)) => {
            faint(&format!("({:+.0}%)", (ratio - 1.0) * 100.0).replace("-0%", "+0%"))
        }
        (Direction::Unclear, None) => faint("?"),
        (_, Some(ratio)) => number::change(ratio),
        (Direction::Grew, None) if !(new.low / old.high).is_finite() => "from 0".into(),
        // One of the two is only a bound, and so is the change.
        (Direction::Grew, None) => format!(">{}", number::change(new.low / old.high)),
        (Direction::Shrank, None) => format!("<{}", number::change(new.high / old.low)),
    }
}
