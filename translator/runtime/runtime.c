/* The translator's slow paths. They run in the target, on the thread that needs them.
 *
 * rprof puts signals off while a thread is in here. Every wait watches for rprof's death, after
 * which the thread goes back to its own code.
 */
#include "resident.h"

#include "layout.h"

__asm__(".pushsection .entries, \"ax\"\n"
        "jmp enter\n"
        ".balign 8\n"
        "jmp call_hook\n"
        ".balign 8\n"
        "jmp restore_fault\n"
        ".popsection");

enum { RAX = 0, RDX = 2, RSP = 4, RBP = 5, RSI = 6, RDI = 7, R8 = 8, R9 = 9, R10 = 10 };
enum { SYSCALL_BYTES = 2, FUTEX_WAIT = 0, FUTEX_WAKE = 1, FUTEX_TID_MASK = 0x3fffffff };
enum { ARCH_SET_GS = 0x1001, RLIMIT_AS = 9 };

static Control *control_of(Thread *thread) { return (Control *)thread->control; }
static CounterArray *array_of(Thread *thread) { return (CounterArray *)thread->array; }
static u64 now_for(Thread *thread) { return ticks(control_of(thread)->uses_tsc); }
static u64 mode_of(u64 order) { return order & 0xff; }

/* Time. */

enum { RU_MINFLT = 8, RU_NVCSW = 16 };

static u64 usage_of_thread(int field) {
    enum { SYS_getrusage = 98, RUSAGE_THREAD = 1 };
    u64 usage[18];
    usage[field] = 0;
    syscall3(SYS_getrusage, RUSAGE_THREAD, (u64)usage, 0);
    return usage[field];
}

/* Charges the time off the CPU and in the kernel since the last reading, if it has counters. */
static COLD void read_cpu_clocks(Thread *thread, CounterArray *charged, u64 now) {
    /* The calling thread's clocks. The first two advance in the same timer ticks. */
    enum { USER_AND_SYSTEM = -4, USER = -3, PRECISE = -2 };
    /* Any sleep is longer than the short interval, so it is charged to the region that it was in. */
    enum { LONG_INTERVAL_TICKS = 1000000, SHORT_INTERVAL_TICKS = 60000, SHORT_READINGS = 8 };
    u64 ticked = nanoseconds(USER_AND_SYSTEM);
    u64 system = ticked == thread->ticked_nanoseconds ? thread->system_nanoseconds : ticked - nanoseconds(USER);
    u64 cpu = nanoseconds(PRECISE);
    thread->ticked_nanoseconds = ticked;
    /* A tick between the two readings makes it seem to fall. */
    if (charged && (i64)(system - thread->system_nanoseconds) < 0) system = thread->system_nanoseconds;
    if (charged) {
        u64 ran = (cpu - thread->cpu_nanoseconds) * control_of(thread)->ticks_per_millisecond / 1000000;
        i64 idle = now - thread->clocks_read_at - ran;
        thread->own_nanoseconds += cpu - thread->cpu_nanoseconds;
        charged->idle_ticks += idle;
        charged->system_nanoseconds += system - thread->system_nanoseconds;
        u64 stops = __atomic_exchange_n(&thread->stops, 0, __ATOMIC_RELAXED);
        u64 stopped = __atomic_exchange_n(&thread->stopped_ticks, 0, __ATOMIC_RELAXED);
        if (stops || idle > SHORT_INTERVAL_TICKS / 2) {
            u64 switches = usage_of_thread(RU_NVCSW);
            /* rprof sees neither how long it takes to wake up, nor how long the thread does. */
            if (stops && switches - thread->voluntary_switches <= stops)
                stopped = idle > 0 ? idle : 0;
            else if (switches == thread->voluntary_switches)
                charged->starved_ticks += idle;
            else
                thread->short_readings = SHORT_READINGS;
            if (switches > thread->voluntary_switches) charged->sleeps += switches - thread->voluntary_switches;
            thread->voluntary_switches = switches;
        } else if (thread->short_readings) {
            thread->short_readings--;
        }
        charged->paused_ticks += stopped;
        charged->stops += stops;
    }
    if (system != thread->system_nanoseconds) {
        u64 faults = usage_of_thread(RU_MINFLT);
        if (charged && faults > thread->page_faults) charged->page_faults += faults - thread->page_faults;
        thread->page_faults = faults;
    }
    thread->cpu_nanoseconds = cpu;
    thread->system_nanoseconds = system;
    thread->clocks_read_at = now;
    thread->clocks_due_at = now + (thread->short_readings ? SHORT_INTERVAL_TICKS : LONG_INTERVAL_TICKS);
}

