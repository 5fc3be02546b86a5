//! Follows a tree of processes with ptrace, and keeps their threads in the cache.

mod adopt;
mod sampling;
mod signals;

use std::collections::{BTreeSet, HashMap};
use std::io;
use std::process::ExitStatus;
use std::sync::Arc;
use std::time::{Duration, Instant};

use libc::user_regs_struct;
use nix::unistd::Pid;
use signals::Delivery;

use crate::exec_hook::{self, ExecHook};
use crate::ptrace::{self, Status, Stopped};
use crate::space::{Newcomer, Placement, Workers};
use crate::x86::inject::rewind_syscall;
use crate::{Config, Gap, GuestAddr, Order, Space, SpaceId};

/// How long a new task waits for its parent's report, which never comes if the parent is killed.
const ORPHAN_WAIT: Duration = Duration::from_secs(1);
/// So that a flood of signals cannot keep the caller from its other work.
const STOPS_AT_ONCE: usize = 256;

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
    /// A thread or process runs natively. Gaps in running code are in [`Space::gaps`].
    Missed(Gap),
}

/// An address space, shared by the threads in it.
struct Home {
    space: Arc<Space>,
    _workers: Workers,
}

struct Seat {
    home: Arc<Home>,
    slot: usize,
    lane: u32,
}

enum Standing {
    /// Runs natively, and gets a seat at its next trap if the tracer is translating.
    Unseated,
    /// Made by this parent, and not yet seen to stop.
    Newborn(Birth),
    Seated(Seat),
    /// Runs natively until its next `exec`.
    Native,
}

struct Birth {
    home: Arc<Home>,
    shares_memory: bool,
    is_thread: bool,
}

struct Tracee {
    process: Pid,
    standing: Standing,
    delivery: Delivery,
}

impl Tracee {
    fn new(process: Pid, standing: Standing) -> Self {
        Self {
            process,
            standing,
            delivery: Delivery::default(),
        }
    }

    /// `None` while it runs natively.
    fn seated(&mut self) -> Option<(&Seat, &mut Delivery)> {
        match &self.standing {
            Standing::Seated(seat) => Some((seat, &mut self.delivery)),
            _ => None,
        }
    }
}

/// ptrace binds a tracer to the thread that made it. That thread should call
/// [`handle_stops`](Self::handle_stops) at each `SIGCHLD` and [`nudge`](Self::nudge) every few
/// milliseconds. When it exits, however it does, the targets carry on natively.
pub struct Tracer {
    config: Config,
    first: Pid,
    /// `None` until translation begins.
    order: Option<Order>,
    tracees: HashMap<Pid, Tracee>,
    /// New tasks that stopped before their parent reported them.
    early: HashMap<Pid, (Status, Instant)>,
    homes: Vec<Arc<Home>>,
    free_lanes: BTreeSet<u32>,
    lanes: u32,
    spaces: u32,
    events: Vec<Event>,
    exec_hook: Option<ExecHook>,
}

impl Tracer {
    /// Traces `pid` and its future descendants, which run natively until the first [`Self::order`].
    /// `pid` should be about to run `exec`.
    pub fn seize(pid: Pid, config: Config) -> io::Result<Self> {
        ptrace::seize(pid)?;
        let mut tracer = Self::without_tracees(pid, config);
        tracer
            .tracees
            .insert(pid, Tracee::new(pid, Standing::Native));
        Ok(tracer)
    }

    fn without_tracees(first: Pid, config: Config) -> Self {
        Self {
            config,
            first,
            order: None,
            tracees: HashMap::new(),
            early: HashMap::new(),
            homes: Vec::new(),
            free_lanes: BTreeSet::new(),
            lanes: 0,
            spaces: 0,
            events: Vec::new(),
            exec_hook: None,
        }
    }

    /// Traces `pid` just to see whether that is allowed.
    pub fn try_seizing(pid: Pid) -> io::Result<()> {
        ptrace::seize(pid)
    }

    pub fn set_exec_hook(&mut self, hook: ExecHook) {
        self.exec_hook = Some(hook);
    }

    pub fn spaces(&self) -> impl Iterator<Item = &Arc<Space>> {
        self.homes.iter().map(|home| &home.space)
    }

    pub fn order(&mut self, order: Order) {
        self.order = Some(order);
        self.spaces().for_each(|space| space.order(order));
        self.call_in_unseated();
    }

