/* The part of runtime.c for the counter back end.
 *
 * rprof holds the counters and a marker asks it to read them. So the program has no descriptor that
 * it could close, reuse or run out of, and none is left behind if rprof is killed.
 */

enum { FUTEX_WAIT = 0, FUTEX_WAKE = 1, FUTEX_TID_MASK = 0x3fffffff };

static int reader_is_alive(void) { return SESSION->reader_alive & FUTEX_TID_MASK; }

/* Returns once rprof has charged the counts so far to the old label, or is gone. Waiting is done in
 * the kernel, whose instructions are not counted. */
static void request_reading(u32 label) {
    /* A reader that is awake answers sooner than this thread could be woken. Yielding instead would
     * cost a whole time slice on a busy machine. */
    enum { POLLS_BEFORE_SLEEP = 150 };
    u32 tid = syscall3(SYS_gettid, 0, 0, 0), slot = tid % REQUEST_SLOTS;
    for (u64 empty = 0; !claim(*(volatile u64 *)&SESSION->requests[slot], empty, (u64)label << 32 | tid); empty = 0) {
        if (!reader_is_alive()) return;
        slot = (slot + 1) % REQUEST_SLOTS;
        syscall3(SYS_sched_yield, 0, 0, 0);
    }
    __atomic_add_fetch(&SESSION->requests_made, 1, __ATOMIC_SEQ_CST);
    int polls = SESSION->reader_asleep ? 0 : POLLS_BEFORE_SLEEP;
    if (!polls) syscall3(SYS_futex, (u64)&SESSION->requests_made, FUTEX_WAKE, 1);

    Request *request = &SESSION->requests[slot];
    for (int tries = 0; request->tid == tid && reader_is_alive(); tries++) {
        Timespec limit = {0, 50000000};
        if (tries < polls)
            syscall3(SYS_gettid, 0, 0, 0);
        else
            syscall6(SYS_futex, (u64)&request->tid, FUTEX_WAIT, tid, (u64)&limit, 0, 0);
    }
}

ENTRY void counted_hook(int request, const u8 *name, u64 length) {
    int operation = request & OPERATION_MASK;
    Thread *thread = operation == BEGIN || operation == END ? this_thread(1) : 0;
    if (!thread || !reader_is_alive()) {
        hook(request, name, length);
        return;
    }
    Open *open = open_for(thread, request);
    int shared = open == &PROCESS->shared, locks = needs_lock(open);
    /* rprof must hear of changes to one label in the order in which they were made. */
    if (locks)
        while (__atomic_exchange_n(&PROCESS->request_lock, 1, __ATOMIC_ACQUIRE)) syscall3(SYS_sched_yield, 0, 0, 0);
    u32 before = open->label;
    u64 began = hook(request, name, length).now;
    if (open->label != before) {
        request_reading(open->label | (shared ? LABEL_IS_SHARED : 0));
        __atomic_add_fetch(&SESSION->request_ticks, ticks(SESSION->uses_tsc) - began, __ATOMIC_RELAXED);
        increment(SESSION->requests_timed);
    }
    if (locks) __atomic_store_n(&PROCESS->request_lock, 0, __ATOMIC_RELEASE);
}
