/* Samples of the guest's call stack. This is a part of runtime.c.
 *
 * A block asks for one each time that it has done a random amount of work, so the samples follow
 * work and not the clock. A poll takes one as well, and those follow time.
 */

enum { MOST_FRAMES = 192, PAGE_BITS = 12 };

typedef struct {
    u64 pc, rsp, rbp;
} Frame;

/* Innermost first: native frames, and then Python's from `first_of_kind` on. */
typedef struct {
    volatile u32 frames[2 * MOST_FRAMES];
    u32 length, first_of_kind;
} Stack;

static u64 mix(u64 hash, u64 word) {
    hash = (hash ^ word) * 0x9e3779b97f4a7c15ul;
    return hash ^ hash >> 29;
}

/* Gives 0 for what cannot be read, since a guess at a frame must not crash the program. */
static u64 peek(Thread *thread, u64 address) {
    enum { SYS_rt_sigprocmask = 14, NO_SUCH_OPERATION = -1, EINVAL = 22 };
    u64 page = address >> PAGE_BITS;
    volatile u64 *known = &thread->readable_pages[page % READABLE_PAGES];
    if (address % 8 || !page) return 0;
    /* The kernel reads the mask before it looks at the operation. */
    if (*known != page && syscall6(SYS_rt_sigprocmask, NO_SUCH_OPERATION, address, 0, 8, 0, 0) != -EINVAL) return 0;
    *known = page;
    return *(volatile u64 *)address;
}

/* Has rprof describe a frame that is new. Returns 0 if it could not. */
static KnownFrame *find_frame(Thread *thread, u64 key, u32 request, u64 first, u64 second) {
    Control *control = control_of(thread);
    KnownFrame *table = (KnownFrame *)control->known_frames;
    u64 mask = control->stack_slots - 1;
    key |= 1;
    for (u64 slot = key >> 32; table[slot & mask].key; slot++)
        if (table[slot & mask].key == key) return &table[slot & mask];
    if (control->frames_are_full) return 0;
    thread->frame_key = key;
    u64 number = ask(thread, request, first, second);
    return number ? &table[number - 1] : 0;
}

/* Folds recursion, and leaves out the middle of a stack that is too deep all the same. */
static void push(Thread *thread, Stack *stack, KnownFrame *frame) {
    u32 number = frame - (KnownFrame *)control_of(thread)->known_frames, at = stack->first_of_kind;
    while (at < stack->length && stack->frames[at] != number) at++;
    if (at == stack->first_of_kind + MOST_FRAMES)
        for (at -= MOST_FRAMES / 2; at + 1 < stack->length; at++) stack->frames[at] = stack->frames[at + 1];
    stack->frames[at] = number;
    stack->length = at + 1;
}

/* The caller's stack pointer and RBP. */
static Frame step(Thread *thread, Frame own, KnownFrame *rule, int is_leaf) {
    i64 offset = (int)rule->offset, saved_rbp = (int)rule->saved_rbp;
    CounterArray *array = array_of(thread);
    switch (rule->base) {
    case BASE_RSP:
    case BASE_RBP:
        own.rsp = (rule->base == BASE_RSP ? own.rsp : own.rbp) + offset;
        return (Frame){0, own.rsp, saved_rbp ? peek(thread, own.rsp + saved_rbp) : own.rbp};
    case BASE_STORED_BY_RBP:
        return (Frame){0, peek(thread, own.rbp + offset), peek(thread, own.rbp)};
    case BASE_UNKNOWN:
        /* Kernels in assembly call nothing, so the latest call is the one to them. */
        if (is_leaf && array->rsp_at_call >= own.rsp) return (Frame){0, array->rsp_at_call + 8, array->rbp_at_call};
        return (Frame){0, own.rbp + 16, peek(thread, own.rbp)};
    default:
        return (Frame){0, 0, 0};
    }
}

static void walk_native_frames(Thread *thread, Stack *stack, u64 pc) {
    Frame own = {pc, thread->registers[RSP], thread->registers[RBP]};
    for (KnownFrame *rule; (rule = find_frame(thread, mix(0, own.pc), REQUEST_NATIVE_FRAME, own.pc, 0));) {
        Frame caller = step(thread, own, rule, !stack->length);
        push(thread, stack, rule);
        if (caller.rsp <= own.rsp || !(caller.pc = peek(thread, caller.rsp - 8))) return;
        /* A call may be the last instruction of its function. */
        caller.pc--;
        own = caller;
    }
}

