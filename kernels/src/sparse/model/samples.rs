//! Times every kernel on small synthetic matrices, each of which stresses one cause.

use std::rc::Rc;
use std::time::{Duration, Instant};

use fastrand::Rng;

use super::structure::Structure;
use super::work::{CALIBRATED, Capacities, FIRST_TILED, Work};
use crate::sparse::format::Pass;
use crate::sparse::generate::{by_rows, power_law_row, spread};
use crate::sparse::pace::{ReferenceProduct, TOLERANCE};
use crate::sparse::{Input, Layout, Matrix, Options, Product};
use crate::{Error, Team};

const ROUNDS: usize = 4;
const PATIENCE: Duration = Duration::from_secs(4);

#[derive(Clone, Debug)]
pub struct Sample {
    /// Of the busiest thread.
    pub work: Work,
    pub seconds: f64,
}

#[derive(Clone, Copy)]
struct Recipe {
    /// Of the stored matrix, for each thread.
    bytes: f64,
    rows: Rows,
    /// The bytes of x over which a row's entries spread.
    reach: f64,
}

#[derive(Clone, Copy)]
enum Rows {
    /// Lengths are drawn evenly from the first to the second.
    Even(usize, usize),
    /// As in a graph: lengths follow a power law with this mean, and some columns are popular.
    PowerLaw(usize),
    /// As in a circuit: rows of three, and a dense one.
    Circuit,
}

/// A size between L2 and L3.
fn in_l3(Capacities([_, l2, l3]): Capacities) -> f64 {
    (3.0 * l2).min(0.6 * l3)
}

/// The most bytes that [`measure`] holds for each thread.
pub fn memory(capacities: Capacities) -> f64 {
    30.0 * capacities.0[2] + 350.0 * in_l3(capacities)
}

/// The small ones, and those of which memory holds one at a time.
fn recipes(capacities @ Capacities([l1, l2, l3]): Capacities) -> [Vec<Recipe>; 2] {
    let with = |bytes, rows, reach| Recipe { bytes, rows, reach };
    let recipe = |bytes, (least, most), reach| with(bytes, Rows::Even(least, most), reach);
    let skewed = |bytes, mean, reach| with(bytes, Rows::PowerLaw(mean), reach);
    let near = l1 / 16.0;
    let in_l3 = in_l3(capacities);
    let memory = 2.2 * l3;
    let small_recipes = vec![
        recipe(l1 / 40.0, (4, 4), near / 8.0),
        recipe(l1 / 3.0, (9, 9), near),
        recipe(l2 / 8.0, (2, 2), near),
        recipe(l2 / 4.0, (5, 5), near),
        recipe(l2 / 4.0, (17, 17), near),
        recipe(l2 / 3.0, (70, 70), near),
        recipe(l2 / 16.0, (1, 8), near),
        recipe(l2 / 5.0, (1, 6), near),
        recipe(l2 / 2.0, (1, 5), near),
        recipe(l2 / 4.0, (2, 30), near),
        recipe(l2 / 2.0, (2, 24), near),
        recipe(l2 / 3.0, (12, 12), 4.0 * l1),
        recipe(in_l3, (3, 3), near),
        recipe(in_l3, (38, 38), near),
        recipe(in_l3, (1, 4), near),
        recipe(in_l3, (4, 40), near),
        recipe(in_l3, (10, 10), l2 / 4.0),
        recipe(in_l3, (10, 10), l2 * 0.7),
        recipe(in_l3 / 2.0, (10, 10), in_l3 / 2.0),
        recipe(l3 / 2.0, (10, 10), near),
        with(l2 / 4.0, Rows::Circuit, near),
        with(in_l3, Rows::Circuit, near),
        skewed(l2 / 3.0, 3, l1 / 2.0),
        skewed(in_l3, 4, l1 / 2.0),
        skewed(in_l3, 16, l2 / 4.0),
        skewed(in_l3 * 3.0, 24, l2 / 2.0),
        skewed(in_l3 * 7.0, 10, l2 * 2.0),
        recipe(in_l3 * 4.0, (6, 6), l2 * 3.0),
    ];
    let large_recipes = vec![
        recipe(0.7 * l3, (16, 16), near),
        recipe(memory, (5, 5), near),
        recipe(memory, (30, 30), 0.0),
        recipe(1.5 * l3, (10, 10), l3 / 4.0),
        skewed(1.5 * l3, 10, l3 / 8.0),
        recipe(l3 / 2.0, (10, 10), memory),
    ];
    [small_recipes, large_recipes]
}

impl Recipe {
    fn suits(self, layout: Layout, Capacities([l1, l2, _]): Capacities) -> bool {
        let is_uneven = !matches!(self.rows, Rows::Even(..));
        match layout {
            Layout::Csr | Layout::Coo | Layout::SortedSell => true,
            // The others have no chance on such rows, and building them would take seconds.
            _ if is_uneven && self.bytes > 4.0 * l2 => false,
            // Scattered diagonals do not occur, and one entry would not stand for their reads of x.
            Layout::Dia => self.reach <= l1,
            _ => true,
        }
    }

