//! What could be done about a row, and how much of its time each step would save.

mod callees;
mod calls;
pub mod finding;
mod fix;
mod instructions;
mod latency;
pub mod row;
mod stalls;
mod traffic;
pub mod vectors;

pub use finding::Finding;
use fix::{Fix, Gain};

use super::results::Stage;
use super::split::{Slice, Split};
use crate::profile::detail::Role;

/// A fix that gains this much leaves no need for a last resort.
const GOOD_GAIN: f64 = 1.3;

type Proposal = for<'a> fn(&'a Slice<'a>, &'a Split<'a>) -> Option<Fix<'a>>;

/// Each comes before those that it is easier than.
const PROPOSALS: [Proposal; 20] = [
    stalls::avoid_sharing,
    stalls::flush_denormals,
    stalls::remove_branches,
    calls::hoist,
    calls::specialise,
    calls::inline,
    traffic::pad_arrays,
    latency::prefetch,
    traffic::unit_stride,
    traffic::block_for_cache,
    traffic::streaming_stores,
    latency::huge_pages,
    latency::numa_placement,
    vectors::lengthen_loops,
    instructions::break_dependency,
    instructions::avoid_divide,
    instructions::optimise,
    vectors::vectorize,
    vectors::use_fma,
    instructions::fewer_instructions,
];

/// The steps that need no more threads. Several parts may each have one of the same kind.
pub fn findings<'a>(split: &'a Split) -> Vec<Finding<'a>> {
    let own_code = split.sound_slices().filter(|it| it.role() == Role::Program);
    let of_parts = own_code.flat_map(|slice| {
        let fixes = worthwhile(slice, split).into_iter();
        fixes.map(|(fix, gain)| Finding {
            kind: fix.kind,
            stage: Stage::Code,
            // Pages are a matter of the whole program, and a callee is in no row of its caller's.
            is_local: fix.kind != "huge-pages"
                && fix.others.iter().all(|it| it.slice.is_around(slice)),
            saved: gain.saved,
            most_saved: gain.most_saved,
            is_promised: gain.is_promised,
            place: slice.part,
            site: fix.site.filter(|it| it.line.is_some()),
            also: Vec::new(),
            evidence: fix.evidence,
            step: fix.step,
            next_limit: slice.work.has_all_traffic.then_some(gain.next_limit),
        })
    });
    let of_row = [
        row::fuse_loops(split),
        row::avoid_page_faults(split),
        row::balance_threads(split),
    ];
    of_parts.chain(of_row.into_iter().flatten()).collect()
}

fn worthwhile<'a>(slice: &'a Slice, split: &'a Split) -> Vec<(Fix<'a>, Gain)> {
    let mut fixes: Vec<(Fix, Gain)> = Vec::new();
    for fix in PROPOSALS.iter().filter_map(|propose| propose(slice, split)) {
        let easier =
            (fixes.iter()).filter(|it| it.0.easier_than.contains(&fix.kind) && !it.0.is_open_ended);
        let easy = easier.fold(0.0, |most, it| it.1.speedup.max(most));
        // A fix is advised beside an easier one only if it gains as much again.
        let to_beat = easy * easy;
        let gain = fix.gain(slice, split.rates);
        fixes.extend(gain.filter(|it| it.speedup > to_beat).map(|it| (fix, it)));
    }
    let is_good = |(fix, gain): &(Fix, Gain)| {
        !fix.is_last_resort && !fix.is_open_ended && gain.speedup >= GOOD_GAIN
    };
    if fixes.iter().any(is_good) {
        fixes.retain(|it| !it.0.is_last_resort);
    }
    fixes
}
