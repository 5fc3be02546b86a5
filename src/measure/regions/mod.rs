//! rprof's side of the markers: supplies their runtime, and reads what it has recorded.

mod foreign;
mod inject;
mod layout;
mod misuse;
mod requests;

use std::collections::HashMap;
use std::ffi::OsString;
use std::fs::File;
use std::io;
use std::ops::Range;
use std::os::fd::AsRawFd;

pub use foreign::MarkerSetup;
use layout::*;
use nix::sys::memfd::{MFdFlags, memfd_create};
use nix::sys::resource::{Resource, getrlimit};
use nix::unistd::Pid;
pub use requests::Relabelling;
use rprof_resident::{Clock, SharedMemory};

const RUNTIME: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/runtime.bin"));
pub const RUNTIME_VARIABLE: &str = "RPROF_RUNTIME";

/// Which threads a region covers.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Scope {
    /// The whole process if the main thread opened it, otherwise its own thread.
    #[default]
    Auto,
    Thread,
    Process,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct RegionId(usize);

/// A region's totals at some moment.
#[derive(Clone, Copy, Debug, Default)]
pub struct Reading {
    pub calls: u64,
    /// For how long some thread has been in it.
    pub ticks: u64,
    pub is_open: bool,
}

/// Where another process can open a file of rprof's.
fn path_for_others(file: &File) -> OsString {
    format!("/proc/{}/fd/{}", std::process::id(), file.as_raw_fd()).into()
}

pub struct Regions {
    memory: SharedMemory,
}

impl Regions {
    /// Where the runtime, its hook and the label that all threads share are in a target.
    pub const CODE: Range<u64> = CODE_ADDRESS..CODE_ADDRESS + CODE_BYTES as u64;
    pub const HOOK: u64 = CODE_ADDRESS + HOOK_OFFSET;
    pub const SHARED_LABEL: u64 = PRIVATE_ADDRESS;

    pub fn new(clock: &Clock, scope: Scope) -> io::Result<Self> {
        if getrlimit(Resource::RLIMIT_FSIZE)?.0 < FILE_BYTES as u64 {
            return Err(io::Error::other(format!(
                "it counts as a file of {} MiB. Raise ulimit -f",
                FILE_BYTES >> 20
            )));
        }
        let file = memfd_create(
            "rprof-markers",
            MFdFlags::MFD_CLOEXEC | MFdFlags::MFD_ALLOW_SEALING,
        )?;
        Self::in_file(file.into(), clock, scope)
    }

    fn in_file(file: File, clock: &Clock, scope: Scope) -> io::Result<Self> {
        let regions = Self {
            memory: SharedMemory::new(file, FILE_BYTES)?,
        };
        regions.session().hook_offset.set(HOOK_OFFSET);
        regions.memory.write(0, RUNTIME);
        regions.session().uses_tsc.set(clock.uses_tsc().into());
        regions.session().scope.set(match scope {
            Scope::Auto => SCOPE_AUTO,
            Scope::Thread => SCOPE_THREAD,
            Scope::Process => SCOPE_PROCESS,
        });
        Ok(regions)
    }

    /// The value of [`RUNTIME_VARIABLE`]. The program inherits no descriptor, and nothing is left
    /// on disk.
    pub fn runtime_path(&self) -> OsString {
        path_for_others(self.memory.file())
    }

    fn session(&self) -> &Session {
        self.memory.at(CODE_BYTES)
    }

    fn region(&self, id: RegionId) -> &Region {
        &self.session().regions[id.0]
    }

    /// Names the process whose end [`Self::was_cut_short`] judges. Call it again after an `exec`.
    pub fn watch_exit_of(&self, pid: Pid) {
        self.session().first_pid.set(pid.as_raw() as u32);
        self.session().first_is_unfinished.set(0);
    }

    /// Whether that process used markers and then skipped its exit handlers, as `_exit` does.
    pub fn was_cut_short(&self) -> bool {
        self.session().first_is_unfinished.get() != 0
    }

    /// In order of first use. A few may have no calls.
    pub fn ids(&self) -> impl ExactSizeIterator<Item = RegionId> + use<> {
        (0..REGION_SLOTS.min(self.session().region_slots_used.get() as usize)).map(RegionId)
    }

