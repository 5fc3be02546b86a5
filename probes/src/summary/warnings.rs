//! Says where the figures cannot be taken at face value.

use super::doubt;
use super::doubt::{WIDE_SPREAD, is_under_load};
use crate::{Machine, Warning};

pub fn of(machine: &Machine) -> Vec<Warning> {
    let mut warnings = Vec::from_iter(doubt::warning(machine, u32::MAX));
    let mut add = |kind: &str, message: String| {
        let kind = kind.to_owned();
        warnings.push(Warning { kind, message });
    };
    if let Some((name, spread)) = widest_spread(machine)
        && spread > WIDE_SPREAD
        && !is_under_load(machine)
    {
        let message = format!(
            "repeats of the {name} roof differ by {:.0}%, probably because the hardware is shared; \
             the best is kept",
            100.0 * spread
        );
        add("roofs-noisy", message);
    }
    for level in ["L2", "L3", "DRAM"] {
        let mut roofs = machine.bandwidth.iter();
        if roofs.any(|roof| roof.level == level && roof.doubtful) {
            let cause = match level {
                "DRAM" => "there was too little memory or time for four times the caches",
                _ => "a thread's share of it is hardly larger than the level before",
            };
            let message = format!("the {level} roof may be too high: {cause}");
            add("roof-doubtful", message);
        }
    }
    warnings
}

/// Among the figures that are roofs.
fn widest_spread(machine: &Machine) -> Option<(&str, f64)> {
    let compute = machine
        .compute
        .iter()
        .filter(|r| machine.compute_roof(&r.precision, r.threads) == Some(r.gflops))
        .map(|roof| (&roof.precision, roof.spread));
    let bandwidth = machine
        .bandwidth
        .iter()
        .filter(|r| machine.bandwidth_roof(&r.level, r.threads) == Some(r.gbytes_per_s))
        .map(|roof| (&roof.level, roof.spread));
    let spreads = compute.chain(bandwidth);
    spreads
        .filter_map(|(name, spread)| Some((name.as_str(), spread?)))
        .max_by(|a, b| a.1.total_cmp(&b.1))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{BandwidthRoof, Conditions};

    /// The kinds of warning for DRAM figures given as `(GB/s, spread, doubtful)`.
    fn kinds(other_load: f64, figures: &[(f64, f64, bool)]) -> Vec<String> {
        let roof = |&(gbytes_per_s, spread, doubtful): &(f64, f64, bool)| BandwidthRoof {
            level: "DRAM".into(),
            threads: 1,
            gbytes_per_s,
            spread: Some(spread),
            doubtful,
            ..BandwidthRoof::default()
        };
        let machine = Machine {
            bandwidth: figures.iter().map(roof).collect(),
            conditions: Some(Conditions {
                other_load,
                ..Conditions::default()
            }),
            ..Machine::default()
        };
        of(&machine)
            .into_iter()
            .map(|warning| warning.kind)
            .collect()
    }

    #[test]
    fn only_the_spread_of_a_roof_is_worth_a_warning() {
        assert_eq!(kinds(0.0, &[(20.0, 0.3, false)]), ["roofs-noisy"]);
        assert!(kinds(0.0, &[(20.0, 0.01, false), (9.0, 0.3, false)]).is_empty());
    }

    #[test]
    fn load_and_small_working_sets_are_named() {
        let expected = [doubt::UNDER_LOAD, "roof-doubtful"];
        assert_eq!(kinds(0.5, &[(20.0, 0.3, true)]), expected);
    }
}
