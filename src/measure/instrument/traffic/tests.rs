use rprof_translator::Tally;

use super::*;
use crate::cache::Flow;
use crate::measure::instrument::evidence::Sample;

/// `misses` of 1,000 touches in each window.
fn evidence(misses: &[u64]) -> Evidence {
    let mut evidence = Evidence::default();
    for (window, misses) in (1..).zip(misses) {
        evidence.add(
            window,
            Sample {
                touches: 1000,
                flows: [Flow {
                    bytes: misses * 64,
                    ..Flow::default()
                }; 3],
            },
            true,
        );
    }
    evidence
}

fn estimate(used: Use, evidence: &Evidence) -> (u64, f64) {
    let mut traffic = Traffic::default();
    traffic.add_block(used, Some(evidence));
    traffic.at(2).unwrap()
}

const TENTH_TRACED: Use = Use {
    bytes: 1e8,
    traced_bytes: 1e7,
    traced_executions: 0.0,
    executions: 0,
    stored_bytes: 0.0,
    leaning_lines: 0.0,
};

#[test]
fn steady_windows_scale_by_sets_and_by_executions() {
    let (bytes, error) = estimate(TENTH_TRACED, &evidence(&[1000; 4]));
    assert_eq!(bytes, 4000 * 64 * 32 * 10);
    assert!(error < SET_SAMPLING_ERROR + 0.04, "{error}");
}

#[test]
fn bursts_widen_the_error() {
    assert!(estimate(TENTH_TRACED, &evidence(&[0, 1000, 0, 0])).1 > 1.0);
}

#[test]
fn a_column_walk_inside_the_sample_is_not_multiplied() {
    let mut walk = evidence(&[1000]);
    walk.strided = (1000, 1000);
    assert_eq!(
        estimate(
            Use {
                bytes: 8000.0,
                traced_bytes: 8000.0,
                ..Use::default()
            },
            &walk
        )
        .0,
        64_000
    );
}

#[test]
fn a_column_walk_outside_the_sample_is_within_the_error() {
    let mut walk = Evidence::default();
    walk.strided = (1_000_000, 0);
    let (bytes, error) = estimate(
        Use {
            bytes: 8e6,
            traced_bytes: 8e6,
            ..Use::default()
        },
        &walk,
    );
    assert!(bytes as f64 * (1.0 + error) >= 64e6);
}

#[test]
fn a_column_walk_that_no_burst_met_in_its_region_is_within_the_error() {
    let used = Use {
        bytes: 8e6,
        traced_bytes: 8e6,
        traced_executions: 1e6,
        executions: 1_000_000,
        stored_bytes: 0.0,
        leaning_lines: 1.0,
    };
    let mut traffic = Traffic::default();
    traffic.add_block(used, None);
    let (bytes, error) = traffic.at(2).unwrap();
    assert!(bytes as f64 * (1.0 + error) >= 64e6);
}

#[test]
fn pieces_get_their_weight_only_if_the_sample_leans_beyond_chance() {
    let used = Use {
        bytes: 8000.0,
        traced_bytes: 8000.0,
        ..Use::default()
    };
    let with = |pieces: &[(u64, u64)]| {
        let mut rows = evidence(&[1000]);
        for (number, &(lines, sampled)) in pieces.iter().enumerate() {
            rows.add_pieces(
                number,
                Tally {
                    lines,
                    sampled,
                    ..Tally::default()
                },
            );
        }
        estimate(used, &rows)
    };
    assert_eq!(with(&[(31_000, 1000)]), with(&[]));
    assert_eq!(with(&[(4000, 1000)]).0, 4000 * 64);
    // The stream that was never sampled may miss where the other does not.
    let (bytes, error) = with(&[(4000, 1000), (4000, 0)]);
    assert!(bytes as f64 * (1.0 - error) <= 4000.0 * 64.0);
}

#[test]
fn a_few_sampled_hits_do_not_speak_for_a_whole_column() {
    let mut walk = evidence(&[0]);
    walk.strided = (10_000_000, 1000);
    let used = Use {
        bytes: 8e7,
        traced_bytes: 8e7,
        ..Use::default()
    };
    let (bytes, error) = estimate(used, &walk);
    assert!(bytes as f64 * (1.0 + error) >= 0.99 * 64e7);
}

#[test]
fn a_row_that_mostly_ran_untraced_has_no_figure() {
    let mut traffic = Traffic::default();
    traffic.add_block(TENTH_TRACED, Some(&evidence(&[10])));
    traffic.add_block(
        Use {
            bytes: 1e9,
            traced_bytes: 0.0,
            ..Use::default()
        },
        None,
    );
    assert_eq!(traffic.at(0), None);
}
