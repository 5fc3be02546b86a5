//! Samples of call stacks, from either back end.

use std::collections::{BTreeSet, HashMap};
use std::ops::AddAssign;
use std::sync::Arc;

use rprof_stacks::{Findings, JitFunction, PythonLine};
use rustc_hash::{FxHashMap, FxHashSet};

use super::RunWarning;
use super::place::Place;

/// The levels of memory beyond L1.
pub const OUTER_LEVELS: usize = 3;

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Stack {
    /// Innermost first. The interpreter's own frames and all outside them are left to `python`.
    pub native: Vec<Place>,
    /// Outermost first.
    pub python: Vec<Arc<PythonLine>>,
    /// The innermost frame is the interpreter's, so this is the own work of a line of Python.
    pub is_interpreting: bool,
    /// There was no room to record its callers.
    pub is_folded: bool,
}

impl Stack {
    /// `frames` are as [`rprof_stacks::Reader::walk`] gives them.
    pub fn new(pid: i32, frames: &[rprof_stacks::Frame], is_folded: bool) -> Arc<Self> {
        let (mut native, mut python, mut interpreter) = (Vec::new(), Vec::new(), None);
        for frame in frames {
            match frame {
                rprof_stacks::Frame::Native {
                    module,
                    address,
                    is_interpreter,
                } => {
                    interpreter = interpreter.or(is_interpreter.then_some(native.len()));
                    native.push(Place::new(pid, &module.path, module.file_start, *address));
                }
                rprof_stacks::Frame::Python(line) => python.push(line.clone()),
            }
        }
        python.reverse();
        let interpreter = interpreter.filter(|_| !python.is_empty());
        native.truncate(interpreter.map_or(usize::MAX, |it| it.max(1)));
        Arc::new(Self {
            native,
            python,
            is_interpreting: interpreter == Some(0),
            is_folded,
        })
    }
}

#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Context {
    /// Outermost first.
    pub regions: Arc<[String]>,
    pub stack: Arc<Stack>,
    /// For any thread but the main one, the stack that the main one had at the time.
    pub served: Option<Arc<Stack>>,
}

/// They compare the contexts of one piece of code, and say nothing of how much it did in all.
#[derive(Clone, Copy, Default)]
pub struct Weights {
    pub time_samples: f64,
    pub work_samples: f64,
    /// What the samples of work stand for.
    pub flops: f64,
    pub instructions: f64,
    /// The work that the cache model saw, and what that moved at each level.
    pub traced_work: f64,
    pub traced_bytes: [f64; OUTER_LEVELS],
    /// A bit for each thread. Past 64, they share bits.
    pub threads: u64,
}

impl Weights {
    pub fn times(self, share: f64) -> Self {
        Self {
            time_samples: share * self.time_samples,
            work_samples: share * self.work_samples,
            flops: share * self.flops,
            instructions: share * self.instructions,
            ..self
        }
    }
}

impl AddAssign for Weights {
    fn add_assign(&mut self, other: Self) {
        self.time_samples += other.time_samples;
        self.work_samples += other.work_samples;
        self.flops += other.flops;
        self.instructions += other.instructions;
        self.traced_work += other.traced_work;
        (self.traced_bytes.iter_mut().zip(other.traced_bytes)).for_each(|(own, it)| *own += it);
        self.threads |= other.threads;
    }
}

#[derive(Clone, Default)]
pub struct Stacks {
    pub samples: FxHashMap<Context, Weights>,
    /// A sample of time was taken at the thread's next poll, and so some way on.
    pub has_times_from_polls: bool,
    /// By process, oldest first.
    pub generated: HashMap<i32, Vec<JitFunction>>,
    unreadable_pythons: BTreeSet<String>,
}

impl Stacks {
    pub fn add(&mut self, context: Context, weights: Weights) {
        *self.samples.entry(context).or_default() += weights;
    }

    /// Of all native frames.
    pub fn places(&self) -> FxHashSet<&Place> {
        let mut places = FxHashSet::default();
        for Context { stack, served, .. } in self.samples.keys() {
            for stack in served.iter().chain([stack]) {
                stack.native.iter().for_each(|it| _ = places.insert(it));
            }
        }
        places
    }

    pub fn add_findings(&mut self, pid: i32, findings: Findings) {
        self.unreadable_pythons.extend(findings.unreadable_python);
        if !findings.generated.is_empty() {
            self.generated.insert(pid, findings.generated);
        }
    }

    pub fn warnings(&self) -> impl Iterator<Item = RunWarning> + use<> {
        const NOTABLE_SHARE: f64 = 0.01;
        let time = |only_folded: bool| {
            let all = self.samples.iter();
            let wanted = all.filter(|it| it.0.stack.is_folded || !only_folded);
            wanted.map(|it| it.1.time_samples).sum::<f64>()
        };
        let folded = Some(time(true) / time(false)).filter(|&it| it >= NOTABLE_SHARE);
        let pythons = self.unreadable_pythons.clone().into_iter();
        (pythons.map(RunWarning::PythonUnreadable)).chain(folded.map(RunWarning::StacksFolded))
    }
}
