//! The memory shared by rprof, generated code and `runtime/runtime.c`. Addresses in it are the
//! target's.

use rprof_resident::{U32, U64};

rprof_resident::layout! {
    constants {
        // What `Control::order` holds in its low byte. The window's number is above.
        ORDER_COUNT: u64 = 0;
        ORDER_TRACE: u64 = 1;
        ORDER_LEAVE: u64 = 2;

        // Why generated code entered the runtime.
        REASON_POLL: u32 = 0;
        REASON_MISS: u32 = 1;
        REASON_STALE: u32 = 2;
        REASON_CHUNK_FULL: u32 = 3;
        REASON_SYSCALL: u32 = 4;
        REASON_BEFORE_SYSCALL: u32 = 5;
        REASON_SAMPLE: u32 = 6;

        // What a thread asks of rprof, in `Thread::request`.
        REQUEST_NONE: u32 = 0;
        REQUEST_TRANSLATE: u32 = 1;
        REQUEST_RETRANSLATE: u32 = 2;
        REQUEST_ARRAY: u32 = 3;
        REQUEST_FORGET_CODE: u32 = 4;
        REQUEST_OWN_GS: u32 = 5;
        /// The start of another of the program's mappings, with its length left in the second
        /// argument. A first argument of 0 begins the list anew.
        REQUEST_NEXT_MAPPING: u32 = 6;
        /// These two add a `KnownFrame` for `Thread::frame_key`, and reply with its slot plus 1.
        REQUEST_NATIVE_FRAME: u32 = 7;
        REQUEST_PYTHON_FRAME: u32 = 8;
        /// See `runtime/faults.c`.
        REQUEST_STUB: u32 = 9;

        /// In `FaultPoint::guest`, above the address: whether RCX is saved, and the scratch
        /// register's place in a signal's context plus 1.
        FAULT_RCX_SHIFT: u64 = 57;
        FAULT_SCRATCH_SHIFT: u64 = 58;

        // See `rprof_stacks::Base`.
        BASE_UNKNOWN: u32 = 0;
        BASE_RSP: u32 = 1;
        BASE_RBP: u32 = 2;
        BASE_STORED_BY_RBP: u32 = 3;
        BASE_END: u32 = 4;
        /// The log has room for this many frames for each `StackCount`.
        FRAMES_PER_STACK: usize = 16;
        READABLE_PAGES: usize = 256;

        /// The operation that makes the hook report a thread's label and change nothing.
        HOOK_QUERY: u32 = 0;

        /// The C library keeps the two before it.
        FIRST_REAL_TIME_SIGNAL: u32 = 34;

        /// Longer than a translation takes, and shorter than a time slice.
        SLOW_YIELD_TICKS: u64 = 1_500_000;
        /// With fewer than this between two slow ones, the machine is crowded.
        FEW_QUICK_YIELDS: u64 = 32;
        /// Waits then sleep at once, for this many times as long as the slow yield took.
        CROWDED_FOR_YIELDS: u64 = 16;

        /// A dispatch table for each mode, and one for polling. As many more follow, which say where
        /// each target was last reached from.
        TABLES: usize = 3;
        TABLE_ENTRIES: usize = 1 << 16;
        TABLE_BYTES: usize = 8 << 16;

        MAX_CODE_RANGES: usize = 256;
        KNOWN_ARRAYS: usize = 2048;
        /// Each thread has an area of this size: its runtime stack, `Thread` and trace ring.
        THREAD_AREA_BYTES: usize = 2 << 20;

        /// A record of context has this many words.
        CONTEXT_WORDS: usize = 5;
        // A burst's weight, in a record of context. One that stands for more than itself is above these.
        WEIGHT_IN_GAP: u64 = 0;
        WEIGHT_WHILE_WARMING: u64 = 1;
        WEIGHT_OF_ALL: u64 = 2;
        /// A string instruction or an affine loop spends one of `CounterArray::accesses_left` on this many bytes.
        BYTES_PER_ACCESS: u64 = 32;

        CHUNKS: usize = 16;
        CHUNK_BYTES: usize = 1 << 16;
        /// Records start this far into a chunk, and may run as far into the next. A cursor whose
        /// second byte is zero is therefore full, which code can test without changing flags.
        CHUNK_SLACK: usize = 256;
    }

    /// A thread's counters for one pair of labels follow this header, and GS points at it.
    struct CounterArray {
        /// The dispatch table's address over 8. A low byte of 1 asks the thread to poll.
        table: U64,
        /// Where the next trace record goes.
        cursor: U64,
        /// What the filter multiplies an address by. 0 lets every access through.
        multiplier: U64,
        /// Until the present part of a burst, or the gap before the next, ends.
        accesses_left: U64,
        /// How many accesses a filtered record stands for.
        accesses_per_record: U64,
        thread: U64,
        /// The guest address to go on from.
        target: U64,
        /// The address to jump to when the runtime returns.
        resume: U64,
        scratch: U64,
        rcx: U64,
        rax: U64,
        rsp: U64,
        /// As `lahf` and `seto al` leave them in AX.
        flags: U64,
        /// What the current masked instruction added to its counter.
        lanes: U64,
        reason: U64,
        /// Just after the latest call.
        rsp_at_call: U64,
        rbp_at_call: U64,

        ticks: U64,
        /// Spent waiting for a translation or stopped by ptrace.
        paused_ticks: U64,
        /// Spent waiting for room in the trace ring.
        stalled_ticks: U64,
        /// Spent off the CPU, or in those waits. It is sampled, and can fall.
        idle_ticks: U64,
        /// The part of that in which the thread was ready to run.
        starved_ticks: U64,
        system_nanoseconds: U64,
        page_faults: U64,
        sleeps: U64,
        /// Those of them that ptrace caused.
        stops: U64,
        /// For an answer from rprof.
        waits: U64,
        hook_calls: U64,
        sampling_ticks: U64,
        bursts: U64,
    }

    struct Thread {
        /// The guest's registers while the runtime runs, in encoding order.
        registers: [U64; 16],
        rflags: U64,

        control: U64,
        array: U64,
        /// The thread's own label, and above it the shared one.
        labels: U32,
        former_labels: U32,
        former_array: U64,
        /// 0 in a child that only borrows its parent's memory.
        follows_shared_label: U32,
        /// Set when the thread's label is unknown because it ran natively.
        must_query_hook: U32,
        thread_index: U32,
        order: U64,
        live: U32,
        /// The thread must not enter the cache again.
        stays_native: U32,
        tid: U32,
        is_main: U32,

        request: U32,
        arguments: [U64; 2],
        frame_key: U64,
        reply: U64,
        /// What has been translated for the request.
        new_code: U64,
        new_code_end: U64,

        work_per_sample: U64,
        period_set_at: U64,
        ticks_since_period_set: U64,
        /// When the last sample ended, what it cost, and a hash of all its frames but the innermost.
        sampled_at: U64,
        sample_ticks: U64,
        callers: U64,
        time_sample_due_at: U64,
        /// For the record of context that follows a sample.
        sampled_stack: U64,
        sampled_work: U64,
        /// They hold while `Control::mapping_changes` has this value.
        mapping_changes: U64,
        readable_pages: [U64; READABLE_PAGES],

        /// Signals are being put off, and `signal_mask` is the guest's own.
        signals_deferred: U64,
        signal_mask: U64,
        /// Timer signals that stay blocked outside the runtime too, so that the guest gets a turn.
        held_signals: U64,
        polls_left_in_turn: U64,
        mask_on_return: U64,

        last_tick: U64,
        crowded_until: U64,
        quick_yields: U64,
        /// By ptrace, since the clocks were read, and the part of their length that rprof saw.
        stops: U64,
        stopped_ticks: U64,
        clocks_read_at: U64,
        clocks_due_at: U64,
        short_readings: U64,
        voluntary_switches: U64,
        cpu_nanoseconds: U64,
        /// As the timer's ticks have it.
        ticked_nanoseconds: U64,
        /// Without what it spent waiting for rprof.
        own_nanoseconds: U64,
        system_nanoseconds: U64,
        page_faults: U64,

        ring: U64,
        chunk_is_open: U64,
        /// One of the `WEIGHT_` constants, where `WEIGHT_OF_ALL` stands for any measured burst.
        burst_stage: U64,
        /// How much sooner than planned the present burst came.
        burst_parts_early: U64,
        burst_number: U32,
        burst_epoch: U32,
        random: U64,
        produced: U32,
        consumed: U32,
        chunk_opened_at: [U64; CHUNKS],
        chunk_ends: [U64; CHUNKS],

        /// The header that GS points at until the thread has a counter array.
        boot: CounterArray,
        /// A hash table of labels, with the counter array's number plus 1 above them.
        known_arrays: [U64; KNOWN_ARRAYS],
    }

    /// It comes just before the code that a sample of work returns to.
    struct SamplePoint {
        pc: U64,
        /// The counter's offset in a counter array.
        counter: U32,
        /// The block's instructions and FLOPs.
        work: U32,
        has_flops: U64,
    }

    /// A place in native code with its `rprof_stacks::Rule`, or a line of Python.
    struct KnownFrame {
        key: U64,
        base: U32,
        offset: U32,
        saved_rbp: U32,
    }

    /// See `crate::StackSamples`. Its frames are in the log, as slots of `KnownFrame`s.
    struct StackCount {
        key: U64,
        weight: U64,
        samples: U64,
        thread_mask: U64,
        labels: U32,
        counter: U32,
        served: U32,
        is_folded: U32,
        start: U32,
        length: U32,
    }

    /// See `rprof_stacks::PythonLayout`. `interpreters` is 0 until the rest is known.
    struct Python {
        interpreters: U64,
        next_interpreter: U64,
        threads: U64,
        next_thread: U64,
        thread_id: U64,
        frame: U64,
        is_frame_indirect: U64,
        inner_frame: U64,
        previous_frame: U64,
        code: U64,
        position: U64,
        position_mask: U64,
        filename: U64,
    }

    /// A copy of an instruction that can fault.
    struct FaultPoint {
        code: U64,
        guest: U64,
    }

    struct Doorbell {
        rings: U32,
        asleep: U32,
    }

    struct CodeRange {
        start: U64,
        end: U64,
    }

    /// One for each address space.
    struct Control {
        order: U64,
        /// Values for `CounterArray::table`, by order.
        tables: [U64; 2],
        poll_table: U64,
        first_thread: U64,
        /// The highest number of threads that there have been at once.
        thread_slots: U64,
        first_array: U64,
        array_bytes: U64,
        /// The address space that all this takes.
        mapped_bytes: U64,

        // See `Sampling`.
        multiplier: U64,
        sampling_factor: U64,
        burst_period: U64,
        waits_for_observer: U64,
        seed: U64,

        uses_tsc: U64,
        ticks_per_millisecond: U64,
        has_wrgsbase: U64,
        /// A signal that is put off goes to the back of its queue. So in a program that handles
        /// real-time signals, threads block them before they enter the runtime.
        keeps_signal_order: U64,

        hook: U64,
        /// Where the hook keeps the label that all threads share.
        hook_shared_label: U64,
        /// That address once the hook is known to be mapped, and `no_label` before.
        shared_label: U64,
        no_label: U32,
        /// Holds a thread id for as long as rprof lives.
        rprof_alive: U32,
        hook_ticks: U64,
        hook_samples: U64,
        /// A thread that waits for rprof to let go of its process, or 0, and its stack pointer.
        release_tid: U64,
        release_stack: U64,

        // The two hash tables of samples, which have as many slots each, and their log of frames.
        known_frames: U64,
        stack_counts: U64,
        stack_slots: U64,
        frame_log: U64,
        frames_are_full: U64,
        stacks_seen: U64,
        frames_logged: U64,
        python: Python,
        /// The number of the main thread's latest stack, below a hash of its callers.
        served: U64,
        /// Counts the calls that may make memory unreadable.
        mapping_changes: U64,
        refused_shadow_stack: U64,

        fault_points: U64,
        fault_point_count: U64,
        /// The first has the stubs for handlers of faults.
        arenas: [U64; 2],
        arena_bytes: U64,
        has_stubs: U64,
        has_seen_handlers: U64,
        /// Room for a `struct sigaction`.
        action: [U64; 4],

        // Routines that the runtime can return to.
        resume: U64,
        plain_syscall: U64,
        syscall_done: U64,

        /// Only ever appended to. A count past the limit means that any address may hold code.
        code_range_count: U64,
        code_ranges: [CodeRange; MAX_CODE_RANGES],

        requests: Doorbell,
        chunks: Doorbell,
    }
}
