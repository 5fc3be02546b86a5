//! Gives each new thread, process and program its place in a cache.

use std::io;
use std::sync::Arc;

use libc::user_regs_struct;
use nix::unistd::Pid;
use rprof_process::proc;
use rprof_process::ptrace::{self, Status, Stopped};
use rprof_process::x86::{USER_CODE_SEGMENT_64, rewind_syscall};

use super::binding::{Binding, ServedSpace};
use super::{Event, SpawnInfo, Tracee, TraceeState, Tracer};
use crate::mode::Order;
use crate::space::{NewThread, Placement, Workers};
use crate::{GuestAddr, Space, SpaceId, Uncounted};

impl Tracer {
    pub(super) fn on_spawn(&mut self, parent: &Stopped, stopped_at: u64) -> io::Result<()> {
        let (child, regs) = (parent.other_tid()?, parent.regs()?);
        let flags = match regs.orig_rax as i64 {
            libc::SYS_clone => regs.rdi as i32,
            libc::SYS_clone3 => parent.read_word(regs.rdi)? as i32,
            libc::SYS_vfork => libc::CLONE_VM,
            _ => 0,
        };
        let is_thread = flags & libc::CLONE_THREAD != 0;
        let Tracee { process, state, .. } = &self.tracees[&parent.0];
        let state = match state {
            TraceeState::Translated(binding) if binding.served.space.stays_native(binding.slot) => {
                TraceeState::Native
            }
            TraceeState::Native => TraceeState::Native,
            TraceeState::Translated(binding) => {
                let served = binding.served.clone();
                TraceeState::Spawned(SpawnInfo {
                    // The call itself takes less than rprof does to wake up, unless it copies a process.
                    since: match is_thread {
                        true => served.space.spawn_began_at(binding.slot),
                        false => stopped_at,
                    },
                    served,
                    shares_memory: flags & libc::CLONE_VM != 0,
                    is_thread,
                })
            }
            _ => TraceeState::Pending,
        };
        let process = if is_thread { *process } else { child };
        self.tracees.insert(child, Tracee::new(process, state));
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
            .insert(tid, Tracee::new(tid, TraceeState::Pending));
        self.events
            .extend((tid == self.first).then_some(Event::Started(stopped_at)));
        self.expects_leak_check |= thread.run_exec_hook(&mut self.exec_hook)?.checks_leaks;
        if self.translating() {
            // Registers set before `execve` has returned would not all survive.
            thread.run_to_syscall_stop()?;
            self.start_translating(
                thread,
                thread.regs()?,
                SpaceChoice::New(None),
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
        match std::mem::replace(&mut tracee.state, TraceeState::Pending) {
            TraceeState::Spawned(SpawnInfo {
                served,
                shares_memory,
                is_thread,
                since,
            }) if translating => {
                let mut regs = thread.regs()?;
                regs.rip = served.space.guest_address(regs.rip);
                regs.rcx = regs.rip;
                let choice = match (shares_memory, is_thread) {
                    (true, true) => SpaceChoice::Thread(served),
                    (true, false) => SpaceChoice::SharedMemory(served),
                    (false, _) => SpaceChoice::New(Some(served.space.placement())),
                };
                self.start_translating(thread, regs, choice, false, since)
            }
            TraceeState::Pending if translating && status == Status::Trap => {
                let (regs, process) = (thread.regs()?, tracee.process);
                // A hook that is cut short would leave its label unreported. The next poll request tries again.
                if self.config.hook.code.contains(&GuestAddr(regs.rip)) {
                    return Ok(());
                }
                let choice = self
                    .space_of(process)
                    .map_or(SpaceChoice::New(None), SpaceChoice::Thread);
                self.start_translating(thread, regs, choice, true, stopped_at)
            }
            state => {
                tracee.state = if matches!(state, TraceeState::Spawned(_)) {
                    TraceeState::Native
                } else {
                    state
                };
                self.after_signal(thread, status)
            }
        }
    }

    fn space_of(&self, process: Pid) -> Option<Arc<ServedSpace>> {
        self.tracees
            .values()
            .find_map(|tracee| match &tracee.state {
                TraceeState::Translated(binding) if tracee.process == process => {
                    Some(binding.served.clone())
                }
                _ => None,
            })
    }

    /// Gives a slot to a thread whose guest registers are `regs`, or reports why not.
    fn start_translating(
        &mut self,
        thread: &Stopped,
        mut regs: user_regs_struct,
        choice: SpaceChoice,
        ran_natively: bool,
        stopped_at: u64,
    ) -> io::Result<()> {
        let thread_index = self
            .free_thread_indices
            .first()
            .copied()
            .unwrap_or(self.thread_indices);
        let new_thread = NewThread {
            tid: thread.0,
            thread_index,
            is_own_process: matches!(choice, SpaceChoice::SharedMemory(_)),
            ran_natively,
            stopped_at,
        };
        rewind_syscall(&mut regs);
        let served = match choice {
            _ if regs.cs != USER_CODE_SEGMENT_64 => Err(Uncounted::Not64Bit),
            _ if ran_natively && proc::has_shadow_stack(thread.0) => {
                Err(Uncounted::CannotSetUp("it has a shadow stack (CET)".into()))
            }
            SpaceChoice::Thread(served) | SpaceChoice::SharedMemory(served) => Ok(served),
            SpaceChoice::New(inherited) => self
                .install_space(thread, regs, inherited)
                .map_err(|error| Uncounted::CannotSetUp(error.to_string())),
        };
        let state = match served.and_then(|served| {
            Ok(Binding {
                slot: served.space.add_thread(&new_thread)?,
                served,
                thread_index,
            })
        }) {
            Ok(binding) => {
                self.free_thread_indices.remove(&thread_index);
                self.thread_indices = self.thread_indices.max(thread_index + 1);
                binding.served.space.enter(binding.slot, &mut regs, false);
                TraceeState::Translated(binding)
            }
            Err(reason) => {
                // One that was killed meanwhile has run nothing unseen.
                thread.regs()?;
                self.events.push(Event::Missed(reason));
                TraceeState::Native
            }
        };
        if let Some(tracee) = self.tracees.get_mut(&thread.0) {
            tracee.state = state;
        }
        thread.set_regs(&regs)
    }

    fn install_space(
        &mut self,
        thread: &Stopped,
        regs: user_regs_struct,
        inherited: Option<Placement>,
    ) -> io::Result<Arc<ServedSpace>> {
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
        let served = Arc::new(ServedSpace {
            _workers: Workers::start(&space)?,
            space,
        });
        self.served_spaces.push(served.clone());
        // Setting up runs the thread, even through a group stop. A trap finds out.
        ptrace::interrupt(thread.0);
        Ok(served)
    }
}

/// Which address space a thread is to join.
enum SpaceChoice {
    /// A forked child gives where its parent's mappings are.
    New(Option<Placement>),
    Thread(Arc<ServedSpace>),
    /// A process that shares its parent's memory, as after `vfork`.
    SharedMemory(Arc<ServedSpace>),
}
