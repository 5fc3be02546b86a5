use std::f64::consts::TAU;

use super::lattice::{COLLISION, Lattice};
use super::model::Fluid;
use super::{Lbmhd, vortex};
use crate::{Instance, Setup, variants};

fn tuned(size: usize) -> Setup {
    let mut settings = variants(&Lbmhd).pop().unwrap().settings;
    settings.0.insert("threads".into(), "1".into());
    settings.0.insert("pin".into(), "off".into());
    Setup::new(size, settings).unwrap()
}

fn advance(lattice: &mut Lattice, steps: usize) {
    (0..2 * steps).for_each(|phase| lattice.run(phase % 2));
}

#[test]
fn mass_momentum_and_flux_are_conserved_while_the_flow_changes() {
    let setup = tuned(12);
    let angle = |index: usize| TAU * index as f64 / 12.0;
    let mut lattice = Lattice::new(&setup, |x, y| vortex(angle(x), angle(y))).unwrap();
    let (totals, site) = (lattice.totals(), lattice.fluid(40));
    advance(&mut lattice, 200);
    for (before, after) in totals.into_iter().zip(lattice.totals()) {
        assert!((after / before - 1.0).abs() < 1e-11, "{before} to {after}");
    }
    assert!((lattice.fluid(40).momentum[0] - site.momentum[0]).abs() > 1e-3);
}

/// A transverse ripple along a field turns from flow into field in a quarter of a period, which
/// the Alfvén speed sets. It takes both the Lorentz force and induction to get that right.
#[test]
fn an_alfven_wave_has_its_speed() {
    const N: usize = 32;
    const FIELD: f64 = 0.1;
    const RIPPLE: f64 = 1e-4;
    let setup = tuned(N);
    let wave = |_, y: usize| Fluid {
        density: 1.0,
        momentum: [RIPPLE * (TAU * y as f64 / N as f64).sin(), 0.0, 0.0],
        magnetic: [0.0, FIELD, 0.0],
    };
    let mut lattice = Lattice::new(&setup, wave).unwrap();
    let quarter = (N as f64 / FIELD / 4.0) as usize;
    advance(&mut lattice, quarter);
    let flow = lattice.fluid(N * N / 4).momentum[0] / RIPPLE;
    let field = lattice.fluid(0).magnetic[0] / RIPPLE;
    // The mean of the viscosity and the resistivity, each (1 / rate - 1 / 2) / 3.
    let diffusivity = (0.1 + 1.0 / 9.0) / 2.0;
    let damped = (-diffusivity * (TAU / N as f64).powi(2) * quarter as f64).exp();
    assert!(flow.abs() < 0.02, "{flow}");
    assert!((field - damped).abs() < 0.02, "{field}, not {damped}");
}

#[test]
fn a_site_costs_what_the_manual_says() {
    let setup = tuned(1);
    let lattice = Lattice::new(&setup, |_, _| vortex(0.0, 0.0)).unwrap();
    assert_eq!(lattice.cost(COLLISION).flops, 575);
}
