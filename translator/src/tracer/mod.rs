//! Follows a tree of processes with ptrace, and keeps their threads in the cache.

mod attach;
mod binding;
mod delivery;
mod release;
mod sampling;
mod signals;
mod tasks;

use std::collections::{BTreeSet, HashMap};
use std::io;
use std::process::ExitStatus;
use std::sync::Arc;
use std::time::{Duration, Instant};

use binding::{Binding, ServedSpace};
use delivery::Delivery;
use nix::unistd::Pid;
use rprof_process::ExecHook;
use rprof_process::ptrace::{self, STOPS_AT_ONCE, Status, Stopped};

use crate::config::Config;
use crate::mode::Order;
use crate::{Space, Uncounted};

/// How long a new task waits for its parent's report, which never comes if the parent is killed.
const ORPHAN_WAIT: Duration = Duration::from_secs(1);

pub enum Event {
    /// The first process has run `exec`, at this tick.
    Started(u64),
    /// The first process has been sent this signal.
    Signalled(i32),
    /// The first process was stopped by job control.
    Suspended,
    /// The first process has ended, at this tick.
    Exited(ExitStatus, u64),
    /// An address space is gone, and the observer has seen all its trace.
    Ended(Arc<Space>),
    /// This thread was interrupted at this address.
    Sampled(Arc<Space>, Pid, u64),
    /// A thread or process runs natively. The reasons that arise in running code are in [`Space::uncounted`].
    Missed(Uncounted),
}

enum TraceeState {
    /// Runs natively, and gets a slot at its next trap if the tracer is translating.
    Pending,
    /// Made by this parent, and not yet seen to stop.
    Spawned(SpawnInfo),
    Translated(Binding),
    /// Runs natively until its next `exec`.
    Native,
}

struct SpawnInfo {
    served: Arc<ServedSpace>,
    shares_memory: bool,
    is_thread: bool,
    /// The tick from which rprof has held it up.
    since: u64,
}

struct Tracee {
    process: Pid,
    state: TraceeState,
    delivery: Delivery,
}

impl Tracee {
    fn new(process: Pid, state: TraceeState) -> Self {
        Self {
            process,
            state,
            delivery: Delivery::default(),
        }
    }

    /// `None` while it runs natively.
    fn translated(&mut self) -> Option<(&Binding, &mut Delivery)> {
        match &self.state {
            TraceeState::Translated(binding) => Some((binding, &mut self.delivery)),
            _ => None,
        }
    }
}

/// ptrace binds a tracer to the thread that made it. That thread should call
/// [`handle_stops`](Self::handle_stops) at each `SIGCHLD` and [`request_poll`](Self::request_poll) every few
/// milliseconds. When it exits, however it does, the targets carry on natively.
pub struct Tracer {
    config: Config,
    first: Pid,
    /// `None` until translation begins.
    order: Option<Order>,
    tracees: HashMap<Pid, Tracee>,
    /// New tasks that stopped before their parent reported them.
    early: HashMap<Pid, (Status, Instant)>,
    served_spaces: Vec<Arc<ServedSpace>>,
    free_thread_indices: BTreeSet<u32>,
    thread_indices: u32,
    spaces: u32,
    events: Vec<Event>,
    exec_hook: Option<ExecHook>,
    expects_leak_check: bool,
}

impl Tracer {
    /// Traces `pid` and its future descendants, which run natively until the first [`Self::order`].
    /// `pid` should be about to run `exec`.
    pub fn seize(pid: Pid, config: Config) -> io::Result<Self> {
        ptrace::seize(pid)?;
        let mut tracer = Self::without_tracees(pid, config);
        tracer
            .tracees
            .insert(pid, Tracee::new(pid, TraceeState::Native));
        Ok(tracer)
    }

    fn without_tracees(first: Pid, config: Config) -> Self {
        Self {
            config,
            first,
            order: None,
            tracees: HashMap::new(),
            early: HashMap::new(),
            served_spaces: Vec::new(),
            free_thread_indices: BTreeSet::new(),
            thread_indices: 0,
            spaces: 0,
            events: Vec::new(),
            exec_hook: None,
            expects_leak_check: false,
        }
    }

