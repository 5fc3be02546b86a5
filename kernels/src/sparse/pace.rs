//! Tells whether the cores are at their full speed now.
//!
//! Another hardware thread of the same core, perhaps another guest's, can halve that speed for
//! seconds on end. No clock of this process shows it, but a fixed piece of work does.

use std::time::{Duration, Instant};

use super::generate::block;
use super::{Input, Layout, Options, Product};
use crate::{Error, Team};

/// Paces within this factor are the same.
pub const TOLERANCE: f64 = 1.2;

/// A small product that keeps each core's pipelines full.
pub struct ReferenceProduct<'a> {
    team: &'a Team,
    product: Product,
    x: Input,
    /// The shortest reading so far, in seconds.
    pub best: f64,
    /// What is left for waiting.
    patience: Duration,
}

impl<'a> ReferenceProduct<'a> {
    /// `best` may be known from before, or infinite.
    pub fn new(team: &'a Team, best: f64, patience: Duration) -> Result<Self, Error> {
        let (matrix, options) = (block(384 * team.threads(), 4), Options::tuned());
        Ok(Self {
            team,
            product: Product::new(&matrix, Layout::Sell, options, team)?,
            x: Input::new(matrix.cols(), &options)?,
            best,
            patience,
        })
    }

    /// The seconds that the work takes now: the median of five, to ignore interrupts and lulls.
    pub fn read(&mut self) -> f64 {
        let mut readings = [(); 5].map(|()| {
            let start = Instant::now();
            self.work();
            start.elapsed().as_secs_f64()
        });
        readings.sort_by(f64::total_cmp);
        self.best = self.best.min(readings[2]);
        readings[2]
    }

    pub fn work(&self) {
        self.product.multiply(&self.x, self.team, 8);
    }

    /// Until the pace is at its best or patience ends. Returns the last reading.
    pub fn wait(&mut self) -> f64 {
        loop {
            let (start, pace) = (Instant::now(), self.read());
            if pace <= TOLERANCE * self.best || self.patience.is_zero() {
                return pace;
            }
            self.patience = self.patience.saturating_sub(start.elapsed());
        }
    }
}
