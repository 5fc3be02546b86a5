//! The lattices and equilibria, after P. J. Dellar's scheme for magnetohydrodynamics.
//!
//! A site has 27 scalars `f` (D3Q27) that carry mass and momentum, and 15 vectors `g` (D3Q15) that
//! carry the magnetic field. Components are numbered with `f` first, then `g` vector by vector.

pub const SCALARS: usize = 27;
pub const VECTORS: usize = 15;
pub const COMPONENTS: usize = SCALARS + 3 * VECTORS;
/// Density, momentum and magnetic field, which a collision also stores.
pub const FIELDS: usize = 7;

/// The rates of relaxation, which set the viscosity and the resistivity.
const SCALAR_RATE: f64 = 1.25;
const VECTOR_RATE: f64 = 1.2;

/// What equilibria are linear in, as indices: the fields, the stress and the electric tensor.
pub const DENSITY: usize = 0;
pub const MOMENTUM: usize = 1;
pub const MAGNETIC: usize = 4;
/// `rho u u + B B / 2 I - B B`: the diagonal, then [`PAIRS`].
pub const STRESS: usize = 7;
/// `u B - B u`, by [`PAIRS`].
pub const ELECTRIC: usize = 13;
pub const MOMENTS: usize = 16;
pub const PAIRS: [(usize, usize); 3] = [(0, 1), (0, 2), (1, 2)];

pub fn velocity(component: usize) -> [i32; 3] {
    let of = |q: i32| [q % 3 - 1, q / 3 % 3 - 1, q / 9 - 1];
    match component.checked_sub(SCALARS) {
        None => of(component as i32),
        // At rest, to the six faces and to the eight corners.
        Some(g) => of([0, 2, 4, 6, 8, 10, 12, 13, 14, 16, 18, 20, 22, 24, 26][g / 3]),
    }
}

pub fn weight(component: usize) -> f64 {
    let moving = velocity(component).iter().filter(|&&c| c != 0).count();
    match component < SCALARS {
        true => [8.0 / 27.0, 2.0 / 27.0, 1.0 / 54.0, 1.0 / 216.0][moving],
        false => [2.0 / 9.0, 1.0 / 9.0, 0.0, 1.0 / 72.0][moving],
    }
}

pub fn rate(component: usize) -> f64 {
    if component < SCALARS {
        SCALAR_RATE
    } else {
        VECTOR_RATE
    }
}

/// The state of the fluid at a site.
#[derive(Clone, Copy, Debug, Default)]
pub struct Fluid {
    pub density: f64,
    pub momentum: [f64; 3],
    pub magnetic: [f64; 3],
}

impl Fluid {
    pub fn of(value: impl Fn(usize) -> f64) -> Self {
        let mut fluid = Self::default();
        for f in 0..SCALARS {
            fluid.density += value(f);
            for (momentum, c) in fluid.momentum.iter_mut().zip(velocity(f)) {
                *momentum += f64::from(c) * value(f);
            }
        }
        for g in 0..3 * VECTORS {
            fluid.magnetic[g % 3] += value(SCALARS + g);
        }
        fluid
    }

    pub fn fields(&self) -> [f64; FIELDS] {
        let ([mx, my, mz], [bx, by, bz]) = (self.momentum, self.magnetic);
        [self.density, mx, my, mz, bx, by, bz]
    }

    /// As the textbook has it. The fast code uses [`Rule`], and is checked against this.
    pub fn equilibrium(&self, component: usize) -> f64 {
        let dot = |a: [f64; 3], b: [f64; 3]| a[0] * b[0] + a[1] * b[1] + a[2] * b[2];
        let (rho, b) = (self.density, self.magnetic);
        let (c, u) = (
            velocity(component).map(f64::from),
            self.momentum.map(|m| m / rho),
        );
        let (cu, cb) = (dot(c, u), dot(c, b));
        let shape = match component.checked_sub(SCALARS) {
            None => {
                let flow = rho * (1.0 + 3.0 * cu + 4.5 * cu * cu - 1.5 * dot(u, u));
                flow + 4.5 * (0.5 * dot(b, b) * dot(c, c) - cb * cb) - 0.75 * dot(b, b)
            }
            Some(g) => b[g % 3] + 3.0 * (cu * b[g % 3] - cb * u[g % 3]),
        };
        weight(component) * shape
    }
}

/// The component with the opposite velocity. One at rest is its own.
fn opposite(component: usize) -> usize {
    match component.checked_sub(SCALARS) {
        None => SCALARS - 1 - component,
        Some(g) => SCALARS + 3 * (VECTORS - 1 - g / 3) + g % 3,
    }
}

/// A component's equilibrium, as multiples of moments. None is zero.
fn terms(component: usize) -> Vec<(usize, f64)> {
    let c = velocity(component).map(f64::from);
    let mut terms = Vec::new();
    if let Some(axis) = component.checked_sub(SCALARS).map(|g| g % 3) {
        terms.push((MAGNETIC + axis, 1.0));
        for (pair, (a, b)) in PAIRS.into_iter().enumerate() {
            terms.extend((b == axis).then_some((ELECTRIC + pair, 3.0 * c[a])));
            terms.extend((a == axis).then_some((ELECTRIC + pair, -3.0 * c[b])));
        }
    } else {
        terms.push((DENSITY, 1.0));
        for (axis, (a, b)) in PAIRS.into_iter().enumerate() {
            terms.push((MOMENTUM + axis, 3.0 * c[axis]));
            terms.push((STRESS + axis, 4.5 * c[axis] * c[axis] - 1.5));
            terms.push((STRESS + 3 + axis, 9.0 * c[a] * c[b]));
        }
    }
    terms.retain(|term| term.1 != 0.0);
    terms
}

/// Two opposite components after a collision: `keep` times themselves, plus the `even` multiples of
/// moments, and plus or minus the `odd` ones.
pub struct Rule {
    pub components: [usize; 2],
    pub keep: f64,
    pub even: Vec<(usize, f64)>,
    pub odd: Vec<(usize, f64)>,
}

impl Rule {
    pub fn all() -> Vec<Self> {
        let firsts = (0..COMPONENTS).filter(|&component| component <= opposite(component));
        firsts.map(Self::new).collect()
    }

    fn new(first: usize) -> Self {
        let scale = rate(first) * weight(first);
        let mirrored = terms(opposite(first));
        let (even, odd) = (terms(first).into_iter()).partition(|term| mirrored.contains(term));
        let scaled =
            |terms: Vec<(usize, f64)>| terms.iter().map(|it| (it.0, scale * it.1)).collect();
        Self {
            components: [first, opposite(first)],
            keep: 1.0 - rate(first),
            even: scaled(even),
            odd: scaled(odd),
        }
    }

    /// How many different components it has.
    pub fn width(&self) -> usize {
        1 + usize::from(self.components[0] != self.components[1])
    }

    pub fn flops(&self) -> u64 {
        let sum = |terms: &[_]| (2 * terms.len()).saturating_sub(1);
        let each = 2 + usize::from(!self.odd.is_empty());
        (sum(&self.even) + sum(&self.odd) + self.width() * each) as u64
    }
}
