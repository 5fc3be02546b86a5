//! The state of a simulation, as a structure of arrays, and its two steps.

use super::collide::{Collision, LONGEST_BLOCK};
use super::model::{self, COMPONENTS, FIELDS, Fluid, Rule};
use super::moments::MOMENT_FLOPS;
use super::propagate::{Propagation, upstream};
use crate::simd::{self, LINE};
use crate::stream::Walk;
use crate::{Array, Cost, Error, Instance, Setup, Shared, compare, share};

pub const COLLISION: usize = 0;
/// Padding shifts one copy of the components by half a page, for the same reason as the stencil's.
const STAGGER: usize = 32 * LINE;

pub struct Lattice<'a> {
    setup: &'a Setup,
    sites: usize,
    stride: usize,
    /// A collision reads these, and a stream step writes them.
    arrived: Array<f64>,
    /// The other way round.
    collided: Array<f64>,
    fields: Array<f64>,
    rules: Vec<Rule>,
    block: usize,
    walk: Walk,
    bypass: bool,
    in_place: bool,
    initial: [f64; FIELDS],
}

impl<'a> Lattice<'a> {
    /// Starts in equilibrium with a fluid that is given for one plane, and the same in all others
    /// but for a shift along x, so that every direction matters.
    pub fn new(setup: &'a Setup, fluid: impl Fn(usize, usize) -> Fluid) -> Result<Self, Error> {
        let (n, settings) = (setup.size, &setup.settings);
        let sites = n.pow(3);
        let stride = sites.next_multiple_of(LINE) + settings.number("pad") * LINE;
        let fluids: Vec<_> = (0..n * n).map(|site| fluid(site % n, site / n)).collect();
        let mut arrived = setup.untouched(COMPONENTS * stride)?;
        for (component, values) in arrived.chunks_mut(stride).enumerate() {
            let plane: Vec<_> = fluids.iter().map(|f| f.equilibrium(component)).collect();
            setup.fill_rows(&mut values[..sites], n, |index, row| {
                row.copy_from_slice(&plane[index % n * n..][..n]);
                row.rotate_left(index / n);
            });
        }
        let skip = if settings.number("pad") > 0 {
            STAGGER
        } else {
            0
        };
        let zeros = |count: usize| {
            let mut array = setup.untouched(skip + count * stride)?.skip(skip);
            array
                .chunks_mut(stride)
                .for_each(|values| setup.fill(&mut values[..sites], |_| 0.0));
            Ok::<_, Error>(array)
        };
        let mut lattice = Self {
            setup,
            sites,
            stride,
            arrived,
            collided: zeros(COMPONENTS)?,
            fields: zeros(FIELDS)?,
            rules: Rule::all(),
            block: settings
                .number("block")
                .next_multiple_of(LINE)
                .clamp(LINE, LONGEST_BLOCK),
            walk: Walk::new(settings),
            bypass: settings.is_on("streaming-stores"),
            in_place: settings.is_on("in-place"),
            initial: [0.0; FIELDS],
        };
        lattice.initial = lattice.totals();
        Ok(lattice)
    }

    pub fn fluid(&self, site: usize) -> Fluid {
        Fluid::of(|component| self.arrived[component * self.stride + site])
    }

    /// Mass, momentum and magnetic flux.
    pub fn totals(&self) -> [f64; FIELDS] {
        let components = self.arrived.chunks(self.stride);
        let sums: Vec<_> = components
            .map(|values| sum(&values[..self.sites]))
            .collect();
        Fluid::of(|component| sums[component]).fields()
    }

    fn collide(&mut self) {
        let Setup { team, isa, .. } = self.setup;
        let from = Shared::new(&mut self.arrived);
        let to = (!self.in_place).then(|| Shared::new(&mut self.collided));
        let (fields, rules) = (Shared::new(&mut self.fields), &*self.rules);
        let Self {
            sites,
            stride,
            block,
            walk,
            bypass,
            ..
        } = *self;
        let threads = team.threads();
        team.run(|thread| {
            let collision = Collision {
                from: from.get(),
                to: to.as_ref().unwrap_or(&from).get(),
                fields: fields.get(),
                stride,
                isa: *isa,
                rules,
                block,
                prefetch: walk.ahead > 0,
                bypass,
            };
            // SAFETY: `new` made the layout and the block, and threads have different sites.
            unsafe { collision.run(share(sites, LINE, thread, threads)) }
        });
        if self.in_place {
            std::mem::swap(&mut self.arrived, &mut self.collided);
        }
    }

