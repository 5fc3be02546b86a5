//! Ceilings, walls and advice: from saved profiles, and the evidence for them from live runs.

mod evidence;
mod predictions;
mod profiles;
mod reports;
mod saved;
#[path = "../support/mod.rs"]
mod support;

fn main() {
    support::run_trials(
        saved::trials()
            .chain(predictions::trials())
            .chain(reports::trials())
            .chain(evidence::trials())
            .collect(),
    )
}
