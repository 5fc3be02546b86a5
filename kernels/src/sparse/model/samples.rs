//! Times every kernel on small synthetic matrices, each of which stresses one cause.

use std::rc::Rc;
use std::time::{Duration, Instant};

use fastrand::Rng;

use super::work::{CALIBRATED, Capacities, FIRST_TILED, Structure, Work};
use crate::sparse::format::Pass;
use crate::sparse::generate::{by_rows, spread};
use crate::sparse::pace::{Pacer, TOLERANCE};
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
    /// Row lengths are drawn evenly from the first to the second.
    lengths: (usize, usize),
    /// The bytes of x over which a row's entries spread.
    reach: f64,
}

/// Those that fit in cache, and those that do not.
fn recipes(Capacities([l1, l2, l3]): Capacities) -> [Vec<Recipe>; 2] {
    let recipe = |bytes, lengths, reach| Recipe {
        bytes,
        lengths,
        reach,
    };
    let near = l1 / 16.0;
    let in_l3 = (3.0 * l2).min(0.6 * l3);
    let memory = 2.2 * l3;
    let cached = vec![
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
    ];
    let uncached = vec![
        recipe(memory, (5, 5), near),
        recipe(memory, (30, 30), near),
        recipe(1.5 * l3, (10, 10), l3 / 4.0),
        recipe(l3 / 2.0, (10, 10), memory),
    ];
    [cached, uncached]
}

impl Recipe {
    /// A tile costs the same however empty it is, so one entry stands for each.
    fn matrix(self, layout: Layout, threads: usize) -> Matrix {
        let pass = layout.passes()[0];
        let (height, width, trip_bytes) = match pass {
            Pass::Diagonals => (pass.height(), 1, 8 * pass.height()),
            Pass::Blocks(side) => (side, side, 8 * side * side + 2),
            _ => (1, 1, 10),
        };
        let (shortest, longest) = self.lengths;
        let group_bytes = trip_bytes * (shortest + longest) / 2 + 16 * height;
        let groups = (self.bytes as usize).div_ceil(group_bytes) * threads;
        let window = (self.reach as usize / 8 / width).max(longest);
        let add = |row: usize, rng: &mut Rng, columns: &mut Vec<u32>| {
            if row.is_multiple_of(height) {
                let (length, first) = (rng.usize(shortest..=longest), row / width);
                let tiles = spread(rng, length, first..first + window);
                columns.extend(tiles.map(|tile| tile * width as u32));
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
        // Scattered diagonals do not occur, and one entry would not stand for their reads of x.
        if layouts == [Layout::Dia] && recipe.reach > capacities.0[0] {
            continue;
        }
        let matrix = recipe.matrix(layouts[0], threads);
        let structure = Structure::new(&matrix, threads, capacities);
        let x = Rc::new(Input::new(matrix.cols(), &options)?);
        for &layout in layouts {
            let work = structure.survey(layout).work.into_iter().flatten();
            let busiest = work.max_by(|a, b| a.footprint.total_cmp(&b.footprint));
            cases.push(Case {
                product: Product::new(&matrix, layout, options, team)?,
                x: x.clone(),
                sample: Sample {
                    work: busiest.expect("a team has a thread"),
                    seconds: f64::INFINITY,
                },
                repeats: 1,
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
    let mut pacer = Pacer::new(&team, f64::INFINITY, PATIENCE)?;
    let [cached, uncached] = recipes(capacities);
    let mut small = Vec::new();
    for recipe in cached {
        small.extend(cases(recipe, capacities, &team)?);
        pacer.read();
    }
    let mut taken = vec![(Vec::new(), f64::MAX); uncached.len()];
    // A second turn is for those that ran before the cores showed their full speed.
    for (turn, at) in (0..uncached.len())
        .cycle()
        .take(2 * uncached.len())
        .enumerate()
    {
        progress(((turn + 1) as f64 / (uncached.len() + 1) as f64).min(1.0));
        if taken[at].1 > TOLERANCE * pacer.best {
            let mut large = cases(uncached[at], capacities, &team)?;
            let round = |_| round(&mut large, &mut small, &mut pacer, &team);
            let pace = (0..ROUNDS).map(round).fold(f64::MAX, f64::min);
            if pace < taken[at].1 {
                taken[at] = (large.into_iter().map(|case| case.sample).collect(), pace);
            }
        }
    }
    let large = taken.into_iter().flat_map(|(samples, _)| samples);
    let small = small.into_iter().map(|case| case.sample);
    Ok((large.chain(small).collect(), pacer.best))
}

/// Returns the pace at which the large ones ran.
fn round(large: &mut [Case], small: &mut [Case], pacer: &mut Pacer, team: &Team) -> f64 {
    let before = pacer.wait();
    large.iter_mut().for_each(|case| case.time(team, 0));
    let after = pacer.read();
    for case in small {
        case.time(team, 2 + case.repeats);
        case.time(team, 0);
    }
    before.max(after)
}
