//! Holds each thread's counters, and charges what they count to the labels that it ran under.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use nix::unistd::Pid;
use rprof_process::proc;
use rprof_resident::Labels;

use super::history::History;
use super::perf::Group;
use super::plan::Plan;
use super::uncore::read_all;
use crate::measure::reading::{Reading, Readings, add_changes};
use crate::measure::regions::{Regions, Relabelling};
use crate::measure::scopes;
use crate::measure::scopes::{Accounts, Open, Scope, Subtract};

#[derive(Clone, Default)]
pub struct Counts {
    /// By slot, which is a number that a thread has to itself while it lives.
    pub threads: BTreeMap<usize, ThreadCounts>,
    /// Of the memory controllers.
    pub uncore: Vec<Reading>,
}

impl Counts {
    pub fn readings(&self) -> Readings {
        Readings {
            threads: self
                .threads
                .values()
                .map(|it| it.readings.clone())
                .collect(),
            uncore: self.uncore.clone(),
        }
    }
}

impl Subtract for Counts {
    fn subtract(&mut self, charged: &Self) {
        for (slot, charged) in &charged.threads {
            let own = self.threads.entry(*slot).or_default();
            let mut rest = Vec::new();
            add_changes(&mut rest, &charged.readings, &own.readings);
            own.readings = rest;
            own.markers = own.markers.saturating_sub(charged.markers);
        }
    }
}

#[derive(Clone, Default)]
pub struct ThreadCounts {
    pub readings: Vec<Reading>,
    pub markers: u64,
}

impl ThreadCounts {
    pub fn cpu_seconds(&self) -> Option<f64> {
        Some(self.readings.first()?.enabled as f64 * 1e-9)
    }
}

struct Thread {
    tid: Pid,
    /// Its id as it sees it, which differs in a container.
    own_tid: u32,
    process: u32,
    labels: Labels,
    groups: Vec<Group>,
    last: Vec<Reading>,
}

impl Thread {
    fn identity(&self) -> scopes::Thread {
        let id = self.tid.as_raw() as u32;
        let is_main = id == self.process;
        scopes::Thread { id, is_main }
    }
}

pub struct Accounting {
    regions: Arc<Regions>,
    plan: Plan,
    slots: Vec<Option<Thread>>,
    pub accounts: Accounts<Counts>,
    pub history: History,
    uncore: Vec<Group>,
    uncore_last: Vec<Reading>,

    /// The first reason why some work went uncounted.
    pub failure: Option<String>,
}

impl Accounting {
    pub fn new(regions: Arc<Regions>, plan: Plan, uncore: Vec<Group>) -> Self {
        Self {
            regions,
            plan,
            slots: Vec::new(),
            accounts: Accounts::default(),
            history: History::default(),
            uncore,
            uncore_last: Vec::new(),

            failure: None,
        }
    }

    pub fn groups_of(&self, tid: Pid) -> &[Group] {
        self.threads()
            .find(|thread| thread.tid == tid)
            .map_or(&[], |thread| &thread.groups)
    }

    pub fn thread_count(&self) -> usize {
        self.threads().count()
    }

    /// Starts to count a thread, which should be stopped.
    pub fn add_thread(&mut self, tid: Pid) {
        const NO_DESCRIPTORS: &str = "rprof ran out of descriptors; raise `ulimit -Hn`";
        // A thread is listed until rprof has waited for it, so nothing else keeps this from being read.
        let Some(status) = proc::status(tid) else {
            return self.fail(NO_DESCRIPTORS.into());
        };
        let groups = Group::open_all(&self.plan, tid).unwrap_or_else(|error| {
            // One that was killed meanwhile has run nothing unseen.
            match error.raw_os_error() {
                Some(libc::ESRCH) => {}
                Some(libc::EMFILE) => self.fail(NO_DESCRIPTORS.into()),
                _ => self.fail(format!(
                    "the counters of a thread could not be opened: {error}"
                )),
            }
            Vec::new()
        });
        let process = status.tgid as u32;
        let shared = self
            .threads()
            .find(|it| it.process == process)
            .map_or(0, |it| it.labels.shared);
        let thread = Some(Thread {
            tid,
            own_tid: status
                .nspid
                .and_then(|mut it| it.pop())
                .unwrap_or(status.pid) as u32,
            process,
            labels: Labels { own: 0, shared },
            groups,
            last: Vec::new(),
        });
        let slot = self.slots.iter().position(Option::is_none);
        let slot = slot.unwrap_or(self.slots.len());
        self.slots
            .resize_with(self.slots.len().max(slot + 1), || None);
        self.slots[slot] = thread;
        self.note_scopes(slot);
    }

