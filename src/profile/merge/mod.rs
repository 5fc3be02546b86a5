//! Joins the profiles of a job's ranks into one.

mod figures;
mod files;
mod row;
mod seen_ranks;
mod tables;
mod tally;

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use seen_ranks::SeenRanks;
use tables::Tables;
pub use tally::{NOT_ENTERED, Tally};

use super::{FORMAT, Job, Machine, Profile, Rank, ReadError, Row, Warning, Window};

/// Keeps ranks that share no rows, as with code generated at run time, within about 1 GB.
const MOST_ROWS: usize = 100_000;
/// For these, the script is the program.
const INTERPRETERS: [&str; 7] = ["python", "sh", "bash", "julia", "perl", "Rscript", "java"];

#[derive(Debug, thiserror::Error)]
pub enum MergeError {
    #[error(transparent)]
    Read(#[from] ReadError),
    #[error("there is no profile to merge")]
    Nothing,
    #[error("{} already covers several ranks; give only the profiles of single ranks", .0.display())]
    AlreadyMerged(PathBuf),
    #[error(
        "these are profiles of different {what}: {} is of {}, and {} of {}. Merge each on its own",
        first.0.display(), first.1, other.0.display(), other.1
    )]
    Different {
        what: &'static str,
        first: (PathBuf, String),
        other: (PathBuf, String),
    },
    #[error(
        "by {}, the ranks have over {MOST_ROWS} different rows between them. Merge fewer ranks, \
         and leave rank numbers out of the names of regions",
        .0.display()
    )]
    TooManyRows(PathBuf),
}

/// Memory grows with the number of different rows, and hardly with the number of files.
pub fn merge(paths: &[PathBuf]) -> Result<Profile, MergeError> {
    let mut merger = None;
    files::for_each(paths, |path, profile| {
        let merger = merger.get_or_insert_with(|| Merger::new(path, profile));
        merger.add(path, profile)
    })?;
    Ok(merger.ok_or(MergeError::Nothing)?.finish())
}

struct Merger {
    first_path: PathBuf,
    /// How the first profile describes its job.
    job: String,
    size: Option<u32>,
    are_numbered: bool,
    /// The ranks given to files that have none, by real path.
    positions: HashMap<PathBuf, u32>,
    /// All but the rows and the machine.
    whole: Profile,
    seen_ranks: SeenRanks,
    tables: Tables,
}

impl Merger {
    fn new(path: &Path, first: &Profile) -> Self {
        Self {
            first_path: path.into(),
            job: job_of(first),
            size: first.job.as_ref().and_then(|job| job.size),
            are_numbered: first.job.is_some(),
            positions: HashMap::new(),
            whole: Profile {
                format: FORMAT,
                machine: Machine::default(),
                total: Row::default(),
                regions: Vec::new(),
                functions: Vec::new(),
                loops: Vec::new(),
                warnings: Vec::new(),
                places: Vec::new(),
                tree: Vec::new(),
                ..first.clone()
            },
            seen_ranks: SeenRanks::default(),
            tables: Tables::default(),
        }
    }

    fn add(&mut self, path: &Path, profile: &Profile) -> Result<(), MergeError> {
        let rank = match &profile.job {
            Some(job) => job.rank.clone(),
            None => Some(self.by_position(path)),
        };
        let rank = &rank.ok_or_else(|| MergeError::AlreadyMerged(path.into()))?;
        self.check_belongs(path, profile)?;
        if self.seen_ranks.nodes.contains_key(&rank.number) {
            self.seen_ranks.duplicated.insert(rank.number);
            return Ok(());
        }
        if profile.command.get(1..) != self.whole.command.get(1..) {
            self.seen_ranks.other_arguments.insert(rank.number);
        }
        self.add_run(profile);
        self.seen_ranks.add(rank, profile);
        self.tables.add(rank, profile);
        match self.tables.rows() {
            ..=MOST_ROWS => Ok(()),
            _ => Err(MergeError::TooManyRows(path.into())),
        }
    }

