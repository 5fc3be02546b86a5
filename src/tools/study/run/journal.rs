//! Keeps what a study has found: in memory, in its file and on the terminal.

use std::collections::HashMap;
use std::io::Write;
use std::time::{Duration, Instant};

use indicatif::{ProgressBar, ProgressStyle};

use crate::profile::{Output, Warning, WriteError};
use crate::report::printable;
use crate::tools::study::report::progress;
use crate::tools::study::{Point, Setting, Study};

/// Saving may take one part in so many of the time, however large the study grows.
const SAVING_SHARE: u32 = 10;
const QUICK_SAVE: Duration = Duration::from_millis(50);

pub struct Journal<'a> {
    pub study: Study,
    output: &'a Output,
    places: HashMap<Setting, usize>,
    next_save: Instant,
    /// Hidden unless standard error is a terminal.
    status: ProgressBar,
}

impl<'a> Journal<'a> {
    pub fn new(study: Study, output: &'a Output) -> Self {
        let style = ProgressStyle::with_template("{wide_msg}");
        let style = style.unwrap_or_else(|_| ProgressStyle::default_spinner());
        Self {
            study,
            output,
            places: HashMap::new(),
            next_save: Instant::now(),
            status: ProgressBar::new_spinner().with_style(style),
        }
    }

    pub fn values(&self, setting: &Setting) -> Vec<&str> {
        let pairs = self.study.parameters.iter().zip(setting);
        pairs
            .map(|(it, &index)| it.values[index].as_str())
            .collect()
    }

    pub fn find(&self, setting: &Setting) -> Option<&Point> {
        Some(&self.study.points[*self.places.get(setting)?])
    }

    pub fn setting_of(&self, place: usize) -> Option<Setting> {
        let found = self.places.iter().find(|entry| *entry.1 == place);
        found.map(|entry| entry.0.clone())
    }

    /// Says what is going on, on a line that the next replaces.
    pub fn show(&self, doing: &str, setting: &Setting) {
        let label = self.study.label(&self.empty_point(setting));
        self.status
            .set_message(printable(&format!("{doing} {label}")));
        self.status.force_draw();
    }

    /// Changes a point and saves the study. A point's first run gets a line, and so does a failure.
    pub fn record(
        &mut self,
        setting: &Setting,
        change: impl FnOnce(&mut Point),
    ) -> Result<(), WriteError> {
        let known = self.places.get(setting).copied();
        let place = known.unwrap_or_else(|| {
            self.places.insert(setting.clone(), self.places.len());
            self.study.points.push(self.empty_point(setting));
            self.places.len() - 1
        });
        change(&mut self.study.points[place]);
        if !self.output.is_stream() && Instant::now() >= self.next_save {
            let started = Instant::now();
            self.output.save(&self.study)?;
            let cost = started.elapsed().saturating_sub(QUICK_SAVE);
            self.next_save = Instant::now() + cost * SAVING_SHARE;
        }
        if known.is_none() || self.study.points[place].failure.is_some() {
            let line = progress(&self.study, place) + "\n";
            // The terminal may have hung up.
            let _ = (self.status).suspend(|| std::io::stderr().write_all(line.as_bytes()));
        }
        Ok(())
    }

    pub fn warn(&mut self, kind: &str, message: &str) {
        self.study.warnings.push(Warning::new(kind, message));
    }

    pub fn close(self) -> Study {
        self.status.finish_and_clear();
        self.study
    }

    fn empty_point(&self, setting: &Setting) -> Point {
        let names = self.study.parameters.iter().map(|it| it.name.clone());
        let values = self.values(setting).into_iter().map(String::from);
        Point {
            values: names.zip(values).collect(),
            ..Point::default()
        }
    }
}
