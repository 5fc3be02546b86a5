//! Finds the caches' real sizes in the sweep of bandwidth against working set.

use crate::plan::Figure;
use crate::run::Timed;
use crate::{Cache, SizePoint};

/// A plateau is this many points within `FLAT` of its median, and `STEP` times the next one.
const POINTS: usize = 3;
const FLAT: f64 = 1.15;
const STEP: f64 = 1.25;

/// A claim stands if it is off by no more than this. Replacement policies blur an edge, and
/// neighbours often take over half of a shared cache.
const TOLERANCE: f64 = 3.0;
/// A claim that is off by this much is replaced.
const PLAINLY_WRONG: f64 = 4.5;
/// How far the first edge may be from the size of L1.
const L1_TOLERANCE: f64 = 2.0;
/// How closely separate repeats must agree: one step of the sweep.
const AGREEMENT: f64 = 1.5;

pub fn check_caches(caches: &mut [Cache], timed: &[Timed]) {
    let curve = |first: usize, step: usize| -> Option<Vec<SizePoint>> {
        let point = |timed: &Timed| {
            let Figure::Size(bytes) = timed.trial.figure else {
                return None;
            };
            let rates = timed.rates.iter().copied().skip(first).step_by(step);
            let per_iteration = timed.trial.kernel.work().load_bytes as f64;
            Some(rates.max_by(f64::total_cmp).map(|rate| SizePoint {
                bytes,
                gbytes_per_s: rate * per_iteration / 1e9,
            }))
        };
        timed.iter().filter_map(point).collect()
    };
    if let (Some(best), Some(even), Some(odd)) = (curve(0, 1), curve(0, 2), curve(1, 2)) {
        correct(caches, &best, [&even, &odd]);
    }
}

/// `halves` are the curves of two separate sets of repeats.
fn correct(caches: &mut [Cache], best: &[SizePoint], halves: [&[SizePoint]; 2]) {
    let levels = caches.len();
    // A plateau too many is a level that the OS hides, and any of the edges may be its edge.
    if edges(best, levels + 1).iter().all(Option::is_some) {
        return;
    }
    let (best, [even, odd]) = (edges(best, levels), halves.map(|half| edges(half, levels)));
    // No OS is wrong about L1. If the first edge is not its edge, the rest are misplaced too.
    let is_l1 = |edge: f64| (edge / caches[0].bytes as f64).ln().abs() < L1_TOLERANCE.ln();
    if !best.first().is_some_and(|edge| edge.is_some_and(is_l1)) {
        return;
    }
    let mut nearer = 0.0;
    for (index, cache) in caches.iter_mut().enumerate() {
        let held_nearer = if cache.victim { nearer } else { 0.0 };
        let size = |edges: &[Option<f64>]| Some(edges[index]? - held_nearer).filter(|&s| s > 0.0);
        cache.measured_bytes = size(&best).map(|bytes| bytes as u64);
        if let (Some(measured), Some(a), Some(b)) = (size(&best), size(&even), size(&odd)) {
            let claimed = cache.bytes as f64;
            let (low, high) = (a.min(b).min(measured), a.max(b).max(measured));
            let bytes = blended_size(claimed, measured);
            if bytes != claimed && high <= low * AGREEMENT {
                // Whole pages for each way, as the cache model's sampling of sets expects.
                let unit = u64::from(cache.ways.max(1)) * crate::work::PAGE;
                cache.claimed_bytes = Some(cache.bytes);
                cache.bytes = (bytes as u64).next_multiple_of(unit);
            }
        }
        nearer = cache.bytes as f64;
    }
}

/// The size moves from the claim to the measure by degrees. With a single threshold, the noise of
/// a machine near it would halve or double the cache from one probe to the next.
fn blended_size(claimed: f64, measured: f64) -> f64 {
    let off = (measured / claimed).ln().abs();
    let trust = (off - TOLERANCE.ln()) / (PLAINLY_WRONG / TOLERANCE).ln();
    claimed * (measured / claimed).powf(trust.clamp(0.0, 1.0))
}

/// For each level, the working set at which half of the loads miss it, if the curve shows that.
fn edges(curve: &[SizePoint], levels: usize) -> Vec<Option<f64>> {
    let logs: Vec<f64> = curve.iter().map(|point| point.gbytes_per_s.ln()).collect();
    let Some((_, starts)) = segment(&logs, levels + 1) else {
        return vec![None; levels];
    };
    let plateau = |index: usize| {
        let logs = &logs[starts[index]..*starts.get(index + 1).unwrap_or(&logs.len())];
        let median = median(logs);
        let flat = logs.iter().filter(|log| (*log - median).abs() < FLAT.ln());
        (flat.count() >= POINTS).then(|| median.exp())
    };
    let plateaus: Option<Vec<f64>> = (0..=levels).map(plateau).collect();
    // With a plateau missing, the others cannot be told which level they belong to.
    let Some(plateaus) = plateaus.filter(|p| p.windows(2).all(|p| p[0] > p[1] * STEP)) else {
        return vec![None; levels];
    };
    let edge = |pair: &[f64]| {
        let halfway = 2.0 / (1.0 / pair[0] + 1.0 / pair[1]);
        let last = curve.iter().rposition(|p| p.gbytes_per_s >= halfway)?;
        let (inside, outside) = (curve[last], curve.get(last + 1)?);
        let slower = |gbytes_per_s: f64| 1.0 / gbytes_per_s - 1.0 / inside.gbytes_per_s;
        let share = slower(halfway) / slower(outside.gbytes_per_s);
        Some(inside.bytes as f64 * (outside.bytes as f64 / inside.bytes as f64).powf(share))
    };
    plateaus.windows(2).map(edge).collect()
}

