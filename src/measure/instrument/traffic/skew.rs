//! Corrects for strided accesses that fell in the sampled sets more or less often than their share.

use super::{Evidence, FACTOR, Use};

/// Of some accesses: the lines that they touched, and how many of those were sampled.
type Tally = (f64, f64);

/// Returns a factor for the block's sample, and how many lines are unaccounted for even so.
pub fn correction(used: Use, evidence: &Evidence, touches: f64) -> (f64, f64) {
    let tally = |&(lines, sampled): &(u64, u64)| (lines as f64, sampled as f64);
    let mut columns = tally(&evidence.strided);
    columns.0 += used.leaning_lines * used.traced_executions;
    let pieces = evidence.pieces.iter().map(tally).filter(is_skewed);
    let tallies = pieces.chain([columns]);
    let (lines, sampled) =
        (tallies.clone()).fold((0.0, 0.0), |sum, it| (sum.0 + it.0, sum.1 + it.1));
    // A run that is cut short may have reported some whose touches are yet to come.
    let seen = sampled.min(touches);
    if seen == 0.0 {
        return (1.0, lines);
    }
    let (expected, others) = (lines / FACTOR, touches - seen);
    let excess = (expected - seen).abs();
    // One factor serves the whole block, which is right only if all its accesses miss as often.
    let unsure = 0.1 * excess.min(expected) + others * (excess / touches).min(1.0);
    let short = |it: Tally| (it.0 - it.1 * lines / sampled).max(0.0);
    let uneven: f64 = tallies.map(short).sum();
    ((others + expected) / touches, unsure * FACTOR + uneven)
}

/// By more than chance, and than the error that every figure is given.
fn is_skewed(&(lines, sampled): &Tally) -> bool {
    let expected = lines / FACTOR;
    (sampled - expected).abs() > 0.03 * expected + 3.0 * expected.sqrt()
}
