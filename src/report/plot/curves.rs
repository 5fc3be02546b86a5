//! Measurements against a parameter, on log-log axes.

use serde::Serialize;

use super::graph::{Graph, Point};
use crate::model::spread::Quartiles;
use crate::report::style::{BOLD, DIM, PLAIN};
use crate::report::text::{fit, paragraph};
use crate::report::{Style, number};

#[derive(Clone, Default, Serialize)]
pub struct Curves {
    pub x_name: String,
    pub y_name: String,
    pub series: Vec<Series>,
    /// The line along which `y` grows as `x` does, from the first sample.
    pub shows_ideal: bool,
}

#[derive(Clone, Default, Serialize)]
pub struct Series {
    pub name: String,
    /// Series of one subject share a number.
    pub colour: usize,
    /// It is calculated, and so has no dots.
    pub is_model: bool,
    pub samples: Vec<Sample>,
    /// Places along `x`, and their names.
    pub marks: Vec<(f64, String)>,
}

/// `low` and `high` are the quartiles of `y`.
#[derive(Clone, Copy, Serialize)]
pub struct Sample {
    pub x: f64,
    pub y: f64,
    pub low: f64,
    pub high: f64,
}

impl Sample {
    /// For a `y` that goes inversely with `time`.
    pub fn of_speed(x: f64, y: f64, time: Quartiles) -> Self {
        let [low, high] = [time.upper, time.lower].map(|other| y * time.median / other);
        Self { x, y, low, high }
    }

    fn has_place(&self) -> bool {
        let values = [self.x, self.y, self.low, self.high];
        values.iter().all(|value| (1e-30..1e30).contains(value))
    }
}

impl Series {
    pub fn measured(name: &str, samples: impl Iterator<Item = Sample>) -> Self {
        let mut samples: Vec<_> = samples.filter(Sample::has_place).collect();
        samples.sort_by(|a, b| a.x.total_cmp(&b.x));
        Self {
            name: name.into(),
            samples,
            ..Self::default()
        }
    }

    pub fn model(name: &str, line: impl Iterator<Item = Point>) -> Self {
        let exact = |(x, y)| Sample {
            x,
            y,
            low: y,
            high: y,
        };
        Self {
            is_model: true,
            ..Self::measured(name, line.map(exact))
        }
    }

    pub fn points(&self) -> Vec<Point> {
        self.samples.iter().map(|it| (it.x, it.y)).collect()
    }
}

impl Curves {
    pub fn new(x_name: &str, y_name: &str) -> Self {
        Self {
            x_name: x_name.into(),
            y_name: y_name.into(),
            ..Self::default()
        }
    }

    /// `None` unless one of them has a line to draw.
    pub fn with(mut self, series: impl Iterator<Item = Series>) -> Option<Self> {
        self.series = series.filter(|it| it.samples.len() > 1).collect();
        (!self.series.is_empty()).then_some(self)
    }

    /// Its two ends, or nothing.
    pub fn ideal(&self) -> Vec<Point> {
        let samples = self.series.first().map_or(&[][..], |it| &it.samples);
        match samples {
            [first, .., last] if self.shows_ideal => {
                vec![(first.x, first.y), (last.x, first.y * last.x / first.x)]
            }
            _ => Vec::new(),
        }
    }

    pub fn terminal(&self, style: &Style) -> String {
        let mut points: Vec<_> = self.series.iter().flat_map(Series::points).collect();
        points.extend(self.ideal());
        let Some(mut graph) = Graph::around(&points, style) else {
            return String::new();
        };
        let has_model = self.series.iter().any(|series| series.is_model);
        for series in &self.series {
            if series.is_model || !has_model {
                graph.curve(&series.points(), PLAIN);
            }
            for point in series.points().into_iter().filter(|_| !series.is_model) {
                graph.mark(point, style.glyph("●", "*"), BOLD);
            }
            for (x, name) in &series.marks {
                // Infinitely high is the top row.
                graph.mark((*x, f64::INFINITY), &format!("|{name}"), DIM);
            }
        }
        graph.curve(&self.ideal(), DIM);
        let subject = self.series.first().map_or("", |series| &series.name);
        let lines = match (self.shows_ideal, has_model) {
            (true, true) => ", with the fit and the straight ideal",
            (true, false) => ", with the straight ideal",
            (false, _) => "",
        };
        let lead = fit(subject, 32, style) + ":";
        let note = format!("{} against {}{lines}", self.y_name, self.x_name);
        paragraph((BOLD, &lead), &note, style) + &graph.render(number::count, style)
    }
}
