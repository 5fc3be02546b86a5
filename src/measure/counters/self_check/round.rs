//! One run of the self-check's load, as the counters read it.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::breakpoints;
use crate::measure::counters::figures::set_figure;
use crate::measure::counters::verdict::{Known, Verdict};
use crate::measure::counters::{Quantity, Setup};
use crate::measure::reading::Readings;
use crate::profile::{Level, Row, Source};

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Round {
    pub loops: Vec<Known>,
    /// By region.
    pub readings: BTreeMap<String, Readings>,
    /// Why some of its work went unseen, if any did.
    pub uncounted: Option<String>,
}

impl Round {
    pub fn verdict(&self, setup: &Setup) -> Verdict {
        if let Some(why) = &self.uncounted {
            return Verdict::failed(why.clone());
        }
        let plan = match setup.set.is_for_one_program() {
            true => &breakpoints::moved(&setup.plan).0,
            false => &setup.plan,
        };
        let row = |(name, readings): (&String, &Readings)| {
            let mut row = Row {
                name: name.clone(),
                ..Row::default()
            };
            let threads: Vec<_> = readings.threads.iter().map(Vec::as_slice).collect();
            plan.fill(&mut row, &threads);
            if let Some(bytes) = setup
                .uncore
                .iter()
                .find_map(|it| it.bytes(&readings.uncore))
            {
                set_figure(
                    &mut row,
                    Quantity::Bytes(Level::Dram),
                    bytes,
                    Source::Counters,
                );
            }
            row
        };
        setup.judge(&self.loops, &Vec::from_iter(self.readings.iter().map(row)))
    }
}
