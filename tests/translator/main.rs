//! Programs must not notice the translator, and its counts must be exact.

#[path = "../support/mod.rs"]
mod support;

mod behaviours;
mod generator;
mod history;
mod killed;
mod oracles;
mod real;
mod runs;
mod sequences;

fn main() {
    let suites = [
        behaviours::trials,
        history::trials,
        sequences::trials,
        oracles::trials,
        killed::trials,
        real::trials,
    ];
    let runs_here = cfg!(target_arch = "x86_64");
    support::run_trials(
        suites
            .iter()
            .filter(|_| runs_here)
            .flat_map(|suite| suite())
            .collect(),
    )
}