/// Splits `values` into `count` runs that each stay closest to their median. Gives the summed
/// distance, and where each run starts.
fn segment(values: &[f64], count: usize) -> Option<(f64, Vec<usize>)> {
    let distance = |run: &[f64]| {
        let median = median(run);
        run.iter().map(|value| (value - median).abs()).sum::<f64>()
    };
    if values.len() < count * POINTS {
        return None;
    }
    if count == 1 {
        return Some((distance(values), vec![0]));
    }
    let split_at = |last: usize| {
        let (before, mut starts) = segment(&values[..last], count - 1)?;
        starts.push(last);
        Some((before + distance(&values[last..]), starts))
    };
    let splits = (0..=values.len() - POINTS).filter_map(split_at);
    splits.min_by(|a, b| a.0.total_cmp(&b.0))
}

fn median(values: &[f64]) -> f64 {
    let mut sorted = values.to_vec();
    sorted.sort_by(f64::total_cmp);
    sorted[sorted.len() / 2]
}

#[cfg(test)]
mod tests {
    use super::*;

    const MIB: u64 = 1 << 20;

    /// The sweep of a machine with 32 KiB, 512 KiB and `l3` bytes of ideal caches.
    fn sweep(l3: u64) -> Vec<SizePoint> {
        let sizes = (12..28).flat_map(|power| [2 << power, 3 << power]);
        let point = |bytes| {
            let levels = [(32 << 10, 178.0), (512 << 10, 89.0), (l3, 62.0)];
            let level = levels.iter().find(|level| bytes <= level.0);
            SizePoint {
                bytes,
                gbytes_per_s: level.map_or(16.0, |level| level.1),
            }
        };
        sizes.map(point).collect()
    }

    fn corrected(claimed_l3: u64, even: u64, odd: u64) -> Vec<Cache> {
        let mut caches = Vec::from([32 << 10, 512 << 10, claimed_l3].map(|bytes| Cache {
            bytes,
            ways: 8,
            ..Cache::default()
        }));
        correct(
            &mut caches,
            &sweep(even.max(odd)),
            [&sweep(even), &sweep(odd)],
        );
        caches
    }

    #[test]
    fn true_claims_are_confirmed_and_kept() {
        for cache in corrected(32 * MIB, 32 * MIB, 32 * MIB) {
            let measured = cache.measured_bytes.unwrap();
            assert!((cache.bytes..cache.bytes * 3 / 2).contains(&measured));
            assert_eq!(cache.claimed_bytes, None);
        }
    }

    #[test]
    fn a_guest_that_claims_the_whole_host_l3_is_corrected() {
        let l3 = &corrected(256 * MIB, 32 * MIB, 32 * MIB)[2];
        assert_eq!(l3.claimed_bytes, Some(256 * MIB));
        assert!((32 * MIB..48 * MIB).contains(&l3.bytes));
    }

    #[test]
    fn a_little_noise_never_moves_the_size_much() {
        assert_eq!(
            [17.0, 24.0, 34.0].map(|it| blended_size(48.0, it)),
            [48.0; 3]
        );
        for measured in (0..500).map(|step| 4.0 * 1.01_f64.powi(step)) {
            let step = blended_size(48.0, measured * 1.01) / blended_size(48.0, measured);
            assert!((1.0..1.05).contains(&step), "{measured}");
        }
    }

    #[test]
    fn repeats_that_disagree_correct_nothing() {
        assert_eq!(corrected(256 * MIB, 32 * MIB, 8 * MIB)[2].bytes, 256 * MIB);
    }

    #[test]
    fn a_level_that_the_os_hides_is_not_taken_for_another() {
        let (mut caches, sweep) = (corrected(32 * MIB, 0, 0), sweep(32 * MIB));
        caches.pop();
        let claimed = caches.clone();
        correct(&mut caches, &sweep, [&sweep, &sweep]);
        assert_eq!(caches, claimed);
    }

    #[test]
    fn a_missing_plateau_corrects_nothing() {
        for cache in corrected(256 * MIB, 0, 0) {
            assert_eq!((cache.measured_bytes, cache.claimed_bytes), (None, None));
        }
    }
}
