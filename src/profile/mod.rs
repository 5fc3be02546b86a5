//! The saved profile: plain data, with no knowledge of how it was measured.

pub mod detail;
mod error;
mod figure;
mod job;
mod job_roofs;
mod kernel;
mod level;
pub mod merge;
mod output;
mod read;
mod row;
mod row_ranks;
mod saved_row;
mod spmv;
mod sum;
mod tree;
mod typed_machine;

use std::collections::HashMap;

pub use error::{Problem, ReadError};
pub use figure::{Absence, Figure, Measurement, Source};
pub use job::{Job, Rank};
pub use kernel::{Declaration, KernelRun};
pub use level::Level;
pub use output::{Obstacle, Output, WriteError};
pub use read::{read, read_machine, read_with_text};
pub use row::{Row, Site};
pub use row_ranks::{RankRow, RowRanks, Spread};
pub use rprof_machine::{Cache, Gpu, Machine, Warning};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
pub use spmv::{MatrixSummary, RowBlock, SparseFormat};
pub use sum::{Fraction, Portion, Sum};
pub use tree::Node;

/// The version of profiles and machine files that this build writes.
pub const FORMAT: u32 = 1;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Profile {
    pub format: u32,
    pub command: Vec<String>,
    /// When the program started, in seconds since 1970.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub started_at: Option<u64>,
    /// 128 + n after signal n; `None` while the program was still running.
    pub exit_code: Option<i32>,
    /// The program did not reach its normal end.
    pub partial: bool,
    pub machine: Machine,
    pub passes: Vec<Pass>,
    /// What simulated the traffic beyond L1, if anything did.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub cache_model: Option<CacheModel>,
    /// The part of the run that was measured, if not all of it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub window: Option<Window>,
    /// The ranks that it covers, if a launcher such as `mpirun` started the program.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub job: Option<Job>,
    /// What `rprof kernel` ran.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub kernel: Option<KernelRun>,
    /// What `rprof spmv` multiplied by.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub matrix: Option<MatrixSummary>,
    /// The name of the format that was predicted to be fastest.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub chosen: Option<String>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub formats: Vec<SparseFormat>,
    pub total: Row,
    #[serde(default)]
    pub regions: Vec<Row>,
    #[serde(default)]
    pub functions: Vec<Row>,
    #[serde(default)]
    pub loops: Vec<Row>,
    #[serde(default)]
    pub warnings: Vec<Warning>,
    /// The run, shared out among the user's source loops, lines of Python and the rest of functions.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub places: Vec<Row>,
    /// Parents come before their children.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub tree: Vec<Node>,
    /// Lists of row ids. A plot joins the dots of each list with arrows, in this order.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub paths: Vec<Vec<String>>,
}

impl Profile {
    /// The places to look at, without overlap and longest first. A profile that lists none has its
    /// functions, each in the form of its loops if those have nearly all of its time.
    pub fn places(&self) -> Vec<Row> {
        const NEARLY_ALL: f64 = 0.9;
        if !self.places.is_empty() {
            return self.places.clone();
        }
        let (loops, mut of_functions) = (self.source_loops(), HashMap::<_, Vec<&Row>>::new());
        for row in loops.iter().filter(|it| it.line.is_some()) {
            of_functions.entry(row.function_id()).or_default().push(row);
        }
        let mut places = Vec::new();
        for function in &self.functions {
            let loops = of_functions.remove(&*function.id).unwrap_or_default();
            let seconds: f64 = loops.iter().filter_map(|it| it.seconds.value()).sum();
            match function
                .seconds
                .value()
                .is_some_and(|it| seconds >= NEARLY_ALL * it)
            {
                true => places.extend(loops.into_iter().cloned()),
                false => places.push(function.clone()),
            }
        }
        places.sort_by(Row::longest_first);
        places
    }

    /// The loops, with those joined that the compiler made of one. Each has its longest one's id.
    pub fn source_loops(&self) -> Vec<Row> {
        let (mut places, mut groups) = (HashMap::new(), Vec::<Vec<&Row>>::new());
        for row in &self.loops {
            let place = *places.entry(row.source_loop()).or_insert(groups.len());
            groups.resize(groups.len().max(place + 1), Vec::new());
            groups[place].push(row);
        }
        let join = |rows: Vec<&Row>| {
            let mut sum = Sum::default();
            rows.iter().for_each(|it| sum.add(it, Portion::ALL));
            match rows[..] {
                [only] => only.clone(),
                _ => sum.row(rows[0]),
            }
        };
        groups.into_iter().map(join).collect()
    }

    /// `None` if no traffic was simulated.
    pub fn cache_model_version(&self) -> Option<u32> {
        let is_simulated = |row: &Row| row.bytes.values().any(|it| it.is_from(Source::Simulated));
        let mut rows = self.regions.iter().chain([&self.total]);
        (self.cache_model.map(|it| it.version)).or_else(|| rows.any(is_simulated).then_some(1))
    }

    /// The rows of each path. An id means the first row that has it, and an unknown one is skipped.
    pub fn rows_on_paths(&self) -> Vec<Vec<&Row>> {
        if self.paths.is_empty() {
            return Vec::new();
        }
        let rows = self
            .regions
            .iter()
            .chain(&self.functions)
            .chain(&self.loops);
        let rows = rows.chain([&self.total]).rev();
        let by_id: HashMap<_, _> = rows.map(|row| (&row.id, row)).collect();
        let find = |ids: &Vec<String>| ids.iter().filter_map(|id| by_id.get(id).copied()).collect();
        self.paths.iter().map(find).collect()
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct CacheModel {
    /// Different versions give different traffic. A profile that does not say has version 1.
    pub version: u32,
    /// `--seed` with this repeats the run's random choices.
    pub seed: u32,
}

/// One execution of the program.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Pass {
    /// `native` or `instrumented`.
    pub kind: String,
    /// Wall time.
    pub seconds: f64,
}

/// Seconds since the program started.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Window {
    pub start: f64,
    pub end: f64,
}

impl Profile {
    /// Fits advice to run twice to a job, whose ranks cannot do that one by one.
    pub(crate) fn fit_remedy(&self, mut text: String) -> String {
        if self.job.is_some() {
            for command in ["`rprof run --twice`", "`rprof run --backend both`"] {
                let placed = format!("{command} before the launcher, on one node,");
                text = text.replace(command, &placed);
            }
        }
        text
    }
}