    fn propagate(&mut self) {
        let Setup {
            team, isa, size, ..
        } = self.setup;
        let (from, to) = (&*self.collided, Shared::new(&mut self.arrived));
        let Self {
            stride,
            walk,
            bypass,
            ..
        } = *self;
        let threads = team.threads();
        team.run(|thread| {
            let propagation = Propagation {
                from: from.as_ptr(),
                to: to.get(),
                stride,
                n: *size,
                planes: share(*size, 1, thread, threads),
                walk,
                bypass,
            };
            // SAFETY: `new` made the layout, and threads have different planes.
            unsafe { isa.run(propagation) }
        });
    }

    /// Some hundreds, or all of a small lattice. The stride is prime, to reach every lane and edge.
    fn sampled_sites(&self) -> impl Iterator<Item = usize> + use<> {
        let sites = self.sites;
        (0..sites.min(500)).map(move |index| sites - 1 - index * 7919 % sites)
    }

    fn check_arrivals(&self, site: usize) -> Result<(), String> {
        let n = self.setup.size;
        (0..COMPONENTS).try_for_each(|component| {
            let c = model::velocity(component);
            let along = |axis: usize, unit: usize| upstream(site / unit % n, c[axis], n) * unit;
            let source = along(0, 1) + along(1, n) + along(2, n * n);
            let start = component * self.stride;
            let what = || format!("component {component} of site {site}, once streamed,");
            compare(
                what,
                self.arrived[start + site],
                self.collided[start + source],
                0.0,
            )
        })
    }

    /// A site's components after the next collision, then its fields.
    fn after_collision(&self, site: usize) -> Vec<f64> {
        let fluid = self.fluid(site);
        let relaxed = (0..COMPONENTS).map(|component| {
            let before = self.arrived[component * self.stride + site];
            before + model::rate(component) * (fluid.equilibrium(component) - before)
        });
        relaxed.chain(fluid.fields()).collect()
    }

    /// Does another, since the input of the last one is gone.
    fn check_collision(&mut self) -> Result<(), String> {
        let expected: Vec<_> = self
            .sampled_sites()
            .map(|site| self.after_collision(site))
            .collect();
        self.collide();
        for (site, expected) in self.sampled_sites().zip(expected) {
            let arrays = self
                .collided
                .chunks(self.stride)
                .chain(self.fields.chunks(self.stride));
            for (index, (values, expected)) in arrays.zip(expected).enumerate() {
                let what = || format!("value {index} of site {site}, once collided,");
                compare(what, values[site], expected, 1e-13)?;
            }
        }
        Ok(())
    }
}

/// By halves, which keeps rounding far below a single site's share.
fn sum(values: &[f64]) -> f64 {
    if values.len() > 1024 {
        let (left, right) = values.split_at(values.len() / 2);
        return sum(left) + sum(right);
    }
    let (lines, rest) = values.as_chunks::<LINE>();
    let add = |sums: [f64; LINE], line: &[f64; LINE]| std::array::from_fn(|i| sums[i] + line[i]);
    lines.iter().fold([0.0; LINE], add).iter().chain(rest).sum()
}

impl Instance for Lattice<'_> {
    fn cost(&self, phase: usize) -> Cost {
        let bypass = self.bypass && simd::CAN_STREAM;
        let relaxing: u64 = self.rules.iter().map(Rule::flops).sum();
        let stores = |count: usize| if bypass { count } else { 2 * count };
        let copy = if bypass { "copy-nt" } else { "copy" };
        let colliding = MOMENT_FLOPS + relaxing;
        let (flops, written, pattern) = match phase {
            COLLISION if self.in_place => (colliding, COMPONENTS + stores(FIELDS), "update"),
            COLLISION => (colliding, stores(COMPONENTS + FIELDS), copy),
            _ => (0, stores(COMPONENTS), copy),
        };
        Cost {
            flops: flops * self.sites as u64,
            bytes: (8 * (COMPONENTS + written) * self.sites) as u64,
            pattern: pattern.into(),
        }
    }

    fn run(&mut self, phase: usize) {
        match phase {
            COLLISION => self.collide(),
            _ => self.propagate(),
        }
    }

    fn check(&mut self, repeats: u64) -> Result<(), String> {
        // Each step may round each site's share by a few units in the last place.
        let tolerance = 1e-15 * (repeats as f64 + 100.0) * self.sites as f64;
        let names = ["mass", "momentum", "magnetic flux"];
        for (field, total) in self.totals().into_iter().enumerate() {
            let what = || format!("the total {}", names[field.div_ceil(3)]);
            compare(what, total, self.initial[field], tolerance)?;
        }
        self.sampled_sites()
            .try_for_each(|site| self.check_arrivals(site))?;
        self.check_collision()
    }
}
