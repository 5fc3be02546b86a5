//! Holds each thread's counters, and books what they count to the labels that it ran under.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use nix::unistd::Pid;
use rprof_process::proc;
use rprof_resident::Labels;
use rustc_hash::FxHashMap;

use super::perf::Group;
use super::plan::Plan;
use super::reading::{Reading, add_changes};
use super::uncore::read_all;
use crate::measure::regions::{RegionId, Regions, Relabelling};

/// A region, or `None` for the whole program.
pub type RowKey = Option<RegionId>;

/// By lane, which is a number that a thread has to itself while it lives.
pub type Account = BTreeMap<usize, Lane>;

#[derive(Clone, Default)]
pub struct Lane {
    pub readings: Vec<Reading>,
    pub markers: u64,
}

impl Lane {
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

pub struct Ledger {
    regions: Arc<Regions>,
    plan: Plan,
    lanes: Vec<Option<Thread>>,
    accounts: FxHashMap<Labels, Account>,
    uncore: Vec<Group>,
    uncore_last: Vec<Reading>,
    pub uncore_accounts: BTreeMap<RowKey, Vec<Reading>>,
    /// The first reason why some work went uncounted.
    pub failure: Option<String>,
}

impl Ledger {
    pub fn new(regions: Arc<Regions>, plan: Plan, uncore: Vec<Group>) -> Self {
        Self {
            regions,
            plan,
            lanes: Vec::new(),
            accounts: FxHashMap::default(),
            uncore,
            uncore_last: Vec::new(),
            uncore_accounts: BTreeMap::new(),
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
        match self.lanes.iter_mut().find(|lane| lane.is_none()) {
            Some(free) => *free = thread,
            None => self.lanes.push(thread),
        }
    }

    /// The counters of a thread that has ended still hold its last counts.
    pub fn remove_thread(&mut self, tid: Pid) {
        if let Some(lane) = self.lanes_where(|thread| thread.tid == tid).pop() {
            self.book_uncore();
            self.book(lane, 0);
            self.lanes[lane] = None;
        }
    }

    pub fn relabel(&mut self, change: Relabelling) {
        let &[caller] = &self.lanes_where(|thread| thread.own_tid == change.tid)[..] else {
            return self.fail("a marker came from a thread that rprof could not identify".into());
        };
        self.book_uncore();
        let process = self.lanes[caller].as_ref().map(|thread| thread.process);
        let covered = match change.is_shared {
            true => self.lanes_where(|thread| Some(thread.process) == process),
            false => vec![caller],
        };
        for lane in covered {
            self.book(lane, (lane == caller).into());
            match &mut self.lanes[lane] {
                Some(thread) if change.is_shared => thread.labels.shared = change.label,
                Some(thread) => thread.labels.own = change.label,
                None => {}
            }
        }
    }

    pub fn book_all(&mut self) {
        self.book_uncore();
        (0..self.lanes.len()).for_each(|lane| self.book(lane, 0));
    }

    /// Forgets all that has been counted so far.
    pub fn restart(&mut self) {
        self.book_all();
        self.accounts.clear();
        self.uncore_accounts.clear();
    }

    /// Frees the counters, and opens none for later threads.
    pub fn close(&mut self) {
        self.plan.groups.clear();
        self.uncore.clear();
        self.lanes
            .iter_mut()
            .flatten()
            .for_each(|thread| thread.groups.clear());
    }

    pub fn processes(&self) -> impl Iterator<Item = Pid> {
        self.threads()
            .map(|thread| Pid::from_raw(thread.process as i32))
    }

    pub fn accounts_by_row(&self) -> BTreeMap<RowKey, Account> {
        let mut rows = BTreeMap::<_, Account>::new();
        for (&labels, account) in &self.accounts {
            for row in self.rows_under([labels]) {
                for (&number, lane) in account {
                    let sum = rows.entry(row).or_default().entry(number).or_default();
                    sum.markers += lane.markers;
                    add_changes(&mut sum.readings, &[], &lane.readings);
                }
            }
        }
        rows
    }

    /// An operation counts once in each region that is open, however that came about.
    fn rows_under(&self, labels: impl IntoIterator<Item = Labels>) -> BTreeSet<RowKey> {
        let labels: BTreeSet<_> = labels
            .into_iter()
            .flat_map(|it| [it.own, it.shared])
            .collect();
        let regions = labels
            .into_iter()
            .flat_map(|label| self.regions.under(label));
        regions.map(Some).chain([None]).collect()
    }

    fn threads(&self) -> impl Iterator<Item = &Thread> {
        self.lanes.iter().flatten()
    }

    fn lanes_where(&self, is_so: impl Fn(&Thread) -> bool) -> Vec<usize> {
        let lanes = 0..self.lanes.len();
        lanes
            .filter(|&lane| self.lanes[lane].as_ref().is_some_and(&is_so))
            .collect()
    }

    fn book(&mut self, lane: usize, markers: u64) {
        let Some(thread) = &mut self.lanes[lane] else {
            return;
        };
        let now = match read_all(&thread.groups) {
            Ok(now) => now,
            Err(error) => {
                return self.fail(format!("a thread's counters could not be read: {error}"));
            }
        };
        let account = self.accounts.entry(thread.labels).or_default();
        let lane = account.entry(lane).or_default();
        lane.markers += markers;
        add_changes(&mut lane.readings, &thread.last, &now);
        thread.last = now;
    }

    /// The sockets' traffic goes to every row that some thread is in.
    fn book_uncore(&mut self) {
        if self.uncore.is_empty() {
            return;
        }
        let now = match read_all(&self.uncore) {
            Ok(now) => now,
            Err(error) => return self.fail(format!("the uncore could not be read: {error}")),
        };
        for row in self.rows_under(self.threads().map(|thread| thread.labels)) {
            add_changes(
                self.uncore_accounts.entry(row).or_default(),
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