/* Charges the time since the last call to the current array. The CPU clocks cost system calls, so
 * a run of short stays is charged to the one that ends it, which amounts to sampling. */
static inline void charge_time(Thread *thread, u64 now) {
    CounterArray *array = array_of(thread);
    array->ticks += now - thread->last_tick;
    thread->last_tick = now;
    if (unlikely(now > thread->clocks_due_at)) read_cpu_clocks(thread, array, now);
}

static COLD void charge_all_time(Thread *thread) {
    thread->clocks_due_at = 0;
    charge_time(thread, now_for(thread));
}

static u64 begin_wait(Thread *thread) {
    u64 now = now_for(thread);
    read_cpu_clocks(thread, array_of(thread), now);
    return now;
}

/* Returns the length of the wait, none of which is the program's CPU time. */
static u64 end_wait(Thread *thread, u64 began) {
    read_cpu_clocks(thread, 0, now_for(thread));
    u64 now = thread->clocks_read_at = now_for(thread);
    array_of(thread)->idle_ticks += now - began;
    if (array_of(thread) != &thread->boot)
        charge_time(thread, now);
    else
        thread->last_tick += now - began;
    return now - began;
}

/* Talking to rprof. */

static void ring(Doorbell *bell) {
    __atomic_add_fetch(&bell->rings, 1, __ATOMIC_SEQ_CST);
    if (bell->asleep) syscall3(SYS_futex, (u64)&bell->rings, FUTEX_WAKE, 1);
}

/* Makes every other thread poll, after a change that they must see. */
static COLD void request_other_polls(Thread *self) {
    Control *control = control_of(self);
    fence();
    for (u64 slot = 0; slot < control->thread_slots; slot++) {
        Thread *thread = (Thread *)(control->first_thread + slot * THREAD_AREA_BYTES);
        if (thread != self && thread->live && array_of(thread)->table != control->poll_table)
            array_of(thread)->table = control->poll_table;
    }
}

/* If it is, all threads are told to leave. */
static int rprof_is_gone(Thread *thread) {
    Control *control = control_of(thread);
    if (control->rprof_alive & FUTEX_TID_MASK) return 0;
    control->order = ORDER_LEAVE;
    request_other_polls(thread);
    array_of(thread)->table = control->poll_table;
    return 1;
}

/* On a crowded machine a yield gives away a whole time slice. When that keeps happening, this
 * declines for long enough that such losses stay a small share. */
static int try_yielding(Thread *thread) {
    u64 before = now_for(thread);
    if (before < thread->crowded_until) return 0;
    syscall3(SYS_sched_yield, 0, 0, 0);
    u64 lost = now_for(thread) - before;
    thread->quick_yields++;
    if (lost > SLOW_YIELD_TICKS) {
        if (thread->quick_yields < FEW_QUICK_YIELDS) thread->crowded_until = before + CROWDED_FOR_YIELDS * lost;
        thread->quick_yields = 0;
    }
    return 1;
}

/* Waits for `word` to change, and sleeps after so many `yields`. Returns 0 if rprof is gone. */
static int await(Thread *thread, volatile u32 *word, u32 old, int yields) {
    for (int tries = 0; *word == old; tries++) {
        if (rprof_is_gone(thread)) return 0;
        Timespec limit = {0, 50000000};
        if (tries >= yields || !try_yielding(thread))
            syscall6(SYS_futex, (u64)word, FUTEX_WAIT, old, (u64)&limit, 0, 0);
    }
    return 1;
}

