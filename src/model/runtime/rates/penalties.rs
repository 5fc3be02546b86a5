//! What each kind of stall costs on a machine.

use crate::profile::Machine;

/// In cycles, as [`rprof_machine::Penalty`]. Usual values stand in for a machine file without them.
pub struct Penalties {
    /// Without the multiply, the test and the branch that the probe waits for.
    pub misprediction: f64,
    pub reload: f64,
    /// Without the probe's add.
    pub integer_reload: f64,
    pub subnormal: f64,
    pub subnormal_chain: f64,
    pub integer_divide: f64,
    pub gathered_lane: f64,
    pub masked_store: f64,
    pub atomic: f64,
    pub contended_atomic: f64,
    pub contended_store: f64,
    pub conflict_load: f64,
    pub conflict_update: f64,
    pub page_walk: f64,
}

impl Penalties {
    pub fn of(machine: &Machine) -> Self {
        let cycles = |event: &str, usual: f64| {
            let is_it = |it: &&rprof_machine::Penalty| it.event == event && it.cycles > 0.0;
            (machine.penalties.iter().find(is_it)).map_or(usual, |it| it.cycles)
        };
        Self {
            misprediction: (cycles("misprediction", 22.0) - 5.0).max(0.0),
            reload: cycles("reload", 5.0),
            integer_reload: (cycles("integer reload", 6.0) - 1.0).max(0.0),
            // Makers differ a hundredfold here, so nothing is assumed.
            subnormal: cycles("subnormal", 0.0),
            subnormal_chain: cycles("subnormal chain", 0.0),
            integer_divide: cycles("integer divide", 6.0),
            gathered_lane: cycles("gathered lane", 1.0),
            masked_store: cycles("masked store", 1.0),
            atomic: cycles("atomic", 18.0),
            contended_atomic: cycles("contended atomic", 100.0),
            contended_store: cycles("contended store", 30.0),
            conflict_load: cycles("conflict load", 0.0),
            conflict_update: cycles("conflict update", 0.0),
            page_walk: cycles("page walk", 20.0),
        }
    }
}
