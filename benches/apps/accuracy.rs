//! How near the traffic of hot rows is to the reference.

use rprof::model::{self, NEGLIGIBLE_TRAFFIC};
use rprof::profile::{Level, Profile};

use crate::reference::{Reference, rows, share_of_time};
use crate::support::median;

const HOT_SHARE: f64 = 0.02;

/// One row's traffic at one level.
struct Figure {
    /// Over the reference.
    ratio: f64,
    /// Of its error bar, relative to its value.
    half_width: f64,
    /// In the reference.
    is_negligible: bool,
}

impl Figure {
    fn factor(&self) -> f64 {
        self.ratio.max(1.0 / self.ratio)
    }

    fn is_covered(&self) -> bool {
        (self.ratio - 1.0).abs() <= self.half_width * self.ratio
    }
}

pub struct Accuracy {
    pub name: &'static str,
    tolerance: f64,
    figures: Vec<Figure>,
    rows: usize,
    with_rivals: usize,
    unknown: usize,
}

impl Accuracy {
    pub fn new(name: &'static str, tolerance: f64) -> Self {
        Self {
            name,
            tolerance,
            figures: Vec::new(),
            rows: 0,
            with_rivals: 0,
            unknown: 0,
        }
    }

    /// Prints what is amiss.
    pub fn add(&mut self, profile: &Profile, reference: &Reference) {
        for row in rows(profile).filter(|row| share_of_time(row, profile) >= HOT_SHARE) {
            let say = |what: String| println!("    {}: {:.50}: {what}", self.name, row.name);
            let verdict = model::judge(row, &profile.machine);
            self.rows += 1;
            if let Some(binding) = verdict.binding.filter(|it| !it.rivals.is_empty()) {
                self.with_rivals += 1;
                say(format!(
                    "{:?} has the rivals {:?}",
                    binding.roof, binding.rivals
                ));
            }
            for level in [Level::L2, Level::L3, Level::Dram] {
                let Some(truth) = reference.bytes(row, level) else {
                    self.unknown += 1;
                    say("not in the reference".into());
                    break;
                };
                let roof = profile
                    .machine
                    .bandwidth_roof(level.name(), verdict.threads);
                let could_move = 1e9 * roof.unwrap_or(0.0) * row.seconds.value().unwrap_or(0.0);
                let bytes = row.bytes_at(level).unwrap_or(0) as f64;
                if truth.max(bytes) <= NEGLIGIBLE_TRAFFIC * could_move {
                    continue;
                }
                let (ratio, half_width) =
                    (bytes / truth, row.traffic(level).error().unwrap_or(0.0));
                if (ratio - 1.0).abs() > self.tolerance {
                    let (level, share) = (level.name(), 100.0 * truth / could_move);
                    say(format!(
                        "{level} is {ratio:.2} ±{:.0}% of the reference, at {share:.0}% of the roof",
                        100.0 * half_width
                    ));
                }
                self.figures.push(Figure {
                    ratio,
                    half_width,
                    is_negligible: truth <= NEGLIGIBLE_TRAFFIC * could_move,
                });
            }
        }
    }

    /// Prints the totals, and returns whether they meet the targets.
    pub fn conclude(&self) -> bool {
        let share = |is_so: &dyn Fn(&Figure) -> bool| {
            self.figures.iter().filter(|it| is_so(it)).count() as f64 / self.figures.len() as f64
        };
        let near = share(&|it| (it.ratio - 1.0).abs() <= self.tolerance);
        let covered = share(&Figure::is_covered);
        let factors = self.figures.iter().map(Figure::factor);
        let notable = self.figures.iter().filter(|it| !it.is_negligible);
        let worst_notable = notable.map(Figure::factor).fold(1.0, f64::max);
        let (typical, worst) = (median(factors.clone()), factors.fold(1.0, f64::max));
        let half_width = median(self.figures.iter().map(|it| it.half_width));
        println!(
            "{}: {} figures of {} rows",
            self.name,
            self.figures.len(),
            self.rows
        );
        println!(
            "  within {:.0}%: {:.1}%",
            100.0 * self.tolerance,
            100.0 * near
        );
        println!(
            "  off by a factor of: median {typical:.3}, worst {worst:.2}, and {worst_notable:.2} where the reference is not negligible"
        );
        println!(
            "  covered by the bar: {:.1}%, median half-width {:.1}%",
            100.0 * covered,
            100.0 * half_width
        );
        println!(
            "  rows with a rival roof: {}, not in the reference: {}",
            self.with_rivals, self.unknown
        );
        near >= 0.9
            && worst < 2.0
            && covered >= 0.9
            && half_width <= 0.1
            && 20 * self.with_rivals <= self.rows
    }
}
