//! Makes a profile of what a run measured.

use std::time::SystemTime;

use super::RunWarning;
use super::code::CodeRows;
use super::supervise::Run;
use crate::profile::{FORMAT, Level, Machine, Pass, Profile, Row, Source};

/// What was measured, and where.
pub struct Subject<'a> {
    pub command: Vec<String>,
    pub started_at: SystemTime,
    pub machine: &'a Machine,
}

impl Subject<'_> {
    /// `native` is the run before `run`, if there was one.
    pub fn profile(&self, mut run: Run, native: Option<&Run>) -> Profile {
        let has_gaps = run.figures.code.hits.have_gaps;
        let lacked_memory = run.figures.code.hits.lack_locked_memory;
        let is_counted = run.figures.code.counted.is_some();
        (run.figures.warnings).extend(run.figures.code.stacks.warnings());
        let mut code = std::mem::take(&mut run.figures.code)
            .rows(&mut run.figures.total, &mut run.figures.regions);
        if has_gaps {
            allow_for_lost_samples(&mut code, &run.figures.total);
            run.figures.warnings.push(RunWarning::SamplesLost);
        }
        let figures = &mut run.figures;
        (figures.warnings).extend(lacked_memory.then_some(RunWarning::NoLockedMemory));
        if is_counted {
            // The decoded code may have told what the events did not.
            let warning = super::counters::assumed_precision(figures);
            figures.warnings.extend(warning.map(RunWarning::from));
        }
        let rows = [
            &mut run.figures.regions,
            &mut code.functions,
            &mut code.loops,
            &mut code.places,
        ];
        let nodes = code.tree.iter_mut().map(|node| &mut node.row);
        for row in (rows.into_iter().flatten().chain(nodes)).chain([&mut run.figures.total]) {
            for level in [Level::L1]
                .into_iter()
                .chain(crate::cache::levels_beyond_l1(self.machine))
            {
                row.bytes.entry(level).or_default();
            }
        }
        let passes: Vec<Pass> = native
            .into_iter()
            .chain([&run])
            .map(|run| run.pass.clone())
            .collect();
        Profile {
            format: FORMAT,
            command: self.command.clone(),
            started_at: self
                .started_at
                .duration_since(SystemTime::UNIX_EPOCH)
                .ok()
                .map(|since| since.as_secs()),
            exit_code: native.unwrap_or(&run).exit_code(),
            partial: run.is_partial(),
            machine: self.machine.clone(),
            passes,
            cache_model: run.figures.cache_model,
            window: run.window,
            job: run.figures.job,
            kernel: None,
            matrix: None,
            chosen: None,
            formats: Vec::new(),
            total: run.figures.total,
            regions: run.figures.regions,
            functions: code.functions,
            loops: code.loops,
            places: code.places,
            tree: code.tree,
            warnings: run.figures.warnings.into_iter().map(Into::into).collect(),
            paths: Vec::new(),
        }
    }
}

/// Any row may have had all the time for which there are no samples.
fn allow_for_lost_samples(code: &mut CodeRows, total: &Row) {
    let sampled = code.functions.iter().filter(|it| it.module.is_some());
    let seen: f64 = sampled.filter_map(|it| it.cpu_seconds).sum();
    let unseen = total.cpu_seconds.map_or(0.0, |all| (all - seen).max(0.0));
    let nodes = code.tree.iter_mut().map(|node| &mut node.row);
    let nodes = nodes.filter(|row| row.seconds.is_from(Source::Sampled));
    for row in code
        .functions
        .iter_mut()
        .chain(&mut code.loops)
        .chain(&mut code.places)
        .chain(nodes)
    {
        if let Some(seconds) = row.seconds.value().filter(|&seconds| seconds > 0.0) {
            row.seconds.widen(unseen / seconds);
        }
    }
}
