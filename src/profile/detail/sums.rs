//! Adds up the evidence of blocks, or of processes.

use super::{Arithmetic, Detail, Events, Flow, Mix, Part};

impl Detail {
    /// Takes in the same row of another process.
    pub fn add(&mut self, other: &Self) {
        const MOST_PARTS: usize = 32;
        for part in &other.parts {
            let has_room = self.parts.len() < MOST_PARTS;
            match self.parts.iter_mut().find(|own| own.is_same_code(part)) {
                Some(own) => own.add(part),
                None if has_room => self.parts.push(part.clone()),
                None => {}
            }
        }
        self.starved_seconds += other.starved_seconds;
        self.page_faults = sum(self.page_faults, other.page_faults);
        self.system_calls = sum(self.system_calls, other.system_calls);
    }
}

impl Part {
    fn is_same_code(&self, other: &Self) -> bool {
        let chains = |part: &Self| part.recurrence.as_ref().map(|it| it.carried.clone());
        (&self.name, &self.file, self.line) == (&other.name, &other.file, other.line)
            && chains(self) == chains(other)
    }

    fn add(&mut self, other: &Self) {
        self.cpu_seconds = self.cpu_seconds.zip(other.cpu_seconds).map(|(a, b)| a + b);
        self.mix.add(&other.mix, 1);
        self.error = self.error.into_iter().chain(other.error).reduce(f64::max);
        self.is_one_pass |= other.is_one_pass;
        if let Some((own, other)) = self.recurrence.as_mut().zip(other.recurrence.as_ref()) {
            own.iterations = own.iterations.saturating_add(other.iterations);
            own.entries = sum(own.entries, other.entries);
            if let Some((own, other)) = own.shape.as_mut().zip(other.shape.as_ref()) {
                own.skipped.add(&other.skipped, 1);
            }
        }
        let (own, theirs) = (&mut self.hazards, &other.hazards);
        own.mispredictions.add(&theirs.mispredictions);
        own.subnormals.add(&theirs.subnormals);
        own.contended_stores.add(&theirs.contended_stores);
        own.falsely_shared = own.falsely_shared.saturating_add(theirs.falsely_shared);
        for own in &mut self.calls {
            let same = (other.calls.iter()).find(|it| it.site.offset == own.site.offset);
            same.into_iter().for_each(|it| own.site.add(&it.site));
        }
        for own in &mut self.listing {
            if let Ok(at) = (other.listing).binary_search_by_key(&own.address, |it| it.address) {
                let same = &other.listing[at];
                own.executions = own.executions.saturating_add(same.executions);
                own.mispredictions = own.mispredictions.saturating_add(same.mispredictions);
            }
        }
        match (&mut self.memory, &other.memory) {
            (Some(own), Some(other)) => {
                for (level, flow) in &other.levels {
                    own.levels.entry(level.clone()).or_default().add(flow);
                }
            }
            _ => self.memory = None,
        }
    }
}

impl Events {
    fn add(&mut self, other: &Self) {
        let count = self.count.saturating_add(other.count);
        if other.count > self.count {
            self.clone_from(other);
        }
        self.count = count;
    }
}

impl Mix {
    pub fn add(&mut self, other: &Self, times: u64) {
        let add = |sum: &mut u64, each: u64| *sum = sum.saturating_add(each.saturating_mul(times));
        add(&mut self.instructions, other.instructions);
        add(&mut self.stack_accesses, other.stack_accesses);
        add(&mut self.branches, other.branches);
        add(&mut self.fused_branches, other.fused_branches);
        add(&mut self.calls, other.calls);
        add(&mut self.unfused_pairs, other.unfused_pairs);
        add(&mut self.shuffles, other.shuffles);
        add(&mut self.vector_logic, other.vector_logic);
        add(&mut self.gathered_lanes, other.gathered_lanes);
        add(&mut self.masked_stores, other.masked_stores);
        add(&mut self.atomics, other.atomics);
        add(&mut self.integer_vectors, other.integer_vectors);
        add(&mut self.integer_divides, other.integer_divides);
        add(&mut self.strings, other.strings);
        add(&mut self.prefetches, other.prefetches);
        add(&mut self.pauses, other.pauses);
        for (own, other) in [
            (&mut self.loads, &other.loads),
            (&mut self.stores, &other.stores),
        ] {
            for (&bytes, &each) in other {
                add(own.entry(bytes).or_default(), each);
            }
        }
        for kind in &other.arithmetic {
            add(self.count_of(kind), kind.instructions);
        }
    }

    /// The number of instructions of the same kind as `kind`.
    pub fn count_of(&mut self, kind: &Arithmetic) -> &mut u64 {
        let is_same = |own: &Arithmetic| {
            (&own.operation, &own.precision, &own.width)
                == (&kind.operation, &kind.precision, &kind.width)
        };
        let index = self.arithmetic.iter().position(is_same).unwrap_or_else(|| {
            self.arithmetic.push(Arithmetic {
                instructions: 0,
                ..kind.clone()
            });
            self.arithmetic.len() - 1
        });
        &mut self.arithmetic[index].instructions
    }
}

impl Flow {
    pub fn add(&mut self, other: &Self) {
        let add = |sum: &mut u64, more: u64| *sum = sum.saturating_add(more);
        add(&mut self.bytes, other.bytes);
        add(&mut self.written, other.written);
        add(&mut self.streamed, other.streamed);
        add(&mut self.allocated, other.allocated);
        add(&mut self.strided, other.strided);
        add(&mut self.scattered, other.scattered);
        add(&mut self.capacity, other.capacity);
        add(&mut self.conflict, other.conflict);
        add(&mut self.shared, other.shared);
        add(&mut self.produced, other.produced);
        add(&mut self.from_other_cores, other.from_other_cores);
    }
}

fn sum(one: Option<u64>, other: Option<u64>) -> Option<u64> {
    Some(one?.saturating_add(other?))
}
