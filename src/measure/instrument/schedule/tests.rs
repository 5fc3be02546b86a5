use super::*;

/// In a second, with this share of the work in code that lacks windows, and so many GB from DRAM in all and in
/// code that lacks long ones.
fn recent(paused: f64, lacking: f64, [all, unsure]: [f64; 2]) -> Recent {
    let mut demand = Demand::default();
    (demand.operand_bytes.all, demand.operand_bytes.lacking) = (1.0, lacking);
    (demand.dram_bytes.all, demand.dram_bytes.lacking) = (1e9 * all, 1e9 * unsure);
    Recent {
        paused,
        demand,
        seconds: 1.0,
    }
}

/// Two seconds into a run, after a long window of 100 ms.
fn in_a_gap(seed: u64) -> (Schedule, Phase) {
    let mut schedule = Schedule::new(Tracing::Windows, seed);
    let first = schedule.first();
    let window = schedule.after(first, 2000 * MS, Recent::default());
    let gap = schedule.after(window, 100 * MS, Recent::default());
    (schedule, gap)
}

/// Runs for so many `seconds`, with long windows of 100 ms. Returns the shares of the time that brief
/// and long ones took.
fn shares(seconds: u64, recent: Recent) -> [f64; 2] {
    let ((mut schedule, mut gap), mut traced) = (in_a_gap(1), [Duration::ZERO; 2]);
    while schedule.elapsed.as_secs() < seconds {
        let mut times = (1..).map(|count| count * MS);
        let took = times.find(|&it| it >= schedule.gap_length(gap, it, recent));
        let window = schedule.after(gap, took.unwrap(), recent);
        let took = window.longest_warm_up.map_or(window.length, |_| 100 * MS);
        traced[usize::from(window.longest_warm_up.is_some())] += took;
        gap = schedule.after(window, took, recent);
    }
    traced.map(|it| it.div_duration_f64(schedule.elapsed))
}

fn long_window(longest_warm_up: u32, progress: Option<(u32, u32, bool)>) -> u128 {
    let window = Phase {
        longest_warm_up: Some(longest_warm_up * MS),
        is_patient: true,
        ..Phase::new(Order::Trace { window: 1 }, BRIEF_WINDOW)
    };
    let progress = progress.map(|(warm, last_busy_block, awaits_a_block)| Progress {
        warm: warm * MS,
        last_busy_block: last_busy_block * MS,
        awaits_a_block,
    });
    window.window_length(progress).as_millis()
}

#[test]
fn a_window_whose_warm_up_was_held_up_still_has_a_warm_part() {
    assert!(long_window(6, None) > 100);
    assert_eq!(long_window(6, Some((100, 100, false))), 112);
}

#[test]
fn a_window_goes_on_while_it_meets_new_busy_blocks_but_not_for_ever() {
    let length = |last_busy_block| long_window(300, Some((20, last_busy_block, false)));
    assert_eq!([20, 400, 5000].map(length), [65, 445, 865]);
}

#[test]
fn a_window_waits_for_the_code_that_it_warmed_up_on_to_come_round() {
    assert_eq!(long_window(300, Some((20, 20, true))), 320);
}

#[test]
fn a_seed_repeats_the_gaps() {
    let length = |seed| in_a_gap(seed).1.length;
    assert!(length(1) == length(1) && length(1) != length(2));
}

#[test]
fn new_hot_code_cuts_a_gap_short_and_new_cold_code_draws_it_out() {
    let (schedule, gap) = in_a_gap(1);
    let length =
        |paused, unobserved| schedule.gap_length(gap, MS, recent(paused, unobserved, [0.0; 2]));
    assert_eq!(length(0.0, 0.0), gap.length);
    assert_eq!(length(0.2, 0.9), SHORTEST_GAP);
    assert_eq!(length(0.9, 0.9), gap.length + LONGEST_POSTPONEMENT);
}

#[test]
fn a_window_is_long_only_for_new_code_that_seems_to_use_dram_or_when_one_is_due() {
    let is_long = |milliseconds: u32, lacking, dram| {
        let (mut schedule, gap) = in_a_gap(1);
        let recent = recent(0.0, lacking, dram);
        let window = schedule.after(gap, milliseconds * MS, recent);
        window.longest_warm_up.is_some()
    };
    assert!(is_long(8, 0.0, [1.0, 1.0]) && !is_long(8, 1.0, [1.0, 0.1]));
    assert!(is_long(1500, 0.0, [1.0, 0.0]) && !is_long(1500, 0.0, [0.1, 0.0]));
    assert!(is_long(6000, 0.0, [0.0, 0.0]));
}

#[test]
fn a_long_run_is_traced_for_7_percent_of_its_time_and_for_half_of_that_without_dram() {
    for (dram, expected) in [(1.0, 0.053), (0.0, 0.014)] {
        let [brief, long] = shares(2000, recent(0.0, 0.0, [dram, 0.0]));
        assert!(
            (brief - 0.021).abs() < 0.002 && (long / expected - 1.0).abs() < 0.06,
            "{brief} {long}"
        );
    }
}

#[test]
fn windows_keep_to_their_budget_although_all_code_is_new() {
    let [_, long] = shares(60, recent(0.0, 0.0, [1.0, 1.0]));
    assert!((long - URGENT_BUDGET).abs() < 0.01, "{long}");
}

#[test]
fn code_that_was_never_traced_gets_a_brief_window_when_a_long_one_is_too_dear() {
    let (mut schedule, gap) = in_a_gap(1);
    schedule.urgent = schedule.elapsed;
    let recent = |lacking| recent(0.0, lacking, [1.0, 1.0]);
    let length = |lacking| schedule.gap_length(gap, MS, recent(lacking));
    assert_eq!([0.0, 1.0].map(length), [gap.length, SHORTEST_GAP]);
    let window = schedule.after(gap, SHORTEST_GAP, recent(1.0));
    assert_eq!(window.longest_warm_up, None);
}

#[test]
fn a_second_run_has_no_gap_until_it_has_had_some_cpu_time() {
    let mut schedule = Schedule::new(Tracing::Throughout, 1);
    let are_ready = [0.02; 3].map(|it| schedule.is_ready_for_a_gap(it));
    assert_eq!(are_ready, [false, false, true]);
    let traced = schedule.first();
    assert_eq!(
        schedule.after(traced, MS, Recent::default()).order,
        Order::Count
    );
    assert!(!schedule.is_ready_for_a_gap(0.02));
}
