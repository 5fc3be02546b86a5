//! Corrects for strided accesses that fell in the sampled sets more or less often than their share.

use rprof_translator::Tally;

use super::{Evidence, FACTOR, Use};

/// Of some accesses: the lines that they touched, and how many of those were sampled.
type Share = (f64, f64);

pub struct Correction {
    /// For the block's sample.
    pub factor: f64,
    /// The lines that are unaccounted for even so.
    pub unsure: f64,
    /// Those of them for which the sample has nothing.
    pub unsampled: f64,
    /// The lines that the sample stood for beyond its share.
    pub surplus: f64,
}

pub fn correction(used: Use, evidence: &Evidence, touches: f64) -> Correction {
    let leaning = used.leaning_lines * used.traced_executions;
    let columns = (
        evidence.strided.0 as f64 + leaning,
        evidence.strided.1 as f64,
    );
    let pieces = evidence.pieces.values();
    // These hit, so they have no say in the weight of the misses.
    let repeated: u64 = pieces.clone().map(|it| it.repeated + it.begun).sum();
    let touches = (touches - repeated as f64).max(0.0);
    let unbegun = |it: &Tally| ((it.lines - it.begun) as f64, (it.sampled - it.begun) as f64);
    let pieces = pieces.filter(|it| is_skewed(it)).map(unbegun);
    let tallies = pieces.chain([columns]);
    let (lines, sampled) =
        (tallies.clone()).fold((0.0, 0.0), |sum, it| (sum.0 + it.0, sum.1 + it.1));
    // A run that is cut short may have reported some whose touches are yet to come.
    let seen = sampled.min(touches);
    if seen == 0.0 {
        return Correction {
            factor: 1.0,
            unsure: lines,
            unsampled: lines,
            surplus: 0.0,
        };
    }
    let (expected, others) = (lines / FACTOR, touches - seen);
    let excess = (expected - seen).abs();
    // One factor serves the whole block, which is right only if all its accesses miss as often.
    let unsure = 0.1 * excess.min(expected) + others * (excess / touches).min(1.0);
    // The fewer the samples that stand for all, the likelier that they are the odd ones.
    let thin = (expected - seen).max(0.0).powi(2) / expected.max(1.0);
    let short = |it: Share| (it.0 - it.1 * lines / sampled).max(0.0);
    let uneven: f64 = tallies.map(short).sum();
    Correction {
        factor: (others + expected) / touches,
        unsure: (unsure + thin) * FACTOR + uneven,
        unsampled: 0.0,
        surplus: (seen - expected).max(0.0) * FACTOR,
    }
}

/// By more than chance, and than the error that every figure is given.
fn is_skewed(tally: &Tally) -> bool {
    let (expected, sampled) = (tally.lines as f64 / FACTOR, tally.sampled as f64);
    (sampled - expected).abs() > 0.03 * expected + 3.0 * expected.sqrt()
}