/* Other threads may be changing the lists, so the search is bounded. */
static u64 python_thread_state(Thread *thread, Python *python) {
    enum { SYS_GET_FS = 0x1003 };
    u64 self = 0, steps = 4096;
    if (control_of(thread)->has_wrgsbase)
        __asm__ volatile("rdfsbase %0" : "=r"(self));
    else
        syscall3(SYS_arch_prctl, SYS_GET_FS, (u64)&self, 0);
    for (u64 one = peek(thread, python->interpreters); one && --steps; one = peek(thread, one + python->next_interpreter))
        for (u64 state = peek(thread, one + python->threads); state; state = peek(thread, state + python->next_thread)) {
            if (!--steps) return 0;
            if (peek(thread, state + python->thread_id) == self) return state;
        }
    return 0;
}

static void walk_python_frames(Thread *thread, Stack *stack, Python *python) {
    enum { DEEPEST = 1 << 20, TAG = 7 };
    u64 frame = peek(thread, python_thread_state(thread, python) + python->frame);
    if (python->is_frame_indirect) frame = peek(thread, frame + python->inner_frame);
    stack->first_of_kind = stack->length;
    for (u64 depth = 0; frame && depth < DEEPEST; depth++, frame = peek(thread, frame + python->previous_frame)) {
        u64 code = peek(thread, frame + python->code) & ~(u64)TAG;
        u64 position = peek(thread, frame + python->position) & python->position_mask;
        /* Another module's code may come to lie at the same address. */
        u64 key = mix(mix(mix(1, code), position), peek(thread, code + python->filename));
        KnownFrame *known = find_frame(thread, key, REQUEST_PYTHON_FRAME, code, position);
        if (!known) return;
        push(thread, stack, known);
    }
}

/* Returns 0 if there is no room for it. The last quarter of each table is kept for folded stacks. */
static StackCount *find_count(Thread *thread, u64 key, Stack *stack, u32 counter, u32 served, int is_folded) {
    enum { PROBES = 64 };
    Control *control = control_of(thread);
    u64 slots = control->stack_slots, quarters = is_folded ? 4 : 3, length = is_folded ? 1 : stack->length;
    key = mix(mix(key, stack->frames[0]), (u64)thread->labels << 32 | counter) | 1;
    for (u64 probe = 0; probe < PROBES; probe++) {
        StackCount *count = (StackCount *)control->stack_counts + (((key >> 32) + probe) & (slots - 1));
        if (!count->key) {
            if (control->stacks_seen >= slots / 4 * quarters) return 0;
            u64 room = slots * FRAMES_PER_STACK / 4 * quarters;
            if (control->frames_logged + length > room) return 0;
            u64 start = __atomic_fetch_add(&control->frames_logged, length, __ATOMIC_RELAXED);
            if (start + length > room) return 0;
            if (__sync_bool_compare_and_swap(&count->key, 0, key)) {
                __atomic_add_fetch(&control->stacks_seen, 1, __ATOMIC_RELAXED);
                for (u64 at = 0; at < length; at++) ((u32 *)control->frame_log)[start + at] = stack->frames[at];
                count->labels = thread->labels, count->counter = counter, count->served = served;
                count->is_folded = is_folded, count->start = start, count->length = length;
            }
        }
        if (count->key == key) return count;
    }
    return 0;
}

