//! The counter back end: its data, its logic against stand-ins, and its path through the kernel.

mod choice;
mod kernel;
mod libpfm;
mod loops;
mod real_readings;
mod recorded;
mod recordings;
mod self_check;
mod sets;
mod stand_ins;
#[path = "../support/mod.rs"]
mod support;
mod weighted;

fn main() {
    let trials = [
        sets::trials(),
        libpfm::trials(),
        stand_ins::trials(),
        real_readings::trials(),
        recorded::trials(),
        self_check::trials(),
        choice::trials(),
        recordings::trials(),
        kernel::trials(),
        loops::trials(),
    ];
    support::run_trials(trials.into_iter().flatten().collect())
}
