//! Samples the stacks of a program that runs natively, by stopping its threads for a moment.

use std::collections::hash_map::Entry;
use std::collections::{BTreeSet, HashMap};
use std::fs::File;
use std::sync::Arc;
use std::time::{Duration, Instant};

use nix::unistd::Pid;
use rprof_process::ptrace::{self, Stopped};
use rprof_stacks::{Files, Reader, Registers};

use crate::measure::sampling::{AddressMaps, Sample, monotonic_nanoseconds};
use crate::measure::stacks::{Context, Stack, Stacks, Weights};

pub const INTERVAL: Duration = Duration::from_millis(8);
/// More threads than this take turns.
const MOST_AT_ONCE: usize = 4;
/// Walking may take one part in this many of the time.
const BUDGET: u32 = 100;
/// The samples of FLOPs from this long before a stack was taken say how fast it worked.
const RATE_NANOSECONDS: u64 = 2_000_000;

/// A stack whose regions and rate of work are yet to be looked up.
pub struct Taken {
    pub tid: i32,
    pub nanoseconds: u64,
    stack: Arc<Stack>,
    served: Option<Arc<Stack>>,
}

struct Process {
    reader: Reader,
    main_stack: Option<Arc<Stack>>,
    main_thread_pointer: u64,
}

#[derive(Default)]
pub struct StackSampler {
    files: Files,
    processes: HashMap<i32, Process>,
    /// The threads that the clock has lately found running, with their processes.
    running: HashMap<i32, i32>,
    /// Those that have been asked to stop.
    asked: HashMap<i32, i32>,
    thread_bits: HashMap<i32, u64>,
    due: Option<Instant>,
    spent: Duration,
    pub taken: Vec<Taken>,
    stacks: Stacks,
}

impl StackSampler {
    pub fn note_running(&mut self, sample: Sample) {
        self.running.insert(sample.tid, sample.pid);
    }

    pub fn interrupt_if_due(&mut self, maps: &AddressMaps) {
        let now = Instant::now();
        if self.due.is_some_and(|it| now < it) {
            return;
        }
        // Loading a module's tables is no reason to miss much of the run.
        self.due =
            Some(now + (BUDGET * std::mem::take(&mut self.spent)).clamp(INTERVAL, 4 * INTERVAL));
        let chosen = Vec::from_iter(
            std::mem::take(&mut self.running)
                .into_iter()
                .take(MOST_AT_ONCE),
        );
        // The main thread has the call that the others serve.
        let mains = chosen.iter().map(|it| (it.1, it.1));
        for (tid, pid) in BTreeSet::from_iter(mains.chain(chosen.iter().copied())) {
            match asleep_at(tid) {
                // Stopping it would cut its system call short.
                Some((rsp, rip)) if tid == pid => {
                    let thread_pointer = self
                        .processes
                        .get(&pid)
                        .map_or(0, |it| it.main_thread_pointer);
                    self.walk(
                        (tid, pid),
                        Registers {
                            rip,
                            rsp,
                            rbp: 0,
                            thread_pointer,
                        },
                        maps,
                    );
                }
                Some(_) => {}
                None => {
                    self.asked.insert(tid, pid);
                    ptrace::interrupt(Pid::from_raw(tid));
                }
            }
        }
    }

    /// The thread is stopped.
    pub fn take(&mut self, tid: Pid, maps: &AddressMaps) -> Option<()> {
        let (pid, regs) = (self.asked.remove(&tid.as_raw())?, Stopped(tid).regs().ok()?);
        let registers = Registers {
            rip: regs.rip,
            rsp: regs.rsp,
            rbp: regs.rbp,
            thread_pointer: regs.fs_base,
        };
        let stack = self.walk((tid.as_raw(), pid), registers, maps)?;
        self.taken.push(Taken {
            tid: tid.as_raw(),
            nanoseconds: monotonic_nanoseconds(),
            stack,
            served: self.processes[&pid]
                .main_stack
                .clone()
                .filter(|_| tid.as_raw() != pid),
        });
        Some(())
    }

    fn walk(
        &mut self,
        (tid, pid): (i32, i32),
        registers: Registers,
        maps: &AddressMaps,
    ) -> Option<Arc<Stack>> {
        let began = Instant::now();
        let process = match self.processes.entry(pid) {
            Entry::Occupied(entry) => entry.into_mut(),
            Entry::Vacant(entry) => entry.insert(Process {
                reader: Reader::new(
                    File::open(format!("/proc/{tid}/mem")).ok()?,
                    self.files.clone(),
                ),
                main_stack: None,
                main_thread_pointer: 0,
            }),
        };
        let frames =
            (process.reader).walk(Pid::from_raw(tid), registers, |it| maps.module_at(pid, it));
        let stack = Stack::new(pid, &frames, false);
        if tid == pid {
            (process.main_stack, process.main_thread_pointer) =
                (Some(stack.clone()), registers.thread_pointer);
        }
        self.spent += began.elapsed();
        Some(stack)
    }

    /// The thread has ended or run `exec`.
    pub fn forget(&mut self, tid: Pid) {
        let tid = tid.as_raw();
        self.asked.remove(&tid);
        self.running.remove(&tid);
        self.thread_bits.remove(&tid);
        if let Some(process) = self.processes.remove(&tid) {
            self.stacks.add_findings(tid, process.reader.findings());
        }
    }

    /// `of_flops` are the latest samples of FLOPs.
    pub fn add(&mut self, taken: Taken, regions: Arc<[String]>, of_flops: &[Sample]) {
        let before = taken.nanoseconds.saturating_sub(RATE_NANOSECONDS)..taken.nanoseconds;
        let is_own = |it: &&Sample| it.tid == taken.tid && before.contains(&it.nanoseconds);
        let next_bit = 1 << (self.thread_bits.len() % 64);
        let weights = Weights {
            time_samples: 1.0,
            work_samples: 1.0,
            flops: of_flops.iter().filter(is_own).count() as f64,
            threads: *self.thread_bits.entry(taken.tid).or_insert(next_bit),
            ..Weights::default()
        };
        let Taken { stack, served, .. } = taken;
        self.stacks.add(
            Context {
                regions,
                stack,
                served,
            },
            weights,
        );
    }

    pub fn restart(&mut self) {
        self.stacks.samples.clear();
    }

    pub fn stacks(&self) -> Stacks {
        let mut stacks = self.stacks.clone();
        (self.processes.iter())
            .for_each(|(&pid, it)| stacks.add_findings(pid, it.reader.findings()));
        stacks
    }
}

/// The stack pointer and the program counter of a thread that is not running.
fn asleep_at(tid: i32) -> Option<(u64, u64)> {
    let call = std::fs::read_to_string(format!("/proc/{tid}/syscall")).ok()?;
    let mut words = (call.split_whitespace().rev())
        .map(|it| u64::from_str_radix(it.strip_prefix("0x")?, 16).ok());
    let rip = words.next()??;
    Some((words.next()??, rip))
}