    fn note_scopes(&mut self, slot: usize) {
        if let Some(thread) = &self.slots[slot] {
            let scopes = (self.accounts).covering(&self.regions, thread.identity(), thread.labels);
            self.history.note(thread.tid.as_raw(), scopes);
        }
    }

    /// The counters of a thread that has ended still hold its last counts.
    pub fn remove_thread(&mut self, tid: Pid) {
        if let Some(slot) = self.slots_where(|thread| thread.tid == tid).pop() {
            self.charge_uncore();
            self.charge(slot, 0);
            if let Some(thread) = self.slots[slot].take() {
                self.accounts.forget(thread.identity());
                self.history.note(tid.as_raw(), Vec::new());
            }
        }
    }

    pub fn relabel(&mut self, change: Relabelling) {
        let &[caller] = &self.slots_where(|thread| thread.own_tid == change.tid)[..] else {
            return self.fail("a marker came from a thread that rprof could not identify".into());
        };
        self.charge_uncore();
        let process = self.slots[caller].as_ref().map(|thread| thread.process);
        let covered = match change.is_shared {
            true => self.slots_where(|thread| Some(thread.process) == process),
            false => vec![caller],
        };
        for slot in covered {
            self.charge(slot, (slot == caller).into());
            match &mut self.slots[slot] {
                Some(thread) if change.is_shared => thread.labels.shared = change.label,
                Some(thread) => thread.labels.own = change.label,
                None => {}
            }
            self.note_scopes(slot);
        }
    }

    pub fn charge_all(&mut self) {
        self.charge_uncore();
        (0..self.slots.len()).for_each(|slot| self.charge(slot, 0));
    }

    /// Forgets all that has been counted before tick `now`.
    pub fn restart(&mut self, now: u64) {
        self.charge_all();
        self.accounts = Accounts::open(&self.regions, now);
    }

    /// Frees the counters, and opens none for later threads.
    pub fn close(&mut self) {
        self.plan.groups.clear();
        self.history = History::default();
        self.uncore.clear();
        self.slots
            .iter_mut()
            .flatten()
            .for_each(|thread| thread.groups.clear());
    }

    pub fn processes(&self) -> impl Iterator<Item = Pid> {
        self.threads()
            .map(|thread| Pid::from_raw(thread.process as i32))
    }

    fn threads(&self) -> impl Iterator<Item = &Thread> {
        self.slots.iter().flatten()
    }

    fn slots_where(&self, is_so: impl Fn(&Thread) -> bool) -> Vec<usize> {
        let slots = 0..self.slots.len();
        slots
            .filter(|&slot| self.slots[slot].as_ref().is_some_and(&is_so))
            .collect()
    }

    fn charge(&mut self, slot: usize, markers: u64) {
        let Some(thread) = &mut self.slots[slot] else {
            return;
        };
        let now = match read_all(&thread.groups) {
            Ok(now) => now,
            Err(error) => {
                return self.fail(format!("a thread's counters could not be read: {error}"));
            }
        };
        self.accounts
            .charge(&self.regions, thread.identity(), thread.labels, |counts| {
                let own = counts.threads.entry(slot).or_default();
                own.markers += markers;
                add_changes(&mut own.readings, &thread.last, &now);
            });
        thread.last = now;
    }

    /// The sockets' traffic goes to every row that some thread is in.
    fn charge_uncore(&mut self) {
        if self.uncore.is_empty() {
            return;
        }
        let now = match read_all(&self.uncore) {
            Ok(now) => now,
            Err(error) => return self.fail(format!("the uncore could not be read: {error}")),
        };
        let labels: BTreeSet<_> = self.threads().map(|thread| thread.labels).collect();
        let open = labels
            .iter()
            .flat_map(|&it| Open::under(&self.regions, it).scopes);
        for scope in BTreeSet::from_iter(open.chain([Scope::Program])) {
            add_changes(
                &mut self.accounts.of(scope).counts.uncore,
                &self.uncore_last,
                &now,
            );
        }
        self.uncore_last = now;
    }

    fn fail(&mut self, why: String) {
        self.failure.get_or_insert(why);
    }
}