    /// A tile costs the same however empty it is, so one entry stands for each.
    fn matrix(self, layout: Layout, threads: usize) -> Matrix {
        let pass = layout.passes()[0];
        let (height, width, trip_bytes) = match pass {
            Pass::Diagonals => (pass.height(), 1, 8 * pass.height()),
            Pass::Blocks(side) => (side, side, 8 * side * side + 2),
            _ => (1, 1, 10),
        };
        let (shortest, longest) = match self.rows {
            Rows::Even(shortest, longest) => (shortest, longest),
            Rows::PowerLaw(mean) => (mean, mean),
            Rows::Circuit => (3, 3),
        };
        let group_bytes = trip_bytes * (shortest + longest) / 2 + 16 * height;
        let groups = (self.bytes as usize).div_ceil(group_bytes) * threads;
        let window = (self.reach as usize / 8 / width).max(longest);
        let add = |row: usize, rng: &mut Rng, columns: &mut Vec<u32>| {
            if row.is_multiple_of(height) {
                let column = |tile| tile * width as u32;
                let (own, first) = (groups / threads, row / width);
                match self.rows {
                    Rows::PowerLaw(mean) => {
                        columns.extend(power_law_row(rng, window, mean).map(column));
                    }
                    Rows::Circuit if row / height % own == own / 2 => {
                        columns.extend((0..own as u32).map(column));
                    }
                    _ => {
                        let length = rng.usize(shortest..=longest);
                        columns.extend(spread(rng, length, first..first + window).map(column));
                    }
                }
            }
        };
        by_rows(groups * height, groups * height + window * width, add)
    }
}

struct Case {
    product: Product,
    x: Rc<Input>,
    sample: Sample,
    repeats: u64,
    /// For a large one that the last cache can hold, as in a trial.
    warm_ups: u64,
}

impl Case {
    fn time(&mut self, team: &Team, warm_ups: u64) {
        const BATCH_SECONDS: f64 = 1e-4;
        self.product.multiply(&self.x, team, warm_ups);
        let start = Instant::now();
        self.product.multiply(&self.x, team, self.repeats);
        let seconds = start.elapsed().as_secs_f64() / self.repeats as f64;
        self.sample.seconds = self.sample.seconds.min(seconds.max(1e-9));
        self.repeats = (BATCH_SECONDS / self.sample.seconds).ceil() as u64;
    }
}

fn cases(recipe: Recipe, capacities: Capacities, team: &Team) -> Result<Vec<Case>, Error> {
    let (options, threads) = (Options::tuned(), team.threads());
    let (by_entry, by_tile) = CALIBRATED.split_at(FIRST_TILED);
    let mut cases = Vec::new();
    for layouts in by_tile.chunks(1).chain([by_entry]) {
        let layouts = Vec::from_iter(layouts.iter().filter(|&&it| recipe.suits(it, capacities)));
        let Some(&&first) = layouts.first() else {
            continue;
        };
        let matrix = recipe.matrix(first, threads);
        // Its rows are all alike, so one strip will do.
        let structure = Structure::new(&matrix, &[matrix.all_rows()], threads, 1, capacities);
        let x = Rc::new(Input::new(matrix.cols(), &options)?);
        for &layout in layouts {
            let work = structure.workload(&[layout]).work.into_iter().flatten();
            let busiest = work.max_by(|a, b| a.footprint.total_cmp(&b.footprint));
            cases.push(Case {
                product: Product::new(&matrix, layout, options, team)?,
                x: x.clone(),
                sample: Sample {
                    work: busiest.expect("a team has a thread"),
                    seconds: f64::INFINITY,
                },
                repeats: 1,
                warm_ups: if recipe.bytes + recipe.reach < capacities.0[2] {
                    3
                } else {
                    0
                },
            });
        }
    }
    Ok(cases)
}

/// Returns the samples, and the pace of the cores while they were taken.
///
/// Each time is the best of its rounds. Those of the small matrices are spread over the whole
/// calibration, but memory holds the large ones only one recipe at a time.
pub fn measure(
    capacities: Capacities,
    threads: usize,
    progress: &mut dyn FnMut(f64),
) -> Result<(Vec<Sample>, f64), Error> {
    let team = Team::new(threads, true)?;
    let mut reference = ReferenceProduct::new(&team, f64::INFINITY, PATIENCE)?;
    let [small_recipes, large_recipes] = recipes(capacities);
    let mut small = Vec::new();
    for recipe in small_recipes {
        small.extend(cases(recipe, capacities, &team)?);
        reference.read();
    }
    let mut taken = vec![(Vec::new(), f64::MAX); large_recipes.len()];
    // A second turn is for those that ran before the cores showed their full speed.
    for (turn, at) in (0..large_recipes.len())
        .cycle()
        .take(2 * large_recipes.len())
        .enumerate()
    {
        progress(((turn + 1) as f64 / (large_recipes.len() + 1) as f64).min(1.0));
        if taken[at].1 > TOLERANCE * reference.best {
            let mut large = cases(large_recipes[at], capacities, &team)?;
            let round = |_| round(&mut large, &mut small, &mut reference, &team);
            let pace = (0..ROUNDS).map(round).fold(f64::MAX, f64::min);
            if pace < taken[at].1 {
                taken[at] = (large.into_iter().map(|case| case.sample).collect(), pace);
            }
        }
    }
    let large = taken.into_iter().flat_map(|(samples, _)| samples);
    let small = small.into_iter().map(|case| case.sample);
    Ok((large.chain(small).collect(), reference.best))
}

/// Returns the pace at which the large ones ran.
fn round(
    large: &mut [Case],
    small: &mut [Case],
    reference: &mut ReferenceProduct,
    team: &Team,
) -> f64 {
    let before = reference.wait();
    // A trial takes the best of at least nine rounds, and so many must count here.
    for _ in 0..2 {
        (large.iter_mut()).for_each(|case| case.time(team, case.warm_ups));
    }
    let after = reference.read();
    for case in small {
        case.time(team, 2 + case.repeats);
        case.time(team, 0);
    }
    before.max(after)
}
