use std::collections::BTreeSet;
use std::sync::Mutex;

use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::super::site::Formula;
use super::*;
use crate::{AccessKind, Batch, Touch};

#[derive(Default)]
struct Batches(Mutex<Vec<Batch>>);

impl Observer for Batches {
    fn observe(&self, batch: &Batch) {
        self.0.lock().unwrap().push(batch.clone());
    }
}

/// Expands each of `chunks`, after the words to skip. Returns how far each got, and the batches.
fn expand(chunks: &[(&[u64], usize)], pattern: Pattern) -> (Vec<usize>, Vec<Batch>) {
    let (batches, block) = (Arc::new(Batches::default()), BlockId(0));
    let sites = [Arc::new(Site {
        block,
        operand_bytes: 8,
        pattern,
    })];
    let mut expander = Expander::new(SpaceId::default(), LineSample::one_in(16), batches.clone());
    let done = chunks
        .iter()
        .map(|&(words, skip)| expander.chunk(words, skip, &sites))
        .collect();
    (done, batches.0.lock().unwrap().clone())
}

/// The context of thread 5, in a burst that stands for itself alone.
const IN_BURST: [u64; CONTEXT_WORDS] = [0, 5 << 32, WEIGHT_OF_ALL, 0, 0];

/// The sampled lines, and all lines.
fn lines_in(batches: &[Batch]) -> [Vec<u64>; 2] {
    let lines =
        |of: fn(&Batch) -> &Vec<Touch>| batches.iter().flat_map(of).map(|it| it.line).collect();
    [lines(|it| &it.sampled), lines(|it| &it.all)]
}

fn lines_of(records: &[u64], pattern: Pattern) -> [BTreeSet<u64>; 2] {
    let words = [&IN_BURST, records].concat();
    lines_in(&expand(&[(&words, 0)], pattern).1).map(BTreeSet::from_iter)
}

fn load(offset: i64, bytes: u32) -> Member {
    Member {
        offset,
        bytes,
        kind: AccessKind::Load,
        is_fixed: false,
        loads: true,
        thread_local: false,
    }
}

/// Its records hold the start and the stride.
fn loop_of_loads(bytes: u32) -> Pattern {
    let formula = |register| Formula {
        terms: vec![(register, 1)],
        constant: 0,
    };
    let stream = Stream {
        start: formula(0),
        stride: formula(1),
        loads: true,
        bytes,
        used: bytes,
        kind: AccessKind::Load,
    };
    Pattern::Loop {
        registers: 2,
        streams: vec![stream],
    }
}

#[test]
fn an_open_chunk_is_read_up_to_its_running_loop_and_later_from_there() {
    let open = [&IN_BURST[..], &[1, 0, 8, 0, 16, 1, 2048, 8, 16, 16]].concat();
    let mut closed = open.clone();
    closed[CONTEXT_WORDS + 9] = 24;
    let (done, batches) = expand(
        &[
            (&open, 0),
            (&[0; CONTEXT_WORDS], 0),
            (&closed, CONTEXT_WORDS + 5),
        ],
        loop_of_loads(8),
    );
    assert_eq!(done, [5, 0, 10].map(|it| CONTEXT_WORDS + it));
    assert_eq!(lines_in(&batches)[1], [0, 1, 32]);
    assert!(batches.iter().all(|batch| batch.thread_index == 5));
}

#[test]
fn a_group_touches_each_members_lines_and_only_a_burst_has_the_unsampled_ones() {
    let group = || Pattern::Group {
        members: vec![load(0, 8), load(60, 8), load(-64, 8)],
    };
    let in_burst = [&IN_BURST[..], &[1, 64]].concat();
    let (_, batches) = expand(&[(&in_burst, 0)], group());
    assert_eq!(lines_in(&batches), [vec![0], vec![1, 2, 0]]);
    assert_eq!(batches[0].executed, [(BlockId(0), 8)]);
    let (_, batches) = expand(&[(&[0, 0, WEIGHT_IN_GAP, 0, 0, 1, 64], 0)], group());
    assert_eq!(lines_in(&batches), [vec![0], vec![]]);
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

    #[test]
    fn a_loop_record_touches_the_lines_that_its_accesses_would(
        start in (1u64 << 30)..(1 << 31),
        stride in prop_oneof![-300i64..300, (-4i64..4).prop_map(|n| n * 1024)],
        bytes in 1u32..200,
        iterations in 0u64..400,
    ) {
        let whole = lines_of(&[1, start, stride as u64, 7, 7 + iterations], loop_of_loads(bytes));
        let records: Vec<_> = (0..iterations as i64).flat_map(|i| [1, start.wrapping_add_signed(i * stride)]).collect();
        let one_by_one = lines_of(&records, Pattern::Group { members: vec![load(0, bytes)] });
        prop_assert_eq!(&whole, &one_by_one);
        let [sampled, all] = whole;
        prop_assert!(all.into_iter().filter(|&it| LineSample::one_in(16).contains(it)).eq(sampled));
    }

    #[test]
    fn a_groups_spans_touch_and_dirty_the_lines_that_its_members_do(
        members in prop::collection::vec((-16i64..16, 1u32..=32, any::<bool>()), 1..4),
        addresses in prop::collection::vec((1u64 << 30)..(1 << 30) + (1 << 16), 1..2000),
        in_burst: bool,
    ) {
        // Neither watched nor learnt from.
        let burst = if in_burst { 99 << 32 | (WEIGHT_OF_ALL + 1) } else { WEIGHT_IN_GAP };
        let records = addresses.iter().flat_map(|&address| [1, address]);
        let words = Vec::from_iter([0, 0, burst, 0, 0].into_iter().chain(records));
        let kind = |stores| if stores { AccessKind::Store } else { AccessKind::Load };
        let member = |&(offset, bytes, stores): &_| Member { kind: kind(stores), ..load(offset, bytes) };
        let group = Pattern::Group { members: members.iter().map(member).collect() };
        let (_, batches) = expand(&[(&words, 0)], group);
        for least in [AccessKind::Load, AccessKind::Store] {
            let mut all = BTreeSet::new();
            for &(offset, bytes, _) in members.iter().filter(|it| kind(it.2) >= least) {
                let starts = addresses.iter().map(|it| it.wrapping_add_signed(offset));
                all.extend(starts.flat_map(|it| [it / 64, (it + u64::from(bytes) - 1) / 64]));
            }
            let lines = |of: fn(&Batch) -> &Vec<Touch>| {
                BTreeSet::from_iter(batches.iter().flat_map(of).filter(|it| it.kind >= least).map(|it| it.line))
            };
            let sampled = all.iter().copied().filter(|&it| LineSample::one_in(16).contains(it));
            prop_assert_eq!(lines(|it| &it.sampled), sampled.collect());
            prop_assert_eq!(lines(|it| &it.all), if in_burst { all } else { BTreeSet::new() });
        }
    }
}

#[test]
fn a_gather_touches_its_active_lanes_only() {
    let pattern = Pattern::Gather {
        lanes: 4,
        index_bytes: 4,
        scale: 8,
        bytes: 8,
        kind: AccessKind::Load,
    };
    let (base, back) = (85 * 64, u64::from(-256i32 as u32));
    let record = [
        1,
        base,
        0b0110,
        back << 32,
        256 | 512 << 32,
        0,
        0,
        0,
        0,
        0,
        0,
    ];
    assert_eq!(lines_of(&record, pattern)[1], BTreeSet::from([53, 117]));
}
