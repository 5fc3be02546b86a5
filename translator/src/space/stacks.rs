//! Describes frames to the runtime, and reads the stacks that it has sampled.

use nix::unistd::Pid;
use rprof_stacks::{Base, Findings, Frame, PythonLayout, Rule};
use rustc_hash::FxHashMap;

use super::Space;
use crate::address::GuestAddr;
use crate::lock::lock;
use crate::x86::catalog::Transfer;
use crate::{Cost, Labels};

/// The samples of one stack, at one block and under one pair of labels.
pub struct StackSamples {
    /// As in [`crate::Batch::sample`]. The blocks of one path share it, and the last of them is first.
    pub number: u32,
    pub labels: Labels,
    /// Innermost first: native frames, and then Python's.
    pub frames: Vec<Frame>,
    /// There was room for no more stacks, so this has only its innermost frame.
    pub is_folded: bool,
    /// For another thread, the number of the stack that the main thread had at the time.
    pub served: Option<u32>,
    pub samples: u64,
    /// What they stand for. `None` for samples of time.
    pub work: Option<Cost>,
    /// A bit for each thread that had it: see [`crate::Activity::thread_index`]. Past 64 they share bits.
    pub thread_mask: u64,
}

impl Space {
    /// Each of these two returns the frame's slot.
    pub(super) fn describe_native_frame(&self, tid: Pid, key: u64, address: u64) -> Option<u32> {
        let mapping = lock(&self.cache).mapping_at(&self.memory, tid, GuestAddr(address));
        let frames = &mut *lock(&self.frames);
        let Some(module) = mapping.map(|it| it.module) else {
            // A guess at a caller went wrong.
            let end = Rule {
                base: Base::End,
                ..Rule::default()
            };
            return frames.add(&self.memory, key, None, end);
        };
        let had_python = frames.reader.python().is_some();
        let (frame, rule) = frames.reader.native_frame(tid, &module, address);
        if let Some(layout) = frames.reader.python().filter(|_| !had_python) {
            self.walk_python_frames(layout);
        }
        let slot = frames.add(&self.memory, key, Some(frame), rule)?;
        frames.by_address.insert(address, slot);
        Some(slot)
    }

    pub(super) fn describe_python_frame(&self, key: u64, code: u64, position: u64) -> Option<u32> {
        let frames = &mut *lock(&self.frames);
        let frame = frames.reader.python_frame(code, position);
        frames.add(&self.memory, key, frame, Rule::default())
    }

    fn walk_python_frames(&self, layout: PythonLayout) {
        let python = &self.memory.control().python;
        let position_mask = layout.bytecode.map_or(u32::MAX.into(), |_| u64::MAX);
        for (field, value) in [
            (&python.next_interpreter, layout.next_interpreter),
            (&python.threads, layout.threads),
            (&python.next_thread, layout.next_thread),
            (&python.thread_id, layout.thread_id),
            (&python.frame, layout.frame.0),
            (&python.is_frame_indirect, layout.frame.1.is_some().into()),
            (&python.inner_frame, layout.frame.1.unwrap_or(0)),
            (&python.previous_frame, layout.previous_frame),
            (&python.code, layout.code),
            (&python.position, layout.position),
            (&python.position_mask, position_mask),
            (&python.filename, layout.filename),
            (&python.interpreters, layout.interpreters),
        ] {
            field.set(value);
        }
    }

    pub fn findings(&self) -> Findings {
        lock(&self.frames).reader.findings()
    }

    pub fn stack_samples(&self) -> Vec<StackSamples> {
        // By block: its exact executions, and those that its samples stand for.
        let mut executions = FxHashMap::<_, (f64, f64)>::default();
        let (arrays, cache) = (lock(&self.counter_arrays), lock(&self.cache));
        let (catalog, frames) = (&cache.catalog, lock(&self.frames));
        // They are read once, since a program that is still running goes on adding to them.
        let counts = Vec::from_iter(self.memory.stack_counts().map(|(index, count)| {
            let last = catalog.counter_at(count.counter.get());
            (index, count, last, count.weight.get() as f64)
        }));
        for &(.., last, weight) in &counts {
            for counter in last.into_iter().flat_map(|it| catalog.path(it)) {
                executions.entry(counter.block).or_default().1 += weight;
            }
        }
        arrays.counts(&self.memory, catalog, |_, _, counter, times| {
            let block = executions.entry(counter.block);
            block.and_modify(|it| it.0 += counter.executions(times) as f64);
        });
        let mut all = Vec::new();
        for (index, count, last, weight) in counts {
            let Some(mut stack) = frames.logged(&self.memory, count) else {
                continue;
            };
            let samples = |frames, samples, work| StackSamples {
                number: index as u32 + 1,
                labels: Labels::unpack(count.labels.get()),
                frames,
                is_folded: count.is_folded.get() != 0,
                served: Some(count.served.get()).filter(|&it| it != 0),
                samples,
                work,
                thread_mask: count.thread_mask.get(),
            };
            let Some(last) = last else {
                all.push(samples(stack, count.samples.get(), None));
                continue;
            };
            let mut after = None;
            for counter in catalog.path(last) {
                let block = &catalog.blocks[counter.block.0 as usize];
                frames.step_back(&mut stack, block, after.zip(counter.path));
                // The blocks of one function were sampled together.
                let is_new_frame =
                    after.is_none() || counter.path.is_some_and(|it| it.leaves != Transfer::Jump);
                after = Some(block);
                let (exact, sampled) = executions[&counter.block];
                let (mut work, times) = (Cost::default(), weight * exact / sampled);
                work.add(&counter.cost, times.round() as i64);
                all.push(samples(
                    stack.clone(),
                    u64::from(is_new_frame) * count.samples.get(),
                    Some(work),
                ));
            }
        }
        all
    }
}
