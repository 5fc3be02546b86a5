//! The file that `runtime.c` maps into every marked process, at the same address in each.
//!
//! ```text
//! code | Session | names          and, private to the process, its open regions
//! ```

use rprof_resident::{U32, U64};

rprof_resident::layout! {
    constants {
        /// Just below position-independent executables, where sanitizers allow mappings too. A fixed
        /// address lets the libraries of one process find each other's state.
        CODE_ADDRESS: u64 = 0x5500_0000_0000;
        CODE_BYTES: usize = 1 << 16;
        HOOK_OFFSET: u64 = 24;
        /// The hook that also has rprof read the counters.
        COUNTED_HOOK_OFFSET: u64 = 32;
        NAMES_OFFSET: usize = 9 << 18;
        FILE_BYTES: usize = NAMES_OFFSET + REGION_SLOTS * MAX_NAME_BYTES;
        /// Starts with the label that all the process's threads share.
        PRIVATE_ADDRESS: u64 = CODE_ADDRESS + (64 << 20);
        PRIVATE_BYTES: u64 = 18 << 20;

        MAX_NAME_BYTES: usize = 4096;
        MAX_REGIONS: usize = 4096;
        /// Threads that race to add a name each use up a slot.
        REGION_SLOTS: usize = 2 * MAX_REGIONS;
        NAME_INDEX_SLOTS: usize = 4 * MAX_REGIONS;
        /// Different regions open at once on a thread. Recursion adds nothing.
        MAX_DEPTH: usize = 128;
        /// A label stands for a path: a sequence of regions, opened in that order.
        MAX_LABELS: usize = 16384;
        LABEL_SLOTS: usize = 2 * MAX_LABELS;
        MAX_THREADS: usize = 16384;
        THREAD_CLOCK_SLOTS: usize = 32768;

        /// How many markers can wait for the counters at once.
        REQUEST_SLOTS: usize = 128;
        /// Set in `Request::label` if it is the one that all the process's threads share.
        LABEL_IS_SHARED: u32 = 1 << 16;

        SCOPE_AUTO: u32 = 0;
        SCOPE_THREAD: u32 = 1;
        SCOPE_PROCESS: u32 = 2;

        /// `Region::state` counts open stays in this many low bits, and calls above them.
        OPEN_BITS: u32 = 20;
    }

    /// Whole cache lines, so that threads in different regions do not slow each other.
    struct Region {
        /// Changes together with `ticks`.
        state: U64,
        /// How long some thread has been in the region; while one is, less the time that it began.
        ticks: U64,
        /// The first thread to enter has a clock that needs no locked instruction, until a second
        /// one comes. It holds twice what `ticks` would, plus 1 while open.
        owner_clock: U64,
        owner_calls: U64,
        owner: U32,
        is_contended: U32,
        name_bytes: U32,
        name_was_cut: U32,
        most_open: U32,
        /// It has been opened for a whole process.
        was_shared: U32,
        stray_ends: U32,
        too_deep: U32,
        unlabelled: U32,
        /// The program asked for its earlier calls to be forgotten.
        was_reset: U32,
        padding: [U32; 14],
    }

    /// A thread has changed a label, and waits until rprof has read the counters and cleared `tid`.
    struct Request {
        tid: U32,
        label: U32,
    }

    /// One thread's time in one region.
    struct ThreadClock {
        /// From the top: 32 bits of the thread's `Open::id`, 32 of the region's number plus 1.
        key: U64,
        /// While the thread is in, less the time that it entered.
        ticks: U64,
        pid: U64,
    }

    struct Session {
        regions: [Region; REGION_SLOTS],
        /// A hash table of region numbers plus 1.
        name_index: [U32; NAME_INDEX_SLOTS],
        /// A hash table. Label n is slot n - 1, which holds its parent above its region plus 1.
        labels: [U32; LABEL_SLOTS],

        uses_tsc: U64,
        scope: U32,
        first_pid: U32,
        /// The first process has used a marker, and has not yet run its exit handlers.
        first_is_unfinished: U32,
        keeps_thread_clocks: U32,
        /// Keeps what every marker reads apart from what some write.
        padding: [U32; 14],

        region_slots_used: U32,
        owners: U32,
        region_count: U32,
        label_count: U32,
        too_many_regions: U32,
        too_many_threads: U32,
        could_not_connect: U32,
        marker_ticks: U64,
        marker_samples: U64,

        hook_offset: U64,
        request_ticks: U64,
        requests_timed: U64,
        /// Holds a thread id for as long as rprof answers requests.
        reader_alive: U32,
        reader_asleep: U32,
        requests_made: U32,
        more_padding: U32,
        requests: [Request; REQUEST_SLOTS],

        thread_clock_count: U64,
        /// A hash table, which is filled to half at most.
        thread_clocks: [ThreadClock; THREAD_CLOCK_SLOTS],
    }
}
