//! How near the model's time for each hot loop is to its native time.

use rprof::model::Analyser;
use rprof::profile::{Profile, Row};

use crate::reference::share_of_time;
use crate::support::median;

const HOT_SHARE: f64 = 0.02;
const TOLERANCE: f64 = 0.25;
const TARGET: f64 = 0.8;

/// Predicted over native time, for each loop. It is 0 where there is no prediction.
#[derive(Default)]
pub struct Predictions(Vec<f64>);

fn is_near(ratio: f64) -> bool {
    (ratio - 1.0).abs() <= TOLERANCE
}

impl Predictions {
    /// Prints what is amiss. Only a profile with a native pass has times to compare with.
    pub fn add(&mut self, profile: &Profile) {
        let analyser = Analyser::new(profile);
        let is_hot = |row: &&Row| share_of_time(row, profile) >= HOT_SHARE;
        let loops = profile.loops.iter().filter(|_| profile.passes.len() > 1);
        for row in loops.filter(is_hot) {
            let predicted = analyser.analyse(row).predicted_seconds;
            let times = predicted.zip(row.seconds.value());
            let ratio = times.map_or(0.0, |(predicted, native)| predicted / native);
            if !is_near(ratio) {
                println!("    {:.50}: predicted at {ratio:.2} of its time", row.name);
            }
            self.0.push(ratio);
        }
    }

    /// Prints the totals, and returns whether they meet the target.
    pub fn conclude(&self) -> bool {
        let (all, near) = (
            self.0.len(),
            self.0.iter().filter(|&&it| is_near(it)).count(),
        );
        if all > 0 {
            println!(
                "predicted within {:.0}% of native: {near} of {all} loops, with a median ratio of {:.2}",
                100.0 * TOLERANCE,
                median(self.0.iter().copied())
            );
        }
        near as f64 >= TARGET * all as f64
    }
}
