//! Matches the rows of different ranks with each other.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use super::row::{Loss, RowSum};
use super::tally::{NOT_ENTERED, Tally};
use crate::profile::{Node, Profile, Rank, Row, Warning};

/// How many regions get warnings of their own, and how many a warning names.
const MOST_WARNED: usize = 40;
const MOST_NAMED: usize = 6;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Kind {
    Total,
    Region,
    Function,
    Loop,
    Place,
    Node,
}

#[derive(Default)]
pub struct Tables {
    /// In order of first sight.
    sums: Vec<(Kind, RowSum)>,
    places: HashMap<(Kind, String), usize>,
    /// By the place of its sum: a node without its row, with that place of its parent.
    nodes: HashMap<usize, Node>,
}

impl Tables {
    pub fn rows(&self) -> usize {
        self.sums.len()
    }

    pub fn add(&mut self, rank: &Rank, profile: &Profile) {
        for (kind, rows) in [
            (Kind::Total, std::slice::from_ref(&profile.total)),
            (Kind::Region, &profile.regions),
            (Kind::Function, &profile.functions),
            (Kind::Loop, &profile.loops),
            (Kind::Place, &profile.places),
        ] {
            for row in rows {
                self.add_row(kind, row, None, rank);
            }
        }
        let mut places = Vec::new();
        for node in &profile.tree {
            let parent = node.parent.and_then(|it| places.get(it).copied());
            let place = self.add_row(Kind::Node, &node.row, parent, rank);
            self.nodes.entry(place).or_insert_with(|| Node {
                parent,
                row: Row::default(),
                ..node.clone()
            });
            places.push(place);
        }
    }

    /// Returns the place of the row's sum.
    fn add_row(&mut self, kind: Kind, row: &Row, parent: Option<usize>, rank: &Rank) -> usize {
        let mut key = match kind {
            Kind::Total => String::new(),
            Kind::Region => row.name.clone(),
            Kind::Function | Kind::Place => row.id.clone(),
            Kind::Node => format!("{parent:?}\0{}\0{}", row.id, row.name),
            // Loops are numbered among those that ran, which may differ from rank to rank.
            Kind::Loop => format!("{}\0{}\0{:?}", row.id, row.name, row.line),
        };
        if let Some(&place) = self.places.get(&(kind, key.clone()))
            && self.sums[place].1.tally.ranks().last() == Some(&rank.number)
        {
            // A second row of that name in one file must not pass for a second rank.
            key = format!("\0{}", self.sums.len());
        }
        let place = *self.places.entry((kind, key)).or_insert(self.sums.len());
        if place == self.sums.len() {
            let tally = match kind {
                Kind::Total | Kind::Region => Tally::listing(),
                _ => Tally::default(),
            };
            self.sums.push((kind, RowSum::new(row, tally)));
        }
        self.sums[place].1.add(rank, row);
        place
    }

    /// `nodes` has the number of each rank's node.
    pub fn write(mut self, profile: &mut Profile, nodes: &BTreeMap<u32, usize>) {
        let all: BTreeSet<_> = nodes.keys().copied().collect();
        let node_count = nodes.values().collect::<BTreeSet<_>>().len();
        let mut losses = BTreeMap::<Loss, BTreeSet<String>>::new();
        let (mut absences, mut crowded) = (Vec::new(), BTreeSet::new());
        let mut indices = HashMap::new();
        for (place, (kind, sum)) in self.sums.into_iter().enumerate() {
            let entered = sum.tally.ranks();
            let used: BTreeSet<_> = entered.iter().filter_map(|rank| nodes.get(rank)).collect();
            let name = sum.name().to_owned();
            if kind == Kind::Region && absences.len() < MOST_WARNED {
                absences.extend(sum.tally.absence(&name, &all));
            }
            let row = sum.finish(used.len(), |loss| {
                // Minor functions lack some figure on some rank in any large job.
                if matches!(kind, Kind::Total | Kind::Region) {
                    losses.entry(loss).or_default().insert(name.clone());
                }
            });
            let threads = row.threads.unwrap_or(1) as usize;
            if kind == Kind::Region && used.len() < threads.min(node_count) {
                crowded.insert(name);
            }
            match kind {
                Kind::Total => profile.total = row,
                Kind::Region => profile.regions.push(row),
                Kind::Function => profile.functions.push(row),
                Kind::Loop => profile.loops.push(row),
                Kind::Place => profile.places.push(row),
                Kind::Node => {
                    let node = self.nodes.remove(&place).unwrap_or_default();
                    let parent = node.parent.and_then(|it| indices.get(&it).copied());
                    indices.insert(place, profile.tree.len());
                    profile.tree.push(Node {
                        parent,
                        row,
                        ..node
                    });
                }
            }
        }
        profile.tree = Node::in_order(std::mem::take(&mut profile.tree));
        Node::subtract_children(&mut profile.tree);
        profile.places.sort_by(Row::longest_first);
        for rows in [&mut profile.functions, &mut profile.loops] {
            rows.sort_by(Row::longest_first);
            Row::make_ids_unique(rows);
        }
        let absences = absences.into_iter().map(|it| Warning::new(NOT_ENTERED, it));
        profile.warnings.extend(absences);
        profile.warnings.extend(losses.iter().map(explain));
        profile.warnings.extend((!crowded.is_empty()).then(|| {
            let message = format!(
                "Only some nodes ran {}, but the roofs are for threads spread over all. The \
                 bandwidth roofs may be too high.",
                names(&crowded)
            );
            Warning::new("uneven-nodes", message)
        }));
    }
}

fn explain((loss, rows): (&Loss, &BTreeSet<String>)) -> Warning {
    let rows = names(rows);
    match loss {
        Loss::NotOnEveryRank => Warning::new(
            "not-on-every-rank",
            format!(
                "Some figures of {rows} were measured on only some ranks, so they have no sum."
            ),
        ),
        Loss::TooLarge => Warning::new(
            "sum-too-large",
            format!(
                "Some sums of {rows} pass 2^64, the most that a profile holds. Merge fewer ranks."
            ),
        ),
        Loss::MixedSources => Warning::new(
            "mixed-sources",
            format!("Ranks measured {rows} in different ways. The least trusted source is shown."),
        ),
    }
}

fn names(rows: &BTreeSet<String>) -> String {
    let quoted = rows.iter().take(MOST_NAMED).map(|it| format!("\"{it}\""));
    let named = quoted.collect::<Vec<_>>().join(", ");
    match rows.len().saturating_sub(MOST_NAMED) {
        0 => named,
        more => format!("{named} and {more} more"),
    }
}