    pub fn set_exec_hook(&mut self, hook: ExecHook) {
        self.exec_hook = Some(hook);
    }

    pub fn spaces(&self) -> impl Iterator<Item = &Arc<Space>> {
        self.served_spaces.iter().map(|served| &served.space)
    }

    pub fn order(&mut self, order: Order) {
        self.order = Some(order);
        self.spaces().for_each(|space| space.order(order));
        if self.watches_calls() {
            self.tracees.keys().copied().for_each(ptrace::interrupt);
        }
        self.interrupt_pending();
    }

    /// Has threads charge their time and hand over their trace.
    pub fn request_poll(&mut self) {
        self.spaces().for_each(|space| space.request_poll());
        self.interrupt_pending();
        for (tid, _) in self
            .early
            .extract_if(|_, (_, since)| since.elapsed() > ORPHAN_WAIT)
        {
            self.tracees
                .insert(tid, Tracee::new(tid, TraceeState::Native));
            self.events.push(Event::Missed(Uncounted::CannotSetUp(
                "its parent was killed as it began".into(),
            )));
            Stopped(tid).resume(0);
        }
    }

    fn translating(&self) -> bool {
        self.order.is_some_and(|order| order != Order::Leave)
    }

    fn interrupt_pending(&self) {
        let pending = self
            .tracees
            .iter()
            .filter(|(_, tracee)| matches!(tracee.state, TraceeState::Pending));
        pending
            .filter(|_| self.translating())
            .for_each(|(&tid, _)| ptrace::interrupt(tid));
    }

    /// Deals with tracees that have stopped or ended, without blocking. Returns what happened, and
    /// whether more stops may be waiting.
    pub fn handle_stops(&mut self) -> (Vec<Event>, bool) {
        let statuses = std::iter::from_fn(ptrace::next_status).take(STOPS_AT_ONCE);
        let handled = statuses
            .map(|(tid, status)| self.handle(tid, status))
            .count();
        self.release_those_that_ask();
        for served in self
            .served_spaces
            .extract_if(.., |served| Arc::strong_count(served) == 1)
        {
            let space = served.space.clone();
            drop(served);
            self.events.push(Event::Ended(space));
        }
        (std::mem::take(&mut self.events), handled == STOPS_AT_ONCE)
    }

    fn handle(&mut self, tid: Pid, status: Status) {
        let stopped_at = self.config.clock.now();
        if let Status::Exited(exit) = status {
            self.forget(tid);
            if tid == self.first {
                self.events.push(Event::Exited(exit, stopped_at));
            }
            return;
        }
        let thread = Stopped(tid);
        if !self.tracees.contains_key(&tid) {
            self.early.insert(tid, (status, Instant::now()));
            return;
        }
        if status == Status::Syscall && thread.is_cloning_untraced() {
            return self.forget_released(thread.release());
        }
        // An error means that the thread was killed meanwhile, and its exit will be reported.
        let _ = match status {
            Status::Signal(_) => self.before_signal(&thread),
            Status::Spawned => self.on_spawn(&thread, stopped_at),
            Status::Exec => self.on_exec(&thread, stopped_at),
            _ => self.on_trap(&thread, status, stopped_at),
        };
        match status {
            Status::Signal(signal) => self.resume(thread, signal),
            Status::GroupStop => {
                self.events
                    .extend((tid == self.first).then_some(Event::Suspended));
                thread.listen();
            }
            _ => self.resume(thread, 0),
        }
    }

    fn forget(&mut self, tid: Pid) {
        self.early.remove(&tid);
        if let Some(Tracee {
            state: TraceeState::Translated(binding),
            ..
        }) = self.tracees.remove(&tid)
        {
            binding.served.space.remove_thread(binding.slot);
            self.free_thread_indices.insert(binding.thread_index);
        }
    }
}