/* Returns rprof's reply, or 0 if it is gone. */
static COLD u64 ask(Thread *thread, u32 request, u64 first, u64 second) {
    /* Most answers come sooner than an idle core can be woken. */
    enum { YIELDS = 400, LINE_BYTES = 64 };
    u64 began = begin_wait(thread);
    thread->new_code_end = 0;
    thread->arguments[0] = first;
    thread->arguments[1] = second;
    thread->request = request;
    ring(&control_of(thread)->requests);
    u64 reply = await(thread, &thread->request, request, YIELDS) ? thread->reply : 0;
    /* New code is in another core's cache, and may be on a new page. That is not the program's time. */
    for (u64 at = thread->new_code; at < thread->new_code_end; at += LINE_BYTES) *(volatile u8 *)at;
    array_of(thread)->paused_ticks += end_wait(thread, began);
    array_of(thread)->waits++;
    return reply;
}

/* Bursts. They are timed by accesses, not by the clock, so that fast code is as likely to be in one
 * as slow code. A burst is three parts long, of which the first warms the model's L1 up. */

enum { PART_ACCESSES = 20000, MEASURED_PARTS = WEIGHT_OF_ALL, BURST_PARTS = 3, UNBROKEN_BURSTS = 4 };

/* A region may be short, so its first bursts follow one another, and then the gaps grow. */
static u64 gap_parts(Thread *thread) {
    u64 bursts = array_of(thread)->bursts, longest = (control_of(thread)->burst_period - 1) * BURST_PARTS;
    u64 parts = bursts > UNBROKEN_BURSTS ? bursts - UNBROKEN_BURSTS : 0;
    return parts < longest ? parts : longest;
}

/* Between a half and three halves of `length`, so that bursts cannot beat with a loop. */
static u64 jitter(Thread *thread, u64 length) {
    thread->random = thread->random * 6364136223846793005ul + control_of(thread)->seed * 2 + 1;
    return length / 2 + (length * (thread->random >> 44) >> 20);
}

static COLD void next_burst_stage(Thread *thread) {
    CounterArray *array = array_of(thread);
    u64 stage = thread->burst_stage, gap = gap_parts(thread);
    if (stage == WEIGHT_OF_ALL && gap) {
        /* A long string instruction overruns its burst, and earns a longer gap. */
        u64 measured = MEASURED_PARTS * PART_ACCESSES - array->accesses_left;
        array->accesses_left = jitter(thread, gap * measured / MEASURED_PARTS);
        thread->burst_stage = WEIGHT_IN_GAP;
        thread->burst_parts_early = 0;
        return;
    }
    if (stage == WEIGHT_IN_GAP) thread->burst_epoch++;
    if (stage != WEIGHT_WHILE_WARMING) thread->burst_number++, array->bursts++;
    int warms = stage == WEIGHT_IN_GAP && gap;
    thread->burst_stage = warms ? WEIGHT_WHILE_WARMING : WEIGHT_OF_ALL;
    array->accesses_left = (warms ? 1 : MEASURED_PARTS) * PART_ACCESSES;
}

/* What came before a window went unrecorded. It starts with a burst, or code that makes few accesses
 * might have none. That burst stands only for the part of the gap that has passed. */
static COLD void begin_window(Thread *thread) {
    i64 left = array_of(thread)->accesses_left;
    if (thread->burst_stage == WEIGHT_IN_GAP) thread->burst_parts_early = left > 0 ? left / PART_ACCESSES : 0;
    thread->burst_stage = WEIGHT_IN_GAP;
    array_of(thread)->accesses_left = -1;
}

/* The trace ring. */

static void close_chunk(Thread *thread) {
    if (!thread->chunk_is_open) return;
    thread->chunk_ends[thread->produced % CHUNKS] = array_of(thread)->cursor;
    thread->chunk_is_open = 0;
    thread->produced++;
    ring(&control_of(thread)->chunks);
}