    /// A file that comes again gets the same rank, and so counts once.
    fn by_position(&mut self, path: &Path) -> Rank {
        let real = path.canonicalize().unwrap_or_else(|_| path.into());
        let next = self.positions.len() as u32;
        Rank {
            number: *self.positions.entry(real).or_insert(next),
            ..Rank::default()
        }
    }

    fn check_belongs(&self, path: &Path, profile: &Profile) -> Result<(), MergeError> {
        let comparisons = [
            ("programs", program_of(&self.whole), program_of(profile)),
            ("jobs", self.job.clone(), job_of(profile)),
        ];
        match comparisons.into_iter().find(|(_, first, own)| first != own) {
            Some((what, first, own)) => Err(MergeError::Different {
                what,
                first: (self.first_path.clone(), first),
                other: (path.into(), own),
            }),
            None => Ok(()),
        }
    }

    fn add_run(&mut self, profile: &Profile) {
        let whole = &mut self.whole;
        whole.started_at = whole.started_at.into_iter().chain(profile.started_at).min();
        let codes = [whole.exit_code, profile.exit_code].into_iter();
        whole.exit_code = codes.min_by_key(|&code| remoteness(code)).flatten();
        whole.partial |= profile.partial;
        // A sum over two versions is no baseline for either, and reads as the first.
        let version = profile.cache_model_version();
        whole.cache_model =
            (whole.cache_model).filter(|it| version.is_none_or(|own| own == it.version));
        for (longest, pass) in whole.passes.iter_mut().zip(&profile.passes) {
            longest.seconds = longest.seconds.max(pass.seconds);
        }
        let windows = whole.window.into_iter().chain(profile.window);
        whole.window = windows.reduce(|one, other| Window {
            start: one.start.min(other.start),
            end: one.end.max(other.end),
        });
    }

    fn finish(self) -> Profile {
        let (mut whole, seen_ranks) = (self.whole, self.seen_ranks);
        let highest = seen_ranks.nodes.keys().next_back();
        let least_size = highest.map(|rank| rank.saturating_add(1));
        let job = Job {
            size: self.size.max(least_size),
            ranks: seen_ranks.nodes.len() as u32,
            nodes: seen_ranks.node_count() as u32,
            ..Job::default()
        };
        whole.partial |= job.lacks_ranks();
        whole.job = Some(job);
        whole.warnings = seen_ranks.warnings(self.size);
        if !self.are_numbered {
            let message = "No launcher started these runs. They are numbered in the order given, \
                           and taken to have run at once on one node.";
            whole.warnings.push(Warning::new("ranks-assumed", message));
        }
        self.tables.write(&mut whole, &seen_ranks.nodes);
        whole.set_node_machine(seen_ranks.fastest);
        whole
    }
}

/// How little an exit status says of why a job ended. Once one rank fails, the launcher signals
/// the others to end.
fn remoteness(exit_code: Option<i32>) -> u8 {
    match exit_code.map(|code| code.saturating_sub(128)) {
        _ if exit_code == Some(0) => 3,
        None => 2,
        Some(libc::SIGTERM | libc::SIGKILL) => 1,
        Some(_) => 0,
    }
}

/// Without directories, as each node may have a copy of its own.
fn program_of(profile: &Profile) -> String {
    let operands = profile.command.iter().filter(|word| !word.starts_with('-'));
    let mut names = operands.map(|word| word.rsplit('/').next().unwrap_or(word));
    let program = names.next().unwrap_or_default();
    let unversioned = program.trim_end_matches(|c: char| c.is_ascii_digit() || c == '.');
    match names.next().filter(|_| INTERPRETERS.contains(&unversioned)) {
        Some(script) => format!("\"{program} {script}\""),
        None => format!("\"{program}\""),
    }
}

fn job_of(profile: &Profile) -> String {
    match profile.job.as_ref().map(|job| job.size) {
        Some(Some(size)) => format!("a job of size {size}"),
        Some(None) => "a job of unknown size".into(),
        None => "a run with no launcher".into(),
    }
}
