//! Finds how a row's time and work are spread over ranks.

use std::collections::BTreeSet;

use crate::profile::{RankRow, Row, RowRanks, Spread};

/// The kind of the warning that [`Tally::absence`] words.
pub const NOT_ENTERED: &str = "region-not-entered";
/// Listing more would make the profile of a large job as large as all its ranks' profiles.
const MOST_LISTED_RANKS: usize = 256;

#[derive(Default)]
pub struct Tally {
    ranks: Vec<u32>,
    seconds: Extremes,
    flops: Extremes,
    /// `None` if ranks are not to be listed.
    each: Option<Vec<RankRow>>,
}

impl Tally {
    /// One that keeps each rank's figures too.
    pub fn listing() -> Self {
        Self {
            each: Some(Vec::new()),
            ..Self::default()
        }
    }

    pub fn add(&mut self, rank: u32, row: &Row) {
        self.ranks.push(rank);

        let seconds = row.seconds.value().filter(|_| !row.distorted);
        self.seconds
            .add(rank, seconds, row.seconds.error().unwrap_or(0.0));
        self.flops.add(
            rank,
            row.flops.value().map(|flops| flops as f64),
            row.flops.error().unwrap_or(0.0),
        );
        match &mut self.each {
            Some(each) if each.len() < MOST_LISTED_RANKS => each.push(RankRow::of(rank, row)),
            _ => self.each = None,
        }
    }

    pub fn ranks(&self) -> &[u32] {
        &self.ranks
    }

    /// Says which of `all` the ranks never entered the region `name`, if any.
    pub fn absence(&self, name: &str, all: &BTreeSet<u32>) -> Option<String> {
        (self.ranks.len() < all.len()).then(|| {
            let entered: BTreeSet<_> = self.ranks.iter().copied().collect();
            format!(
                "\"{name}\" was never entered by {}. Its figures are those of {}.",
                list_ranks(all.difference(&entered).copied()),
                list_ranks(entered.iter().copied())
            )
        })
    }

    pub fn finish(self) -> Box<RowRanks> {
        let mut each = self.each.unwrap_or_default();
        each.sort_by_key(|part| part.rank);
        Box::new(RowRanks {
            count: self.ranks.len() as u32,
            seconds: self.seconds.spread(self.ranks.len()),
            flops: self.flops.spread(self.ranks.len()),
            cpu_per_second: None,
            each,
        })
    }
}

#[derive(Default)]
struct Extremes {
    count: usize,
    sum: f64,
    margin: f64,
    min: (f64, u32),
    max: (f64, u32),
    error_of_max: f64,
}

impl Extremes {
    fn add(&mut self, rank: u32, value: Option<f64>, error: f64) {
        let Some(value) = value else { return };
        // Ties go to the lowest rank, in whatever order the ranks come.
        if self.count == 0 || (value, rank) < self.min {
            self.min = (value, rank);
        }
        if self.count == 0 || (value, self.max.1) > (self.max.0, rank) {
            (self.max, self.error_of_max) = ((value, rank), error.abs());
        }
        self.count += 1;
        self.sum += value;
        self.margin += value * error.abs();
    }

    /// A rank without the figure might have been either extreme.
    fn spread(&self, ranks: usize) -> Option<Spread> {
        let mean = self.sum / ranks as f64;
        let share_of = |part: f64, whole: f64| match whole > 0.0 {
            true => (part / whole).clamp(0.0, f64::MAX),
            false => 0.0,
        };
        (self.count == ranks && mean.is_finite()).then(|| Spread {
            min: self.min.0,
            mean,
            max: self.max.0,
            imbalance: share_of(self.max.0 - mean, mean),
            min_rank: self.min.1,
            max_rank: self.max.1,
            error: share_of(self.margin, self.sum).max(self.error_of_max),
        })
    }
}

/// `rank 3`, or `ranks 0-2, 7`. They must be in rising order.
pub fn list_ranks(ranks: impl IntoIterator<Item = u32>) -> String {
    list_runs(ranks.into_iter().map(|rank| (rank, rank)))
}

/// As [`list_ranks`], from the first and last rank of each run.
pub fn list_runs(runs: impl IntoIterator<Item = (u32, u32)>) -> String {
    const MOST_RUNS: usize = 8;
    let (mut shown, mut count, mut more) = (Vec::<(u32, u32)>::new(), 0, 0);
    for (first, last) in runs {
        let length = u64::from(last - first) + 1;
        let has_room = shown.len() < MOST_RUNS;
        count += length;
        match shown.last_mut() {
            Some(run) if run.1.checked_add(1) == Some(first) => run.1 = last,
            _ if has_room => shown.push((first, last)),
            _ => more += length,
        }
    }
    let text = |&(first, last): &(u32, u32)| match first == last {
        true => first.to_string(),
        false => format!("{first}-{last}"),
    };
    let list = shown.iter().map(text).collect::<Vec<_>>().join(", ");
    match (count, more) {
        (1, _) => format!("rank {list}"),
        (_, 0) => format!("ranks {list}"),
        _ => format!("ranks {list} and {more} more"),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn lists_stay_short() {
        assert_eq!(list_ranks([3]), "rank 3");
        assert_eq!(list_ranks([0, 1, 2, 7]), "ranks 0-2, 7");
        let odd = list_ranks((0..100).map(|half| 2 * half + 1));
        assert_eq!(odd, "ranks 1, 3, 5, 7, 9, 11, 13, 15 and 92 more");
    }
}