/* Says whose the records that follow are, and whether they are all there is. Its tag is site 0. */
static void record_context(Thread *thread) {
    Control *control = control_of(thread);
    CounterArray *array = array_of(thread);
    if ((i64)array->accesses_left < 0 || (thread->burst_stage != WEIGHT_OF_ALL && !gap_parts(thread)))
        next_burst_stage(thread);
    u64 weight = thread->burst_stage, gap = gap_parts(thread);
    array->multiplier = weight == WEIGHT_IN_GAP ? control->multiplier : 0;
    array->accesses_per_record = weight == WEIGHT_IN_GAP ? control->sampling_factor : 1;
    u64 early = thread->burst_parts_early;
    if (weight == WEIGHT_OF_ALL && gap) weight = (gap > early ? gap - early : 0) + BURST_PARTS;
    u64 *record = (u64 *)array->cursor;
    record[0] = (u64)thread->labels << 32;
    record[1] = thread->order >> 8 | (u64)thread->thread_index << 32;
    record[2] = weight | (u64)(u16)thread->burst_epoch << 16 | (u64)thread->burst_number << 32;
    record[3] = thread->own_nanoseconds / 1000 << 32 | thread->sampled_stack;
    record[4] = thread->sampled_work;
    array->cursor += CONTEXT_WORDS * sizeof *record;
}

static inline int is_chunk_full(Thread *thread) { return array_of(thread)->cursor % CHUNK_BYTES < CHUNK_SLACK; }

/* If `most_unread` chunks are left for rprof to read, sleeps until it has read half. */
static COLD void await_reader(Thread *thread, u32 most_unread) {
    if (thread->produced - thread->consumed < most_unread) return;
    u64 began = begin_wait(thread);
    /* With rprof gone, nobody reads what is overwritten. */
    for (u32 read; thread->produced - (read = thread->consumed) > most_unread / 2;)
        if (!await(thread, &thread->consumed, read, 0)) thread->consumed = thread->produced;
    array_of(thread)->stalled_ticks += end_wait(thread, began);
}

static COLD void next_chunk(Thread *thread, u32 most_unread) {
    close_chunk(thread);
    await_reader(thread, most_unread);
    array_of(thread)->cursor = thread->ring + thread->produced % CHUNKS * CHUNK_BYTES + CHUNK_SLACK;
    thread->chunk_is_open = 1;
    thread->chunk_opened_at[thread->produced % CHUNKS] = now_for(thread);
    record_context(thread);
}

static void renew_context(Thread *thread) {
    if (is_chunk_full(thread))
        next_chunk(thread, CHUNKS);
    else
        record_context(thread);
}

/* Threads' chunks are read in the order of their opening. So what follows a marker must not join an
 * old chunk, or it would seem to come before what other threads did until the marker. */
static inline int can_extend_chunk(Thread *thread) {
    enum { OLD_TICKS = 500000 };
    if (!thread->chunk_is_open || is_chunk_full(thread)) return 0;
    i64 age = thread->last_tick - thread->chunk_opened_at[thread->produced % CHUNKS];
    return control_of(thread)->thread_slots == 1 || age < OLD_TICKS;
}

#include "faults.c"
#include "stacks.c"

/* Counter arrays. */

static __attribute__((noinline)) CounterArray *find_array(Thread *thread, u32 labels) {
    enum { PROBES = 16 };
    Control *control = control_of(thread);
    u32 served = labels * 0x9e3779b1u >> 16;
    volatile u64 *entry = 0;
    for (u32 probe = 0; probe < PROBES; probe++) {
        entry = &thread->known_arrays[(served + probe) % KNOWN_ARRAYS];
        if (likely((u32)*entry == labels) || !*entry) break;
    }
    if (unlikely(!*entry || (u32)*entry != labels)) {
        u64 number = ask(thread, REQUEST_ARRAY, labels, 0);
        if (!number) return 0;
        *entry = number << 32 | labels;
    }
    return (CounterArray *)(control->first_array + ((*entry >> 32) - 1) * control->array_bytes);
}

static inline u32 shared_label(Thread *thread) {
    return thread->follows_shared_label ? *(volatile u32 *)control_of(thread)->shared_label : 0;
}

