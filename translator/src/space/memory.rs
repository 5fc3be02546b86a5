//! The one file that holds all that rprof maps into an address space.
//!
//! ```text
//! data:   Control | system call classes | dispatch tables | stack samples | fault points | thread areas | counter arrays
//! arenas: one near the shared libraries, one near the executable
//! ```
//! It is sparse: only the pages that are touched take memory.

use std::fs::OpenOptions;
use std::io;

use nix::sys::resource::{Resource, getrlimit};
use nix::unistd::Pid;
use rprof_process::Mapping;
use rprof_process::x86::Injector;
use rprof_resident::{SharedMemory, U32, U64};

use crate::BlockId;
use crate::address::{CacheAddr, GuestAddr};
use crate::layout::{
    Control, CounterArray, FRAMES_PER_STACK, FaultPoint, KnownFrame, StackCount, TABLE_BYTES,
    TABLE_ENTRIES, TABLES, THREAD_AREA_BYTES, Thread,
};

const MIB: usize = 1 << 20;
pub const CLASSES: usize = 1 << 16;
/// Room for what comes before the thread areas, and for aligning the tables.
const HEADER_BYTES: usize = 4 * MIB;
const STACK_BYTES: usize = 128 << 10;
const RING_OFFSET: usize = 256 << 10;
/// Out of the way of the libraries, and in a range that sanitizers allow.
const DATA_HINT: u64 = 0x5500_1000_0000;

#[derive(Clone, Copy)]
pub struct Sizes {
    pub threads: usize,
    pub counter_arrays: usize,
    pub array_bytes: usize,
    pub arena_bytes: usize,
    pub stack_slots: usize,
}

impl Sizes {
    /// Smaller under `ulimit -v` or `ulimit -f`, which count holes too.
    fn within_limits() -> Self {
        let limit = |resource| getrlimit(resource).map_or(usize::MAX, |(soft, _)| soft as usize);
        let budget = (limit(Resource::RLIMIT_AS) / 4).min(limit(Resource::RLIMIT_FSIZE));
        let array_bytes = (budget / 256).clamp(MIB, 16 * MIB) / MIB * MIB;
        Self {
            threads: (budget / 4 / THREAD_AREA_BYTES).clamp(1, 8192),
            counter_arrays: (budget / 2 / array_bytes).clamp(1, 16384),
            array_bytes,
            arena_bytes: (budget / 10).clamp(MIB, 512 * MIB) / MIB * MIB,
            stack_slots: 1 << (budget >> 13).clamp(1 << 10, 1 << 17).ilog2(),
        }
    }

    /// Few translations have one in fewer bytes than this.
    fn fault_points(&self) -> usize {
        self.arena_bytes / 64
    }

    /// With the fault points.
    fn stack_bytes(&self) -> usize {
        let each = size_of::<KnownFrame>() + size_of::<StackCount>() + 4 * FRAMES_PER_STACK;
        (self.stack_slots * each + self.fault_points() * size_of::<FaultPoint>())
            .next_multiple_of(TABLE_BYTES)
    }

    fn data_bytes(&self) -> usize {
        HEADER_BYTES
            + self.stack_bytes()
            + self.threads * THREAD_AREA_BYTES
            + self.counter_arrays * self.array_bytes
    }
}

/// Where the parts are in the target.
#[derive(Clone, Copy)]
pub struct Placement {
    data: u64,
    pub arenas: [CacheAddr; 2],
}

pub struct Memory {
    pub shared: SharedMemory,
    pub sizes: Sizes,
    pub placement: Placement,
}

impl Memory {
    /// A forked child gives its parent's placement, and the new mappings replace those it inherited.
    pub fn map_into(
        injector: &Injector,
        tid: Pid,
        maps: &[Mapping],
        inherited: Option<Placement>,
    ) -> io::Result<Self> {
        let flags = libc::MFD_CLOEXEC | libc::MFD_ALLOW_SEALING;
        let fd = injector.syscall(
            libc::SYS_memfd_create,
            [injector.name(), flags.into(), 0, 0, 0, 0],
        )?;
        let memory = Self::map_file(injector, tid, fd, maps, inherited);
        injector.syscall(libc::SYS_close, [fd, 0, 0, 0, 0, 0])?;
        memory
    }

    fn map_file(
        injector: &Injector,
        tid: Pid,
        fd: u64,
        maps: &[Mapping],
        inherited: Option<Placement>,
    ) -> io::Result<Self> {
        let sizes = Sizes::within_limits();
        let (data_bytes, arena_bytes) = (sizes.data_bytes(), sizes.arena_bytes);
        let file = OpenOptions::new()
            .read(true)
            .write(true)
            .open(format!("/proc/{tid}/fd/{fd}"))?;
        let shared = SharedMemory::new(file, data_bytes + 2 * arena_bytes)?;

        let fixed = if inherited.is_some() {
            libc::MAP_FIXED
        } else {
            0
        };
        let flags = libc::MAP_SHARED | libc::MAP_NORESERVE | fixed;
        let map = |address, len: usize, access: i32, offset: usize| {
            let protection = libc::PROT_READ | access;
            injector.syscall(
                libc::SYS_mmap,
                [
                    address,
                    len as u64,
                    protection as u64,
                    flags as u64,
                    fd,
                    offset as u64,
                ],
            )
        };
        let wanted = inherited.unwrap_or_else(|| Placement {
            data: DATA_HINT,
            arenas: [CacheAddr(0), near_executable(maps, arena_bytes as u64)],
        });
        let arena = |index: usize| {
            map(
                wanted.arenas[index].0,
                arena_bytes,
                libc::PROT_EXEC,
                data_bytes + index * arena_bytes,
            )
        };
        let arenas = [CacheAddr(arena(0)?), CacheAddr(arena(1)?)];
        let data = map(wanted.data, data_bytes, libc::PROT_WRITE, 0)?;
        // A core dump would fill in the holes.
        for (address, len) in [
            (data, data_bytes),
            (arenas[0].0, arena_bytes),
            (arenas[1].0, arena_bytes),
        ] {
            injector.syscall(
                libc::SYS_madvise,
                [address, len as u64, libc::MADV_DONTDUMP as u64, 0, 0, 0],
            )?;
        }
        Ok(Self {
            shared,
            sizes,
            placement: Placement { data, arenas },
        })
    }

