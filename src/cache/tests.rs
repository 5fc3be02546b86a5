use rprof_translator::LineSample;

use super::Kind::*;
use super::*;
use crate::profile::Cache;

const KIB: u64 = 1 << 10;
const MIB: u64 = 1 << 20;

fn cache(level: u8, bytes: u64, ways: u32, instances: u32) -> Cache {
    Cache {
        level,
        bytes,
        ways,
        line_bytes: 64,
        instances,
        ..Cache::default()
    }
}

/// All of L1, and one set in 16 of 1 MiB of L2 and 8 MiB of L3.
struct Model {
    l1: L1,
    outer: Outer,
    /// Bytes that came from another core.
    passed: u64,
}

impl Model {
    fn new(victim: bool) -> Self {
        let l3 = Cache {
            victim,
            ..cache(3, 8 * MIB, 16, 1)
        };
        Self {
            l1: L1::new(&cache(1, 32 * KIB, 8, 4)),
            outer: Outer::new(&[cache(2, MIB, 16, 4), l3], 16, 1).unwrap(),
            passed: 0,
        }
    }

    /// Walks arrays of `bytes` each together. Returns the bytes beyond each cache.
    fn sweep(&mut self, thread: u16, kinds: &[Kind], bytes: u64) -> [u64; 3] {
        let (sample, mut moved) = (LineSample::one_in(16), [0; 3]);
        self.outer.switch_to(thread);
        for line in 0..bytes / LINE_BYTES {
            for (array, &kind) in (0..).zip(kinds) {
                let line = array << 22 | line;
                moved[0] += self.l1.access(Access { line, kind }).bytes();
                if sample.contains(line) {
                    let outcome = self
                        .outer
                        .access(Access { line, kind }, sample.colour(line));
                    moved[1] += 16 * outcome.moved[0].bytes();
                    moved[2] += 16 * outcome.moved[1].bytes();
                    self.passed += 16 * LINE_BYTES * u64::from(outcome.is_from_another_core);
                }
            }
        }
        moved
    }

    fn steady_sweep(mut self, kinds: &[Kind], bytes: u64) -> [u64; 3] {
        (0..3).for_each(|_| _ = self.sweep(0, kinds, bytes));
        self.sweep(0, kinds, bytes)
    }
}

fn steady_sweep(kinds: &[Kind], bytes: u64) -> [u64; 3] {
    Model::new(false).steady_sweep(kinds, bytes)
}

#[test]
fn arrays_larger_than_cache_move_the_textbook_bytes() {
    let n = 64 * MIB;
    assert_eq!(steady_sweep(&[Load, Load, Store], n), [4 * n; 3]);
    assert_eq!(steady_sweep(&[Load, Load, Stream(64)], n), [3 * n; 3]);
    assert_eq!(steady_sweep(&[Store], 2 * n), [4 * n; 3]);
    assert_eq!(steady_sweep(&[Load, Overwrite], n), [2 * n; 3]);
}

#[test]
fn a_working_set_moves_nothing_beyond_the_level_that_holds_it() {
    assert_eq!(steady_sweep(&[Store], 16 * KIB), [0, 0, 0]);
    assert_eq!(steady_sweep(&[Store], 256 * KIB), [512 * KIB, 0, 0]);
    assert_eq!(steady_sweep(&[Load], 3 * MIB), [3 * MIB, 3 * MIB, 0]);
}

#[test]
fn l1_loses_all_of_a_sweep_that_is_a_little_too_large_and_l3_keeps_most() {
    assert_eq!(steady_sweep(&[Load], 36 * KIB)[0], 36 * KIB);
    let missed = Model::new(true).steady_sweep(&[Load], 10 * MIB)[2];
    assert!((MIB..3 * MIB).contains(&missed), "{missed}");
}

#[test]
fn l2_begins_to_miss_before_it_is_full_since_pages_fall_where_they_may() {
    // A line stays if under 16 of the other 255 pages share its colour, one of 16.
    let share = steady_sweep(&[Load], MIB)[1] as f64 / MIB as f64;
    assert!((share - 0.53).abs() < 0.05, "{share}");
}

#[test]
fn threads_share_the_last_level_alone() {
    let mut model = Model::new(false);
    model.sweep(0, &[Load], 64 * KIB);
    assert_eq!(model.sweep(7, &[Load], 64 * KIB)[1..], [64 * KIB, 0]);
    assert_eq!(model.passed, 0);
}

#[test]
fn a_line_that_one_core_writes_and_another_reads_is_passed_each_time() {
    let (mut model, n) = (Model::new(false), 16 * KIB);
    model.sweep(1, &[Load], n);
    for round in 1..4 {
        model.sweep(0, &[Store], n);
        assert_eq!(model.sweep(1, &[Load], n)[1..], [n, 0]);
        assert_eq!(model.passed, round * n);
    }
    assert_eq!(model.sweep(1, &[Load], n)[1..], [0, 0]);
}

#[test]
fn a_victim_cache_holds_what_its_l2s_do_besides() {
    let dram = |victim| {
        let mut model = Model::new(victim);
        (0..4).for_each(|thread| model.outer.switch_to(thread));
        model.steady_sweep(&[Load], 10 * MIB)[2]
    };
    assert!(dram(true) == 0 && dram(false) > 2 * MIB);
}
