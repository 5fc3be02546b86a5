//! Takes in the stacks that an address space has sampled.

use rprof_translator::{Space, StackSamples};
use rustc_hash::FxHashMap;

use crate::measure::regions::Regions;
use crate::measure::scopes::{Open, region_path};
use crate::measure::stacks::{Context, Stack, Stacks, Weights};
use crate::measure::traffic::Traced;

/// `traced` is by the stacks' numbers.
pub fn add(stacks: &mut Stacks, space: &Space, regions: &Regions, traced: &FxHashMap<u32, Traced>) {
    let (pid, all) = (space.pid.as_raw(), space.stack_samples());
    let stack = |it: &StackSamples| Stack::new(pid, &it.frames, it.is_folded);
    let by_number = FxHashMap::from_iter(all.iter().rev().map(|it| (it.number, it)));
    let (mut paths, mut served) = (FxHashMap::default(), FxHashMap::default());
    for own in &all {
        let path = || region_path(regions, &Open::under(regions, own.labels).scopes);
        let context = Context {
            regions: paths.entry(own.labels).or_insert_with(path).clone(),
            stack: stack(own),
            served: (own.served.and_then(|it| by_number.get(&it)))
                .map(|it| served.entry(it.number).or_insert_with(|| stack(it)).clone()),
        };
        let (samples, traced) = (own.samples as f64, traced.get(&own.number));
        let weights = match (&own.work, traced.copied().unwrap_or_default()) {
            (Some(work), traced) => Weights {
                work_samples: samples,
                flops: work.total_flops().max(0) as f64,
                instructions: work.instructions.max(0) as f64,
                traced_work: traced.work,
                traced_bytes: traced.bytes,
                ..Weights::default()
            },
            (None, _) => Weights {
                time_samples: samples,
                ..Weights::default()
            },
        };
        let threads = own.thread_mask;
        stacks.add(context, Weights { threads, ..weights });
    }
    stacks.has_times_from_polls = true;
    stacks.add_findings(pid, space.findings());
}
