//! Which candidate won, and whether it can be told from the rest.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::Serialize;

use super::summary::{Summary, work_ratio};
use crate::model::spread::clearly_slower;
use crate::tools::study::Study;

#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct Ranking {
    /// Those that worked, the fastest first.
    pub candidates: Vec<Candidate>,
}

#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct Candidate {
    /// An index into the study's points.
    pub point: usize,
    pub values: BTreeMap<String, String>,
    #[serde(flatten)]
    pub summary: Summary,
    /// Its time over that of the best.
    pub slowdown: f64,
    /// Its FLOPs over those of the best.
    pub work: Option<f64>,
    /// Otherwise noise could explain its distance from the best.
    pub clearly_slower: bool,
}

impl Ranking {
    pub fn of(study: &Study) -> Self {
        let mut ranked: Vec<_> = (study.points.iter().enumerate())
            .filter(|(_, point)| point.failure.is_none())
            .filter_map(|(place, point)| {
                let timed = point.timed(study.region.as_deref())?;
                Some((timed.seconds()?, place, timed))
            })
            .collect();
        ranked.sort_by(|a, b| a.0.total_cmp(&b.0));
        let candidates = ranked.iter().map(|&(seconds, point, timed)| {
            let (least, _, best) = ranked[0];
            Candidate {
                point,
                values: study.points[point].values.clone(),
                summary: Summary::of(timed, &study.machine),
                slowdown: seconds / least,
                work: work_ratio(timed, best),
                clearly_slower: clearly_slower(&timed.runs, &best.runs),
            }
        });
        Self {
            candidates: candidates.collect(),
        }
    }

    pub fn best(&self) -> Option<&Candidate> {
        self.candidates.first()
    }

    /// Those that noise could have put first instead.
    pub fn ties(&self) -> impl Iterator<Item = &Candidate> {
        (self.candidates.iter().skip(1)).filter(|candidate| !candidate.clearly_slower)
    }

    /// The first that ran, and then each that beat all before it.
    pub fn records(&self) -> Vec<&Candidate> {
        let mut records: Vec<&Candidate> = Vec::new();
        for candidate in &self.candidates {
            if records.last().is_none_or(|it| candidate.point < it.point) {
                records.push(candidate);
            }
        }
        records.reverse();
        records
    }
}
