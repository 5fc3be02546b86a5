//! Finds the same function or loop in two builds of a program.
//!
//! A loop's id is only its number in its function, and a file's name or an inlining can change. So
//! rows are matched by several keys, the surest first. A key counts only if one row on each side has it.

use std::collections::{HashMap, HashSet};
use std::hash::Hash;

use super::Pair;
use crate::profile::{Profile, Row};

struct Matching<'a> {
    rows: [&'a [Row]; 2],
    /// For each row on each side, its partner on the other.
    partners: [Vec<Option<usize>>; 2],
}

impl<'a> Matching<'a> {
    fn new(rows: [&'a [Row]; 2]) -> Self {
        let partners = rows.map(|it| vec![None; it.len()]);
        Self { rows, partners }
    }

    /// `key` is given the side, 0 for the old one, and a row that has no partner yet.
    fn by<K: Hash + Eq>(&mut self, key: impl Fn(usize, &'a Row) -> Option<K>) {
        let mut groups = HashMap::<K, [Vec<usize>; 2]>::new();
        for side in 0..2 {
            let rows = self.rows[side].iter().enumerate();
            for (index, row) in rows.filter(|it| self.partners[side][it.0].is_none()) {
                if let Some(key) = key(side, row) {
                    groups.entry(key).or_default()[side].push(index);
                }
            }
        }
        for [old, new] in groups.into_values() {
            if let (&[old], &[new]) = (&old[..], &new[..]) {
                (self.partners[0][old], self.partners[1][new]) = (Some(new), Some(old));
            }
        }
    }

    fn matched(&self) -> impl Iterator<Item = (&'a Row, &'a Row)> {
        let partners = self.partners[0].iter().zip(self.rows[0]);
        partners.filter_map(|(new, old)| Some((old, &self.rows[1][(*new)?])))
    }

    /// In the order of the new rows. Those that only the old side has come last.
    fn pairs(self) -> Vec<Pair<'a>> {
        let [old, new] = self.rows;
        let of_new = new
            .iter()
            .zip(&self.partners[1])
            .map(|(new, partner)| Pair {
                old: partner.map(|it| &old[it]),
                new: Some(new),
            });
        let gone = old
            .iter()
            .zip(&self.partners[0])
            .filter(|it| it.1.is_none());
        let gone = gone.map(|(old, _)| Pair {
            old: Some(old),
            new: None,
        });
        of_new.chain(gone).collect()
    }
}

fn base_name(path: &Option<String>) -> Option<&str> {
    path.as_deref()?.rsplit('/').next()
}

/// A module that only one of the profiles has may be the other's under a new name, and so has none.
fn module_keys<'a>(old: &'a Profile, new: &'a Profile) -> impl Fn(&'a Row) -> Option<&'a str> {
    let [old, new] = [old, new].map(|it| {
        HashSet::<_>::from_iter(
            it.functions
                .iter()
                .chain(&it.loops)
                .map(|it| base_name(&it.module)),
        )
    });
    move |row| Some(base_name(&row.module)).filter(|it| old.contains(it) && new.contains(it))?
}

fn functions<'a>(old: &'a Profile, new: &'a Profile) -> Matching<'a> {
    let mut matching = Matching::new([&old.functions, &new.functions]);
    let module = module_keys(old, new);
    matching.by(|_, row| Some(&row.id).filter(|it| !it.is_empty()));
    matching.by(|_, row| Some((module(row), row.id.split_once(':')?.1)));
    matching.by(|_, row| Some((module(row), &row.name)));
    matching
}

/// The function in whose source a loop is, whatever it was inlined in or made a part of.
fn source_function(row: &Row) -> &str {
    let name = row.name.split(" in ").next().unwrap_or_default();
    name.split(['.', '+']).next().unwrap_or_default()
}

impl<'a> Pair<'a> {
    pub fn of_functions(old: &'a Profile, new: &'a Profile) -> Vec<Self> {
        functions(old, new).pairs()
    }

    /// Each profile's loops should be its [`Profile::source_loops`].
    pub fn of_loops(old: &'a Profile, new: &'a Profile) -> Vec<Self> {
        let mut matching = Matching::new([&old.loops, &new.loops]);
        let module = module_keys(old, new);
        let place = |row: &'a Row| (module(row), base_name(&row.file), source_function(row));
        let flops = |row: &Row| row.flops.value().filter(|&it| it > 0);

        // The same text is the same loop, wherever it has moved to.
        let text = |row: &'a Row| Some((module(row), base_name(&row.file), row.source_hash?));
        matching.by(|_, row| Some((text(row)?, row.line, &row.name)));
        matching.by(|_, row| Some((text(row)?, row.line)));
        matching.by(|_, row| Some((text(row)?, &row.name)));
        matching.by(|_, row| Some((text(row)?, source_function(row))));
        // Without the text, the same work says as much.
        let is_known = |profile: &Profile| profile.loops.iter().any(|it| it.source_hash.is_some());
        if !(is_known(old) && is_known(new)) {
            matching.by(|_, row| Some((place(row), row.line?, flops(row)?)));
            matching.by(|_, row| Some((place(row), flops(row)?)));
        }
        matching.by(|_, row| row.line.is_none().then_some((&row.id, &row.name)));

        // An edited loop starts as far after the last thing that is known as it did before.
        let mut moves = HashMap::<_, Vec<(u32, u32)>>::new();
        for (old, new) in matching.matched().chain(functions(old, new).matched()) {
            (moves.entry(base_name(&old.file)).or_default()).extend(old.line.zip(new.line));
        }
        moves.values_mut().for_each(|it| it.sort_unstable());
        let new_line = |side: usize, row: &'a Row| {
            let (line, moves) = (i64::from(row.line?), moves.get(&base_name(&row.file)));
            let moves = moves.filter(|_| side == 0).map_or(&[][..], |it| it);
            let before = &moves[..moves.partition_point(|it| i64::from(it.0) <= line)];
            Some(
                line + before
                    .last()
                    .map_or(0, |it| i64::from(it.1) - i64::from(it.0)),
            )
        };
        matching.by(|side, row| Some((place(row), new_line(side, row)?, &row.name)));
        matching.by(|side, row| Some((place(row), new_line(side, row)?)));
        matching.pairs()
    }
}
