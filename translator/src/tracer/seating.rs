//! Gives each new thread, process and program its place in a cache.

use std::io;
use std::sync::Arc;

use libc::user_regs_struct;
use nix::unistd::Pid;
use rprof_process::proc;
use rprof_process::ptrace::{self, Status, Stopped};
use rprof_process::x86::{USER_CODE_SEGMENT_64, rewind_syscall};

use super::{Birth, Event, Home, Seat, Standing, Tracee, Tracer};
use crate::space::{Newcomer, Placement, Workers};
use crate::{Gap, GuestAddr, Order, Space, SpaceId};

impl Tracer {
    pub(super) fn on_spawn(&mut self, parent: &Stopped) -> io::Result<()> {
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
        self.tracees.insert(child, Tracee::new(process, standing));
        if let Some((status, _)) = self.early.remove(&child) {
            self.handle(child, status);
        }
        Ok(())
    }

    pub(super) fn on_exec(&mut self, thread: &Stopped, stopped_at: u64) -> io::Result<()> {
        let tid = thread.0;
        self.forget(thread.other_tid().unwrap_or(tid));
        self.forget(tid);
        self.tracees
            .insert(tid, Tracee::new(tid, Standing::Unseated));
        self.events
            .extend((tid == self.first).then_some(Event::Started(stopped_at)));
        self.expects_leak_check |= thread.run_exec_hook(&mut self.exec_hook)?.checks_leaks;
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

    pub(super) fn on_trap(
        &mut self,
        thread: &Stopped,
        status: Status,
        stopped_at: u64,
    ) -> io::Result<()> {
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
            _ if ran_natively && proc::has_shadow_stack(thread.0) => {
                Err(Gap::CannotSetUp("it has a shadow stack (CET)".into()))
            }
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