    /// The target's address for an offset in the data.
    pub fn address(&self, offset: usize) -> u64 {
        self.placement.data + offset as u64
    }

    /// The offset of a word that the target says is at `address`, if that is a word of the data.
    pub fn offset(&self, address: u64) -> Option<usize> {
        let offset = address.wrapping_sub(self.placement.data) as usize;
        (offset.is_multiple_of(8) && offset < self.sizes.data_bytes()).then_some(offset)
    }

    pub fn arena_offset(&self, arena: usize) -> usize {
        self.sizes.data_bytes() + arena * self.sizes.arena_bytes
    }

    pub fn control(&self) -> &Control {
        self.shared.at(0)
    }

    /// Tables 0 and 1 are those of the modes, and 2 is for polling.
    pub fn table_offset(&self, number: usize) -> usize {
        let first = self
            .address(2 * CLASSES)
            .next_multiple_of(TABLE_BYTES as u64)
            - self.placement.data;
        first as usize + number * TABLE_BYTES
    }

    pub fn table(&self, number: usize) -> &[U64] {
        self.shared.slice(self.table_offset(number), TABLE_ENTRIES)
    }

    /// A guess, since targets share entries.
    pub fn last_branch_to(&self, target: GuestAddr) -> BlockId {
        BlockId(self.table(TABLES)[target.0 as usize % TABLE_ENTRIES].get() as u32)
    }

    /// Of the known frames, the counts of stacks, and their log of frames.
    pub fn stack_offsets(&self) -> [usize; 3] {
        let (frames, slots) = (self.table_offset(2 * TABLES), self.sizes.stack_slots);
        let counts = frames + slots * size_of::<KnownFrame>();
        [frames, counts, counts + slots * size_of::<StackCount>()]
    }

    pub fn known_frames(&self) -> &[KnownFrame] {
        (self.shared).slice(self.stack_offsets()[0], self.sizes.stack_slots)
    }

    /// Those that start on a page that has been touched, with their slots.
    pub fn stack_counts(&self) -> impl Iterator<Item = (usize, &StackCount)> {
        let [_, start, end] = self.stack_offsets();
        let slot = move |offset: usize| (offset - start).div_ceil(size_of::<StackCount>());
        let slots = self.shared.touched(start..end);
        let slots = slots.flat_map(move |part| slot(part.start)..slot(part.end));
        slots.map(move |it| (it, self.shared.at(start + it * size_of::<StackCount>())))
    }

    pub fn frame_log(&self) -> &[U32] {
        let len = self.sizes.stack_slots * FRAMES_PER_STACK;
        self.shared.slice(self.stack_offsets()[2], len)
    }

    pub fn fault_points_offset(&self) -> usize {
        self.thread_area(0) - self.sizes.fault_points() * size_of::<FaultPoint>()
    }

    pub fn fault_points(&self) -> &[FaultPoint] {
        (self.shared).slice(self.fault_points_offset(), self.sizes.fault_points())
    }

    fn thread_area(&self, slot: usize) -> usize {
        self.table_offset(2 * TABLES) + self.sizes.stack_bytes() + slot * THREAD_AREA_BYTES
    }

    pub fn thread_offset(&self, slot: usize) -> usize {
        self.thread_area(slot) + STACK_BYTES
    }

    pub fn ring_offset(&self, slot: usize) -> usize {
        self.thread_area(slot) + RING_OFFSET
    }

    pub fn thread(&self, slot: usize) -> &Thread {
        self.shared.at(self.thread_offset(slot))
    }

    /// Every slot that has been used.
    pub fn threads(&self) -> impl Iterator<Item = (usize, &Thread)> {
        let slots = (self.control().thread_slots.get() as usize).min(self.sizes.threads);
        (0..slots).map(|slot| (slot, self.thread(slot)))
    }

    pub fn array_offset(&self, number: usize) -> usize {
        self.thread_area(self.sizes.threads) + number * self.sizes.array_bytes
    }

    /// The offset of the counter array that a thread is in. The arenas follow the data, so a whole one from
    /// there is inside the file.
    pub fn current_array_offset(&self, thread: &Thread) -> usize {
        self.offset(thread.array.get())
            .unwrap_or(self.array_offset(0))
    }

    pub fn current_array(&self, thread: &Thread) -> &CounterArray {
        self.shared.at(self.current_array_offset(thread))
    }
}

/// A free place from which the executable's data is in reach. The executable is mapped first.
fn near_executable(maps: &[Mapping], len: u64) -> CacheAddr {
    /// Leaves the heap of an executable at a low address room to grow.
    const LOW_ARENA_END: u64 = 0x7000_0000;
    let start = maps.first().map_or(0, |first| first.range.start);
    CacheAddr(if start < LOW_ARENA_END {
        LOW_ARENA_END - len
    } else {
        (start - len) / MIB as u64 * MIB as u64
    })
}