    pub fn name(&self, id: RegionId) -> String {
        let len = MAX_NAME_BYTES.min(self.region(id).name_bytes.get() as usize);
        let bytes = self.memory.read(NAMES_OFFSET + id.0 * MAX_NAME_BYTES, len);
        // Escapes keep different names apart, which a replacement character would not.
        bytes
            .utf8_chunks()
            .map(|chunk| format!("{}{}", chunk.valid(), chunk.invalid().escape_ascii()))
            .collect()
    }

    pub fn read(&self, id: RegionId, now: impl Fn() -> u64) -> Reading {
        let region = self.region(id);
        // A marker changes `state` and `ticks` at once, and never back to an earlier state.
        let words = || (region.state.get(), region.owner_clock.get());
        let (mut before, mut ticks) = (words(), region.ticks.get());
        while before != words() {
            (before, ticks) = (words(), region.ticks.get());
        }
        let (state, owner_clock) = before;
        let (others_are_in, owner_is_in) = (state % (1 << OPEN_BITS) != 0, owner_clock % 2 != 0);
        let is_open = others_are_in || owner_is_in;
        // While the owner is in, the others' time lies within its stay.
        let ticks = (owner_clock as i64 >> 1)
            .wrapping_add(if owner_is_in { 0 } else { ticks as i64 })
            .wrapping_add(if is_open { now() as i64 } else { 0 });
        Reading {
            calls: (state >> OPEN_BITS).saturating_add(region.owner_calls.get()),
            ticks: ticks.max(0) as u64,
            is_open,
        }
    }

    /// For how long each region has been open, with nothing taken off.
    pub fn wall_seconds(&self, clock: &Clock) -> HashMap<String, f64> {
        let seconds_per_tick = clock.seconds_per_tick();
        let seconds = |id| self.read(id, || clock.now()).ticks as f64 * seconds_per_tick;
        self.ids().map(|id| (self.name(id), seconds(id))).collect()
    }

    /// Has each thread also time its own stays. Call it before the program starts.
    pub fn keep_thread_clocks(&self) {
        self.session().keeps_thread_clocks.set(1);
    }

    /// For each thread and each region that it has left, its process and its ticks there. There are
    /// none if they did not all fit.
    pub fn thread_clocks(&self) -> impl Iterator<Item = (RegionId, Pid, u64)> {
        let session = self.session();
        let fit = session.thread_clock_count.get() <= THREAD_CLOCK_SLOTS as u64 / 2;
        let clocks = session.thread_clocks.iter().take_while(move |_| fit);
        clocks.filter_map(|clock| {
            let region = (clock.key.get() as u32 as usize).checked_sub(1)?;
            let ticks = u64::try_from(clock.ticks.get() as i64).ok()?;
            let pid = Pid::from_raw(clock.pid.get() as i32);
            (region < REGION_SLOTS).then_some((RegionId(region), pid, ticks))
        })
    }

    /// The most threads that were in the region at once, unless it covered whole processes.
    pub fn most_threads(&self, id: RegionId) -> Option<u32> {
        let region = self.region(id);
        (region.was_shared.get() == 0).then(|| region.most_open.get().max(1))
    }

    /// Whether some of its calls were over a limit, so that its work is not known.
    pub fn is_incomplete(&self, id: RegionId) -> bool {
        self.region(id).too_deep.get() != 0 || self.region(id).unlabelled.get() != 0
    }

    /// The regions that are open under a label.
    pub fn under(&self, mut label: u16) -> impl Iterator<Item = RegionId> {
        let next = move || {
            let entry = self
                .session()
                .labels
                .get(usize::from(label).checked_sub(1)?)?
                .get();
            label = (entry >> 16) as u16;
            usize::from(entry as u16)
                .checked_sub(1)
                .filter(|&region| region < REGION_SLOTS)
                .map(RegionId)
        };
        std::iter::from_fn(next).take(MAX_DEPTH)
    }

    /// The ticks that some markers took, and how many those were.
    pub fn marker_cost(&self) -> (u64, u64) {
        (
            self.session().marker_ticks.get(),
            self.session().marker_samples.get(),
        )
    }
}
