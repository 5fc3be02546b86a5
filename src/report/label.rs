//! Names for the rows of one table, each as short as it can be and still differ from the others.

use std::collections::{HashMap, HashSet};

use super::symbol::Form;
use crate::profile::Row;
use crate::words::file_name;

#[derive(Clone, Debug)]
pub struct Label {
    pub name: String,
    /// The last part of the source file's path, or else of the module's.
    file: Option<String>,
    line: Option<u32>,
    /// For a library's code, the user's line that called it, which says more than its own.
    caller: Option<String>,
    /// From 1. One source line can have several loops in the machine code.
    copy: usize,
}

impl Label {
    /// The user chose the names of regions, so they stay as they are.
    pub fn of_regions(rows: &[&Row]) -> Vec<Self> {
        Self::numbered(rows, rows.iter().map(|row| row.name.clone()))
    }

    pub fn of_code(rows: &[&Row]) -> Vec<Self> {
        let mut names: Vec<_> = rows.iter().map(|it| Form::SHORTEST.of(&it.name)).collect();
        for (name, row) in names.iter_mut().zip(rows) {
            // Python's name for the top level of any script.
            if let Some(file) = row.file.as_ref().filter(|_| name == "<module>") {
                *name = file_name(file).into();
            }
        }
        let mut alike = HashMap::<_, Vec<usize>>::new();
        for (index, (name, row)) in names.iter().zip(rows).enumerate() {
            alike.entry((name, row.line)).or_default().push(index);
        }
        let groups: Vec<_> = alike.into_values().filter(|it| it.len() > 1).collect();
        for group in groups {
            let whole: HashSet<_> = group.iter().map(|&index| &rows[index].name).collect();
            let tells_apart = |form: &Form| {
                let short: HashSet<_> = whole.iter().map(|name| form.of(name)).collect();
                short.len() == whole.len()
            };
            let form = Form::ALL.into_iter().find(tells_apart);
            for index in group {
                let name = &rows[index].name;
                names[index] = form.map_or_else(|| name.clone(), |form| form.of(name));
            }
        }
        Self::numbered(rows, names.into_iter())
    }

    fn numbered(rows: &[&Row], names: impl Iterator<Item = String>) -> Vec<Self> {
        let mut copies = HashMap::<_, usize>::new();
        let label = |(row, name): (&&Row, String)| {
            let line = row.file.as_ref().and(row.line);
            let caller = row
                .caller
                .as_ref()
                .and_then(|it| Some(format!("{}:{}", file_name(it.file.as_ref()?), it.line?)));
            let line = line.filter(|_| caller.is_none());
            let copy = copies
                .entry((name.clone(), line, caller.clone()))
                .or_default();
            *copy += 1;
            let path = row.file.as_ref().or(row.module.as_ref());
            let file = path.map(|path| file_name(path).to_owned());
            Self {
                file: file.filter(|file| !name.contains(file)),
                name: match name.trim() {
                    "" => format!("\"{name}\""),
                    _ => name,
                },
                line,
                caller,
                copy: *copy,
            }
        };
        rows.iter().zip(names).map(label).collect()
    }

    /// What follows the name: ` solver.c:41`, without the file `:41`, or ` from solver.c:41`.
    pub fn place(&self, with_file: bool) -> String {
        let file = self
            .file
            .as_ref()
            .filter(|_| with_file && self.caller.is_none());
        let parts = [
            file.map(|file| format!(" {file}")),
            self.line.map(|line| format!(":{line}")),
            self.caller.as_ref().map(|it| format!(" from {it}")),
            (self.copy > 1).then(|| format!("#{}", self.copy)),
        ];
        parts.into_iter().flatten().collect()
    }

    pub fn text(&self, with_file: bool) -> String {
        self.name.clone() + &self.place(with_file)
    }
}
