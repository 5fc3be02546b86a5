use std::collections::BTreeSet;
use std::sync::Mutex;

use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::super::site::Formula;
use super::*;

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
    let sites = [Arc::new(Site { block, pattern })];
    let mut expander = Expander::new(SpaceId::default(), batches.clone());
    let done = chunks
        .iter()
        .map(|&(words, skip)| expander.chunk(words, skip, &sites))
        .collect();
    (done, batches.0.lock().unwrap().clone())
}

fn lines_in(batches: &[Batch]) -> impl Iterator<Item = u64> {
    batches
        .iter()
        .flat_map(|batch| &batch.touches)
        .map(|touch| touch.line)
}

fn lines_of(words: &[u64], pattern: Pattern) -> BTreeSet<u64> {
    lines_in(&expand(&[(words, 0)], pattern).1).collect()
}

fn single_load(bytes: u32) -> Pattern {
    Pattern::Single {
        bytes,
        kind: AccessKind::Load,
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
        bytes,
        kind: AccessKind::Load,
    };
    Pattern::Loop {
        registers: 2,
        streams: vec![stream],
    }
}

#[test]
fn an_open_chunk_is_read_up_to_its_running_loop_and_later_from_there() {
    let lane = 5 << 32;
    let open = [0, lane, 1, 0, 8, 0, 256, 1, 2048, 8, 256, 256];
    let mut closed = open;
    closed[11] = 512;
    let (done, batches) = expand(&[(&open, 0), (&[0, 0], 0), (&closed, 7)], loop_of_loads(8));
    assert_eq!(done, [7, 2, 12]);
    assert_eq!(Vec::from_iter(lines_in(&batches)), [21, 53]);
    assert!(batches.iter().all(|batch| batch.lane == 5));
}

#[test]
fn a_leaning_site_reports_as_many_samples_as_it_made_touches() {
    let mut burst = vec![0, IN_BURST.into()];
    burst.extend((0..400).flat_map(|step| [1, 64 + 128 * step]));
    let unsampled = [0, 0, 1, 64];
    let (_, batches) = expand(&[(&burst, 0), (&unsampled, 0)], single_load(64));
    let sampled = batches
        .iter()
        .flat_map(|it| &it.skews)
        .map(|it| it.1.sampled);
    assert_eq!((sampled.sum(), lines_in(&batches).count()), (25u64, 25));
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
        let one_by_one = lines_of(&records, single_load(bytes));
        prop_assert_eq!(whole, one_by_one);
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
    assert_eq!(lines_of(&record, pattern), BTreeSet::from([53, 117]));
}