/* Moves the thread to the counter array for its labels. Returns 0 if there is none. */
static inline int switch_array(Thread *thread, u16 own_label) {
    Control *control = control_of(thread);
    u32 shared = shared_label(thread), labels = shared << 16 | own_label;
    CounterArray *old = array_of(thread), *array = (CounterArray *)thread->former_array;
    /* Most markers lead back to where the one before left. */
    if (!array || labels != thread->former_labels) array = find_array(thread, labels);
    if (unlikely(!array)) return 0;
    thread->former_array = old == &thread->boot ? 0 : (u64)old;
    thread->former_labels = thread->labels;
    array->cursor = old->cursor;
    array->accesses_left = old->accesses_left;
    array->rsp_at_call = old->rsp_at_call, array->rbp_at_call = old->rbp_at_call;
    array->table = control->tables[mode_of(thread->order) == ORDER_TRACE];
    thread->array = (u64)array;
    thread->labels = labels;
    if (likely(control->has_wrgsbase))
        __asm__ volatile("wrgsbase %0" : : "r"(array) : "memory");
    else
        syscall3(SYS_arch_prctl, ARCH_SET_GS, (u64)array, 0);

    /* A poll request may have gone to the old array. rprof repeats its own, so a lone thread needs no fence. */
    if (control->thread_slots > 1) fence();
    if (unlikely(control->order != thread->order || shared_label(thread) != shared))
        array->table = control->poll_table;

    if (unlikely(mode_of(thread->order) == ORDER_TRACE)) {
        if (can_extend_chunk(thread))
            record_context(thread);
        else
            /* A poll closes a chunk that holds milliseconds of loops. A long queue of those would
             * keep rprof busy after the window, and slow what should be untraced. */
            next_chunk(thread, thread->chunk_is_open ? CHUNKS : 2);
    }
    return 1;
}

static Labelled run_hook(Control *control, u64 operation, u64 name, u64 length) {
    return ((Labelled(*)(u64, u64, u64))control->hook)(operation, name, length);
}

/* Runs the hook natively in the guest's stead, and follows the labels that it leaves. */
ENTRY void call_hook(u64 operation, u64 name, u64 length, Thread *thread) {
    enum { SAMPLE_EVERY = 256, PREEMPTED_TICKS = 4000 };
    Control *control = control_of(thread);
    Labelled after = run_hook(control, operation, name, length);
    if (unlikely(control->shared_label != control->hook_shared_label))
        control->shared_label = control->hook_shared_label;
    u64 calls = ++array_of(thread)->hook_calls;
    u32 before = thread->labels;
    charge_time(thread, after.now);
    if (unlikely(!switch_array(thread, after.label))) array_of(thread)->table = control->poll_table;
    if (control->thread_slots > 1 && (thread->labels ^ before) >> 16) request_other_polls(thread);

    if (unlikely(calls % SAMPLE_EVERY == 2)) {
        u64 cost = now_for(thread) - after.now;
        if (cost < PREEMPTED_TICKS) {
            __atomic_add_fetch(&control->hook_ticks, cost, __ATOMIC_RELAXED);
            __atomic_add_fetch(&control->hook_samples, 1, __ATOMIC_RELAXED);
        }
    }
}

/* Each of these returns the address to go on from. */

static u64 poll(Thread *thread) {
    Control *control = control_of(thread);
    u64 target = array_of(thread)->target;
    u16 own_label = thread->labels;
    if (thread->must_query_hook) {
        thread->must_query_hook = 0;
        own_label = run_hook(control, HOOK_QUERY, 0, 0).label;
    }
    /* Short chunks keep the threads' accesses in step with each other. */
    close_chunk(thread);
    int booting = array_of(thread) == &thread->boot;
    u64 now = now_for(thread);
    if (booting) {
        /* The clocks' last readings are of the slot's last thread. */
        read_cpu_clocks(thread, 0, now);
        thread->voluntary_switches = usage_of_thread(RU_NVCSW);
        thread->stops = thread->stopped_ticks = 0;
        thread->boot.idle_ticks = now - thread->last_tick;
        thread->last_tick = now;
    } else {
        charge_time(thread, now);
    }
    u64 order = control->order;
    if (order != thread->order && mode_of(order) == ORDER_TRACE) begin_window(thread);
    if (order == ORDER_COUNT && control->waits_for_observer && !booting) await_reader(thread, 1);
    thread->order = order;
    if (mode_of(thread->order) == ORDER_LEAVE || !switch_array(thread, own_label)) {
        thread->stays_native = 1;
        return target;
    }
    if (booting) {
        array_of(thread)->ticks += thread->boot.idle_ticks;
        array_of(thread)->paused_ticks += thread->boot.idle_ticks;
        array_of(thread)->idle_ticks += thread->boot.idle_ticks;
        wrap_inherited_handlers(thread);
    } else {
        sample_time(thread, target);
    }
    array_of(thread)->target = target;
    return control->resume;
}