    /// Has threads charge their time and hand over their trace.
    pub fn nudge(&mut self) {
        self.spaces().for_each(|space| space.nudge());
        self.call_in_unseated();
        for (tid, _) in self
            .early
            .extract_if(|_, (_, since)| since.elapsed() > ORPHAN_WAIT)
        {
            self.tracees.insert(
                tid,
                Tracee {
                    process: tid,
                    standing: Standing::Native,
                    delivery: Delivery::default(),
                },
            );
            self.events.push(Event::Missed(Gap::CannotSetUp(
                "its parent was killed as it began".into(),
            )));
            Stopped(tid).resume(0);
        }
    }

    fn translating(&self) -> bool {
        self.order.is_some_and(|order| order != Order::Leave)
    }

    fn call_in_unseated(&self) {
        let unseated = self
            .tracees
            .iter()
            .filter(|(_, tracee)| matches!(tracee.standing, Standing::Unseated));
        unseated
            .filter(|_| self.translating())
            .for_each(|(&tid, _)| ptrace::interrupt(tid));
    }

    /// Deals with tracees that have stopped or ended, without blocking. Returns what happened, and
    /// whether more stops may be waiting.
    pub fn handle_stops(&mut self) -> (Vec<Event>, bool) {
        let mut handled = 0;
        while let Some((tid, status)) = (handled < STOPS_AT_ONCE)
            .then(ptrace::next_status)
            .flatten()
        {
            self.handle(tid, status);
            handled += 1;
        }
        for home in self
            .homes
            .extract_if(.., |home| Arc::strong_count(home) == 1)
        {
            let space = home.space.clone();
            drop(home);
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
        // An error means that the thread was killed meanwhile, and its exit will be reported.
        let _ = match status {
            Status::Signal(_) => self.before_signal(&thread),
            Status::Spawned => self.on_spawn(&thread),
            Status::Exec => self.on_exec(&thread, stopped_at),
            _ => self.on_trap(&thread, status, stopped_at),
        };
        match status {
            Status::Signal(signal) => self.pass_signal_on(thread, signal),
            Status::GroupStop => {
                self.events
                    .extend((tid == self.first).then_some(Event::Suspended));
                thread.listen();
            }
            _ => thread.resume(0),
        }
    }

    fn forget(&mut self, tid: Pid) {
        self.early.remove(&tid);
        if let Some(Tracee {
            standing: Standing::Seated(seat),
            ..
        }) = self.tracees.remove(&tid)
        {
            seat.home.space.vacate(seat.slot);
            self.free_lanes.insert(seat.lane);
        }
    }

    fn on_spawn(&mut self, parent: &Stopped) -> io::Result<()> {
        let (child, regs) = (parent.other_tid()?, parent.regs()?);
        let flags = match regs.orig_rax as i64 {
            libc::SYS_clone => regs.rdi as i32,
            libc::SYS_clone3 => parent.read_word(regs.rdi)? as i32,
            libc::SYS_vfork => libc::CLONE_VM,
            _ => 0,
        };
        let is_thread = flags & libc::CLONE_THREAD != 0;
        let Tracee {
            process, standing, ..
        } = &self.tracees[&parent.0];
        let standing = match standing {
            Standing::Seated(seat) if seat.home.space.is_barred(seat.slot) => Standing::Native,
            Standing::Native => Standing::Native,
            Standing::Seated(seat) => {
                let home = seat.home.clone();
                Standing::Newborn(Birth {
                    home,
                    shares_memory: flags & libc::CLONE_VM != 0,
                    is_thread,
                })
            }
            _ => Standing::Unseated,
        };
        let process = if is_thread { *process } else { child };
        self.tracees.insert(
            child,
            Tracee {
                process,
                standing,
                delivery: Delivery::default(),
            },
        );
        if let Some((status, _)) = self.early.remove(&child) {
            self.handle(child, status);
        }
        Ok(())
    }

    fn on_exec(&mut self, thread: &Stopped, stopped_at: u64) -> io::Result<()> {
        let tid = thread.0;
        self.forget(thread.other_tid().unwrap_or(tid));
        self.forget(tid);
        self.tracees.insert(
            tid,
            Tracee {
                process: tid,
                standing: Standing::Unseated,
                delivery: Delivery::default(),
            },
        );
        self.events
            .extend((tid == self.first).then_some(Event::Started(stopped_at)));
        exec_hook::run(&mut self.exec_hook, thread)?;
        if self.translating() {
            // Registers set before `execve` has returned would not all survive.
            thread.run_to_syscall_stop()?;
            self.move_in(
                thread,
                thread.regs()?,
                Lodging::New(None),
                false,
                stopped_at,
            )?;
        }
        Ok(())
    }

    fn on_trap(&mut self, thread: &Stopped, status: Status, stopped_at: u64) -> io::Result<()> {
        let translating = self.translating();
        let Some(tracee) = self.tracees.get_mut(&thread.0) else {
            return Ok(());
        };
        match std::mem::replace(&mut tracee.standing, Standing::Unseated) {
            Standing::Newborn(Birth {
                home,
                shares_memory,
                is_thread,
            }) if translating => {
                let mut regs = thread.regs()?;
                regs.rip = home.space.guest_address_of_child(regs.rip);
                regs.rcx = regs.rip;
                let lodging = match (shares_memory, is_thread) {
                    (true, true) => Lodging::Thread(home),
                    (true, false) => Lodging::Lodger(home),
                    (false, _) => Lodging::New(Some(home.space.placement())),
                };
                self.move_in(thread, regs, lodging, false, stopped_at)
            }
            Standing::Unseated if translating && status == Status::Trap => {
                let (regs, process) = (thread.regs()?, tracee.process);
                // A hook that is cut short would leave its label unreported. The next nudge tries again.
                if self.config.hook.code.contains(&GuestAddr(regs.rip)) {
                    return Ok(());
                }
                let lodging = self
                    .home_of(process)
                    .map_or(Lodging::New(None), Lodging::Thread);
                self.move_in(thread, regs, lodging, true, stopped_at)
            }
            standing => {
                tracee.standing = if matches!(standing, Standing::Newborn(_)) {
                    Standing::Native
                } else {
                    standing
                };
                self.after_signal(thread, status)
            }
        }
    }

    fn home_of(&self, process: Pid) -> Option<Arc<Home>> {
        self.tracees
            .values()
            .find_map(|tracee| match &tracee.standing {
                Standing::Seated(seat) if tracee.process == process => Some(seat.home.clone()),
                _ => None,
            })
    }

    /// Seats a thread whose guest registers are `regs`, or reports why not.
    fn move_in(
        &mut self,
        thread: &Stopped,
        mut regs: user_regs_struct,
        lodging: Lodging,
        ran_natively: bool,
        stopped_at: u64,
    ) -> io::Result<()> {
        const USER_CODE_SEGMENT_64: u64 = 0x33;
        let lane = self.free_lanes.first().copied().unwrap_or(self.lanes);
        let newcomer = Newcomer {
            tid: thread.0,
            lane,
            is_lodger: matches!(lodging, Lodging::Lodger(_)),
            ran_natively,
            stopped_at,
        };
        rewind_syscall(&mut regs);
        let home = match lodging {
            _ if regs.cs != USER_CODE_SEGMENT_64 => Err(Gap::Not64Bit),
            Lodging::Thread(home) | Lodging::Lodger(home) => Ok(home),
            Lodging::New(inherited) => self
                .build_home(thread, regs, inherited)
                .map_err(|error| Gap::CannotSetUp(error.to_string())),
        };
        let standing = match home.and_then(|home| {
            Ok(Seat {
                slot: home.space.seat(&newcomer)?,
                home,
                lane,
            })
        }) {
            Ok(seat) => {
                self.free_lanes.remove(&lane);
                self.lanes = self.lanes.max(lane + 1);
                seat.home.space.enter(seat.slot, &mut regs, false);
                Standing::Seated(seat)
            }
            Err(gap) => {
                // One that was killed meanwhile has run nothing unseen.
                thread.regs()?;
                self.events.push(Event::Missed(gap));
                Standing::Native
            }
        };
        if let Some(tracee) = self.tracees.get_mut(&thread.0) {
            tracee.standing = standing;
        }
        thread.set_regs(&regs)
    }

    fn build_home(
        &mut self,
        thread: &Stopped,
        regs: user_regs_struct,
        inherited: Option<Placement>,
    ) -> io::Result<Arc<Home>> {
        self.spaces += 1;
        let space = Arc::new(Space::install(
            SpaceId(self.spaces),
            self.tracees
                .get(&thread.0)
                .map_or(thread.0, |tracee| tracee.process),
            &self.config,
            thread,
            regs,
            inherited,
        )?);
        space.order(self.order.unwrap_or(Order::Count));
        let home = Arc::new(Home {
            _workers: Workers::start(&space)?,
            space,
        });
        self.homes.push(home.clone());
        // Setting up runs the thread, even through a group stop. A trap finds out.
        ptrace::interrupt(thread.0);
        Ok(home)
    }
}

/// Which address space a thread is to be seated in.
enum Lodging {
    /// A forked child gives where its parent's mappings are.
    New(Option<Placement>),
    Thread(Arc<Home>),
    /// A process that shares its parent's memory, as after `vfork`.
    Lodger(Arc<Home>),
}
