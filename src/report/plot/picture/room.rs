//! Finds room for labels: never on a dot or another label, and across as few lines as can be.

use super::geometry::{Block, Xy};

/// From a dot's centre to its label. All but the first need a leader line.
const DISTANCES: [f64; 6] = [7.0, 18.0, 30.0, 45.0, 65.0, 90.0];

/// The cost of crossing a line, and of each step further from a dot, in steps along a line.
const CROSSING: f64 = 14.0;
const FURTHER: f64 = 9.0;

/// Places tried along a line.
const STEPS: usize = 40;

pub struct LabelSpace {
    frame: Block,
    taken: Vec<Block>,
    lines: Vec<Block>,
}

pub struct Place {
    pub block: Block,
    pub leader: Option<(Xy, Xy)>,
    pub crosses_a_line: bool,
}

impl LabelSpace {
    pub fn new(frame: Block) -> Self {
        Self {
            frame,
            taken: Vec::new(),
            lines: Vec::new(),
        }
    }

    pub fn take(&mut self, block: Block) {
        self.taken.push(block);
    }

    pub fn add_line(&mut self, from: Xy, to: Xy) {
        self.lines.push(Block::line(from, to));
    }

    /// Along a line and on either side of it, nearest to its start or its end.
    pub fn beside_line(&mut self, (from, to): (Xy, Xy), half: Xy, near_end: bool) -> Option<Place> {
        let (along, margin) = ((to - from).direction(), half.0 + 4.0);
        let slack = ((to - from).length() - 2.0 * margin).max(0.0);
        let choices = (0..=STEPS).flat_map(|step| {
            let share = step as f64 / STEPS as f64;
            let distance = margin + slack * if near_end { 1.0 - share } else { share };
            [(1.0, 0.0), (-1.0, CROSSING / 2.0)].map(|(side, cost)| {
                let centre = from + along * distance + along.across() * (side * (half.1 + 1.5));
                (
                    Block {
                        centre,
                        along,
                        half,
                    },
                    None,
                    cost + share * CROSSING * 0.8,
                )
            })
        });
        self.cheapest(choices)
    }

    /// To the right of a dot if it can, and further off with a leader if it must.
    pub fn beside_dot(&mut self, dot: Xy, half: Xy) -> Option<Place> {
        let sides = [
            (1, 0),
            (-1, 0),
            (0, 1),
            (0, -1),
            (1, 1),
            (1, -1),
            (-1, 1),
            (-1, -1),
        ];
        let choices = DISTANCES
            .into_iter()
            .enumerate()
            .flat_map(|(ring, distance)| {
                sides.into_iter().enumerate().map(move |(rank, (x, y))| {
                    let side = Xy(x.into(), y.into());
                    let nearest =
                        dot + side.direction() * (distance + 1.5 * f64::from(x * y).abs());
                    let centre = nearest + Xy(side.0 * half.0, side.1 * half.1);
                    let leader = (ring > 0).then(|| (dot + side.direction() * 6.5, nearest));
                    (
                        Block::upright(centre, half),
                        leader,
                        ring as f64 * FURTHER + rank as f64 * 0.5,
                    )
                })
            });
        self.cheapest(choices)
    }

    fn cheapest(
        &mut self,
        choices: impl Iterator<Item = (Block, Option<(Xy, Xy)>, f64)>,
    ) -> Option<Place> {
        let hits =
            |blocks: &[Block], block: &Block| blocks.iter().filter(|it| it.overlaps(block)).count();
        let is_free = |block: &Block| {
            self.frame.holds(block) && !self.taken.iter().any(|it| it.overlaps(block))
        };
        let priced = choices
            .filter(|choice| is_free(&choice.0))
            .map(|(block, leader, cost)| {
                let crossed = hits(&self.lines, &block);
                let run_over =
                    leader.map_or(0, |(from, to)| hits(&self.taken, &Block::line(from, to)));
                let place = Place {
                    block,
                    leader,
                    crosses_a_line: crossed > 0,
                };
                (place, cost + (crossed + 2 * run_over) as f64 * CROSSING)
            });
        let (place, _) = priced.min_by(|a, b| a.1.total_cmp(&b.1))?;
        self.take(place.block);
        if let Some((from, to)) = place.leader {
            self.add_line(from, to);
        }
        Some(place)
    }
}