static u64 translate(Thread *thread, u32 request) {
    u64 target = array_of(thread)->target;
    u64 translation = ask(thread, request, target, mode_of(thread->order));
    if (!translation) thread->stays_native = 1;
    return translation ? translation : target;
}

static void forget_code(Thread *thread, u64 start, u64 length) {
    Control *control = control_of(thread);
    u64 count = control->code_range_count;
    int overlaps = count > MAX_CODE_RANGES;
    for (u64 i = 0; i < count && !overlaps; i++)
        overlaps = start < control->code_ranges[i].end && control->code_ranges[i].start < start + length;
    if (overlaps) ask(thread, REQUEST_FORGET_CODE, start, length);
}

/* Sets the limit on address space, with rprof's mappings on top. Returns 0 if that was refused. */
static int limit_address_space(Control *control, const u64 *wanted, u64 old_limits) {
    u64 limits[2];
    for (int i = 0; i < 2; i++)
        if (__builtin_add_overflow(wanted[i], control->mapped_bytes, &limits[i])) limits[i] = ~0ul;
    return syscall6(SYS_prlimit64, 0, RLIMIT_AS, (u64)limits, old_limits, 0, 0) == 0;
}

/* Locks the program's mappings one by one. The kernel would count rprof's against the limit, or fill
 * in every counter array that there could be. */
static COLD i64 lock_all(Thread *thread, u32 flags) {
    enum { SYS_msync = 26, SYS_mlock = 149, SYS_munlockall = 152, SYS_mlock2 = 325 };
    enum { CURRENT = 1, FUTURE = 2, ONFAULT = 4, MLOCK_ONFAULT = 1, MS_ASYNC = 1 };
    if (!(flags & CURRENT) || flags > (CURRENT | FUTURE | ONFAULT)) return syscall3(SYS_mlockall, flags, 0, 0);
    i64 error = flags & FUTURE ? syscall3(SYS_mlockall, flags & ~CURRENT, 0, 0) : syscall3(SYS_munlockall, 0, 0, 0);
    for (u64 start = 0; !error && (start = ask(thread, REQUEST_NEXT_MAPPING, start, 0));) {
        u64 length = thread->arguments[1];
        /* Unlike mlock, this fails only at the limit, or where another thread has unmapped something. */
        error = syscall3(SYS_mlock2, start, length, MLOCK_ONFAULT);
        if (error && syscall3(SYS_msync, start, length, MS_ASYNC)) error = 0;
        if (!error && !(flags & ONFAULT)) syscall3(SYS_mlock, start, length, 0);
    }
    if (error) syscall3(SYS_munlockall, 0, 0, 0);
    return error;
}

/* The new task would trace this process, and would run here with no `Thread` of its own. */
static COLD u64 leave_before_untraced_clone(Thread *thread) {
    volatile u32 never = 0;
    control_of(thread)->release_stack = thread->registers[RSP];
    control_of(thread)->release_tid = thread->tid;
    await(thread, &never, 0, 0);
    thread->stays_native = 1;
    return array_of(thread)->target - SYSCALL_BYTES;
}