/* `counter` is 0 for a sample of time. Returns the stack's number plus 1, or 0. */
static COLD u32 take_sample(Thread *thread, u64 pc, u32 counter, u64 weight) {
    enum { NUMBER_BITS = 24 };
    Control *control = control_of(thread);
    u64 began = now_for(thread), paused = array_of(thread)->paused_ticks, callers = 0;
    if (thread->mapping_changes != control->mapping_changes) {
        thread->mapping_changes = control->mapping_changes;
        for (u64 at = 0; at < READABLE_PAGES; at++) thread->readable_pages[at] = 0;
    }
    Stack stack;
    stack.length = stack.first_of_kind = 0;
    walk_native_frames(thread, &stack, pc);
    if (!stack.length) return 0;
    if (control->python.interpreters) walk_python_frames(thread, &stack, &control->python);
    for (u32 at = 1; at < stack.length; at++) callers = mix(callers, stack.frames[at] + 1);

    u64 served = thread->is_main ? 0 : control->served;
    u32 served_number = served % (1 << NUMBER_BITS);
    StackCount *count = find_count(thread, mix(callers, served >> NUMBER_BITS), &stack, counter, served_number, 0);
    if (!count && !(count = find_count(thread, 1, &stack, counter, 0, 1))) return 0;
    __atomic_add_fetch(&count->weight, weight, __ATOMIC_RELAXED);
    __atomic_add_fetch(&count->samples, weight != 0, __ATOMIC_RELAXED);
    if (!(count->thread_mask >> thread->thread_index % 64 & 1)) __atomic_or_fetch(&count->thread_mask, 1ul << thread->thread_index % 64, __ATOMIC_RELAXED);

    u32 number = count - (StackCount *)control->stack_counts + 1;
    if (thread->is_main && callers != thread->callers) control->served = callers << NUMBER_BITS | number;
    thread->callers = callers;
    thread->sampled_at = now_for(thread);
    /* One that took far longer than the last was most likely preempted. */
    u64 cost = thread->sampled_at - began - (array_of(thread)->paused_ticks - paused);
    u64 most = 2 * thread->sample_ticks + control->ticks_per_millisecond / 1000;
    thread->sample_ticks = cost < most ? cost : most;
    thread->ticks_since_period_set += thread->sample_ticks;
    array_of(thread)->sampling_ticks += thread->sample_ticks;
    return number;
}

/* Samples may take one part in this many of a thread's time. */
enum { SAMPLING_BUDGET = 100 };

static void sample_time(Thread *thread, u64 pc) {
    u64 now = now_for(thread);
    if (now < thread->time_sample_due_at) return;
    take_sample(thread, pc, 0, 1);
    thread->time_sample_due_at = now + control_of(thread)->ticks_per_millisecond + SAMPLING_BUDGET * thread->sample_ticks;
}

/* Blocks that run together ask at about the same moment, so this goes by many samples, and slowly. */
static void adapt_period(Thread *thread) {
    enum { LEAST_WORK = 50000, MOST_WORK = 1 << 28 };
    u64 elapsed = thread->sampled_at - thread->period_set_at, work = thread->work_per_sample;
    if (elapsed < control_of(thread)->ticks_per_millisecond * 2) return;
    u64 wanted = SAMPLING_BUDGET * thread->ticks_since_period_set;
    work = wanted > 4 * elapsed ? work * 2 : wanted > elapsed ? work * 9 / 8 : wanted > elapsed / 4 ? work * 7 / 8 : work / 2;
    thread->work_per_sample = work < LEAST_WORK ? LEAST_WORK : work > MOST_WORK ? MOST_WORK : work;
    thread->period_set_at = thread->sampled_at;
    thread->ticks_since_period_set = 0;
}

/* The main thread may be about to hand work to a pool of threads, or to wait for it. */
static void sample_before_futex(Thread *thread, u64 pc) {
    if (thread->is_main && control_of(thread)->thread_slots > 1 &&
        now_for(thread) - thread->sampled_at > SAMPLING_BUDGET / 4 * thread->sample_ticks)
        take_sample(thread, pc, 0, 0);
}

/* A block's counter has come up to 0. It is set back, and the one after it makes up for that. */
static void sample_work(Thread *thread) {
    enum { FIRST_WORK = 4096 };
    CounterArray *array = array_of(thread);
    SamplePoint *point = (SamplePoint *)array->resume - 1;
    volatile u64 *counter = (u64 *)((u64)array + point->counter), done = counter[0] + counter[1];
    u64 period = thread->work_per_sample / point->work, early = done / 2 + FIRST_WORK / point->work;
    /* Floating-point work matters most, and even a little of it should find its callers. */
    if (point->has_flops) period = early < period / 4 ? early : period / 4;
    period = jitter(thread, period) + 1;
    u64 weight = (counter[0] / period + 1) * period;
    counter[1] += weight;
    counter[0] -= weight;
    if (done * point->work < FIRST_WORK) return;

    u64 callers = thread->callers;
    u32 number = take_sample(thread, point->pc, point->counter, weight);
    adapt_period(thread);
    if (mode_of(thread->order) != ORDER_TRACE || !thread->chunk_is_open) return;
    /* The accesses since the last sample were this stack's, unless another came between. */
    thread->sampled_stack = callers == thread->callers || weight > period ? number : 0;
    thread->sampled_work = weight * point->work;
    renew_context(thread);
    thread->sampled_work = 0;
}
