//! Every block that ran, over all threads and processes.

use std::collections::BTreeMap;
use std::sync::Arc;

use rprof_translator::{Cost, Count};

use crate::measure::instrument::Traffic;
use crate::measure::place::{Module, Place};

#[derive(Clone, Default)]
pub struct Work {
    /// By [`rprof_translator::Mode`].
    pub cost: [Cost; 2],
    pub traffic: Traffic,
}

impl Work {
    pub fn add(&mut self, other: &Self) {
        self.cost
            .iter_mut()
            .zip(&other.cost)
            .for_each(|(cost, other)| cost.add(other, 1));
        self.traffic.add(&other.traffic);
    }

    pub fn total(&self) -> Cost {
        let mut total = self.cost[0].clone();
        total.add(&self.cost[1], 1);
        total
    }

    pub fn bytes(&self) -> f64 {
        self.cost.iter().map(|cost| cost.bytes() as f64).sum()
    }
}

#[derive(Clone, Default)]
pub struct BlockAccount {
    pub bytes: Arc<[u8]>,
    pub traffic: Traffic,
    pub flops: f64,
    /// By mode.
    executions: [i64; 2],
    /// What does not follow from the executions, by instruction and mode.
    extras: Vec<(u16, usize, Cost)>,
}

impl BlockAccount {
    pub fn executions(&self) -> i64 {
        self.executions[0].saturating_add(self.executions[1])
    }

    /// Adds all that the block's instruction `index`, of fixed cost `each`, has done.
    pub fn add_instruction(&self, index: u16, each: &Cost, work: &mut Work) {
        work.cost
            .iter_mut()
            .zip(self.executions)
            .for_each(|(cost, times)| cost.add(each, times));
        for (_, mode, extra) in self.extras.iter().filter(|(at, ..)| *at == index) {
            work.cost[*mode].add(extra, 1);
        }
    }

    fn count(&mut self, count: &Count) {
        let mode = count.mode as usize;
        self.flops += count.cost.total_flops() as f64 * count.times as f64;
        let Some(index) = count.instruction else {
            self.executions[mode] = self.executions[mode].saturating_add(count.times);
            return;
        };
        let known = self
            .extras
            .iter()
            .position(|extra| (extra.0, extra.1) == (index, mode));
        let position = known.unwrap_or_else(|| {
            self.extras.push((index, mode, Cost::default()));
            self.extras.len() - 1
        });
        self.extras[position].2.add(count.cost, count.times);
    }
}

#[derive(Clone, Default)]
pub struct Executed {
    /// By offset.
    pub modules: BTreeMap<Module, BTreeMap<u64, BlockAccount>>,
}

impl Executed {
    pub fn count(&mut self, place: &Place, count: &Count) {
        let blocks = self.modules.entry(place.module.clone()).or_default();
        let block = blocks.entry(place.offset).or_insert_with(|| BlockAccount {
            bytes: count.code.bytes.clone(),
            ..BlockAccount::default()
        });
        if block.bytes == count.code.bytes {
            block.count(count);
        } else {
            // Rewritten code is booked to the first instruction of what was there before.
            block.count(&Count {
                instruction: Some(0),
                ..*count
            });
        }
    }

    pub fn add_traffic(&mut self, place: &Place, traffic: &Traffic) {
        if let Some(block) = self
            .modules
            .get_mut(&place.module)
            .and_then(|blocks| blocks.get_mut(&place.offset))
        {
            block.traffic.add(traffic);
        }
    }
}