static u64 special_syscall(Thread *thread) {
    enum { MAP_FIXED = 0x10, CLONE_UNTRACED = 0x800000, ARCH_SHSTK_ENABLE = 0x5001, EOPNOTSUPP = 95 };
    enum { SYS_fork = 57, SYS_vfork = 58, SYS_clone3 = 435 };
    Control *control = control_of(thread);
    volatile u64 *r = thread->registers;
    u32 number = r[RAX];
    switch (number) {
    case SYS_rt_sigaction:
        if ((u32)r[RDI] >= FIRST_REAL_TIME_SIGNAL && r[RSI]) control->keeps_signal_order = 1;
        if (!is_fault(r[RDI])) return control->plain_syscall;
        r[RAX] = change_fault_action(thread, r[RDI], r[RSI], (Action *)r[RDX], r[R10]);
        return control->syscall_done;
    case SYS_futex:
        sample_before_futex(thread, array_of(thread)->target - SYSCALL_BYTES);
        return control->plain_syscall;
    case SYS_brk:
        control->mapping_changes++;
        return control->plain_syscall;
    case SYS_mmap:
        if (!(r[R10] & MAP_FIXED)) return control->plain_syscall;
        __attribute__((fallthrough));
    case SYS_mprotect:
    case SYS_pkey_mprotect:
    case SYS_munmap:
    case SYS_mremap:
        /* Another thread may map and run new code there as soon as the addresses are free. */
        if (number == SYS_munmap || number == SYS_mremap) forget_code(thread, r[RDI], r[RSI]);
        control->mapping_changes++;
        r[RAX] = syscall6(number, r[RDI], r[RSI], r[RDX], r[R10], r[R8], r[R9]);
        control->mapping_changes++;
        forget_code(thread, r[RDI], r[RSI]);
        if (number == SYS_mremap && (i64)r[RAX] > 0) forget_code(thread, r[RAX], r[RDX]);
        return control->syscall_done;
    case SYS_setrlimit:
        if ((u32)r[RDI] != RLIMIT_AS || !r[RSI] || !limit_address_space(control, (u64 *)r[RSI], 0))
            return control->plain_syscall;
        r[RAX] = 0;
        return control->syscall_done;
    case SYS_prlimit64:
        if ((u32)r[RDI] || (u32)r[RSI] != RLIMIT_AS || !r[RDX] || !limit_address_space(control, (u64 *)r[RDX], r[R10]))
            return control->plain_syscall;
        r[RAX] = 0;
        return control->syscall_done;
    case SYS_clone:
    case SYS_clone3:
    case SYS_fork:
    case SYS_vfork:
        charge_all_time(thread);
        if (number == SYS_clone && r[RDI] & CLONE_UNTRACED) return leave_before_untraced_clone(thread);
        return array_of(thread)->resume;
    case SYS_mlockall:
        r[RAX] = lock_all(thread, r[RDI]);
        return control->syscall_done;
    case SYS_arch_prctl:
        if (r[RDI] == ARCH_SHSTK_ENABLE) {
            /* Translated calls and returns would not match. The C library goes on without. */
            control->refused_shadow_stack = 1;
            r[RAX] = -EOPNOTSUPP;
            return control->syscall_done;
        }
        if (r[RDI] != ARCH_SET_GS) return control->plain_syscall;
        ask(thread, REQUEST_OWN_GS, array_of(thread)->target, 0);
        thread->stays_native = 1;
        return array_of(thread)->target - SYSCALL_BYTES;
    default: /* An exit or an exec: the last chance to charge time. */
        charge_all_time(thread);
        return control->plain_syscall;
    }
}

/* rprof is gone, or the thread has signals held that the call may be waiting for. */
static u64 before_syscall(Thread *thread) {
    u32 number = thread->registers[RAX];
    int is_gone = rprof_is_gone(thread);
    int never_waits = number == SYS_mmap || number == SYS_mprotect || number == SYS_munmap ||
                      number == SYS_mremap || number == SYS_rt_sigaction;
    if (never_waits && !is_gone) return special_syscall(thread);
    thread->held_signals = 0;
    return is_gone ? array_of(thread)->target - SYSCALL_BYTES : array_of(thread)->resume;
}

static u64 serve(Thread *thread) {
    switch (array_of(thread)->reason) {
    case REASON_MISS:
        return translate(thread, REQUEST_TRANSLATE);
    case REASON_STALE:
        return translate(thread, REQUEST_RETRANSLATE);
    case REASON_CHUNK_FULL:
        renew_context(thread);
        return array_of(thread)->resume;
    case REASON_SAMPLE:
        sample_work(thread);
        return array_of(thread)->resume;
    case REASON_BEFORE_SYSCALL:
        return before_syscall(thread);
    case REASON_SYSCALL:
        return special_syscall(thread);
    default:
        if (--thread->polls_left_in_turn == 0) thread->held_signals = 0;
        return poll(thread);
    }
}

ENTRY u64 enter(Thread *thread) {
    u64 next = serve(thread);
    if (thread->stays_native) thread->held_signals = 0;
    return next;
}
