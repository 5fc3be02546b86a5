/* What a marker does under rprof. It runs natively in the target, with or without the translator.
 *
 * Totals are in shared memory and change without locks, so a process that is killed loses nothing
 * and holds nobody up.
 */
#include "resident.h"

#include "layout.h"
#include "operations.h"

/* rprof.h fixes the signature and the place of `connect`. */
__asm__(".pushsection .entries, \"ax\"\n"
        ".ascii \"rprof rt\"\n"
        ".balign 16\n"
        "jmp connect\n"
        ".balign 8\n"
        "jmp hook\n"
        ".balign 8\n"
        "jmp counted_hook\n"
        ".popsection");

enum { NO_REGION = -1, RECENT_NAMES = 32 };

typedef struct {
    u16 region, label;
    u32 recursion : 31, on_owner_clock : 1;
} OpenRegion;

/* The regions that are open for a thread or a process, oldest first. */
typedef struct {
    u32 label, depth;
    /* Its name in `Region::owner`, once it has one. */
    u32 id;
    /* Begins that were over a limit, whose ends are no mistake. */
    u32 dropped;
    OpenRegion entries[MAX_DEPTH];
} Open;

typedef struct {
    Open own;
    u32 is_main, calls;
    /* Region numbers plus 1, by a hash of where the name was. */
    u16 recent[RECENT_NAMES];
} Thread;

/* The kernel zeroes this in a forked child. */
typedef struct {
    Open shared;
    u32 lock, request_lock, thread_count;
    /* A marker has asked for WHOLE_PROCESS, so the main thread no longer has `shared` to itself. */
    u32 must_lock;
    /* Executables and libraries that have used a marker, and not yet run their exit handlers. */
    u32 modules;
    struct {
        u64 pointer;
        Thread *thread;
    } index[2 * MAX_THREADS];
    Thread threads[MAX_THREADS];
} Process;

#define SESSION ((Session *)(CODE_ADDRESS + CODE_BYTES))
#define PROCESS ((Process *)PRIVATE_ADDRESS)
#define increment(word) __atomic_fetch_add(&(word), 1, __ATOMIC_RELAXED)
#define claim(word, empty, value) \
    __atomic_compare_exchange_n(&(word), &(empty), value, 0, __ATOMIC_ACQ_REL, __ATOMIC_ACQUIRE)

_Static_assert(CODE_BYTES + sizeof(Session) <= NAMES_OFFSET, "the session overlaps the names");
_Static_assert(sizeof(Process) <= PRIVATE_BYTES, "a process outgrows its mapping");

static u32 scatter(u64 key) { return key * 0x9e3779b97f4a7c15 >> 40; }
static int is_first_process(void) { return syscall3(SYS_getpid, 0, 0, 0) == SESSION->first_pid; }

/* Threads. A new thread that reuses a thread pointer takes over the state that went with it. */

static COLD Thread *add_thread(u64 pointer, u32 slot) {
    u32 number = increment(PROCESS->thread_count);
    if (number >= MAX_THREADS) {
        PROCESS->thread_count = MAX_THREADS;
        SESSION->too_many_threads = 1;
        return 0;
    }
    for (u64 empty = 0; !claim(PROCESS->index[slot].pointer, empty, pointer); empty = 0)
        slot = (slot + 1) % (2 * MAX_THREADS);
    Thread *thread = PROCESS->index[slot].thread = &PROCESS->threads[number];
    thread->is_main = syscall3(SYS_gettid, 0, 0, 0) == syscall3(SYS_getpid, 0, 0, 0);
    return thread;
}

static inline Thread *this_thread(int may_add) {
    u64 pointer;
    __asm__("mov %%fs:0, %0" : "=r"(pointer));
    for (u32 slot = scatter(pointer);; slot++) {
        slot %= 2 * MAX_THREADS;
        if (likely(PROCESS->index[slot].pointer == pointer)) return PROCESS->index[slot].thread;
        if (!PROCESS->index[slot].pointer) return may_add ? add_thread(pointer, slot) : 0;
    }
}

/* Names. One with a `length` of ~0 ends at a NUL. */

static u8 *name_of(u64 region) { return (u8 *)CODE_ADDRESS + NAMES_OFFSET + region * MAX_NAME_BYTES; }
static inline int ends_at(const u8 *name, u64 length, u64 at) { return length == ~0ul ? !name[at] : at == length; }

static inline int is_named(u32 region, const u8 *name, u64 length) {
    u64 known_length = SESSION->regions[region].name_bytes;
    const u8 *known = name_of(region);
    if (length < known_length) return 0;
    /* A NUL in `name` must stop this, even if the known name has one too. */
    u8 stop = length == ~0ul;
    for (u64 at = 0; at < known_length; at++)
        if (name[at] != known[at] || name[at] < stop) return 0;
    if (likely(ends_at(name, length, known_length))) return 1;
    if (known_length < MAX_NAME_BYTES) return 0;
    SESSION->regions[region].name_was_cut = 1;
    return 1;
}

static int add_region(const u8 *name, u64 length) {
    if (SESSION->region_count >= MAX_REGIONS || SESSION->region_slots_used >= REGION_SLOTS) return NO_REGION;
    u32 region = increment(SESSION->region_slots_used);
    if (region >= REGION_SLOTS) return NO_REGION;
    volatile u8 *copy = name_of(region);
    for (u64 at = 0; at < length; at++) copy[at] = name[at];
    SESSION->regions[region].name_bytes = length;
    return region;
}

static __attribute__((noinline)) int look_up(const u8 *name, u64 length) {
    u64 hash = 0, kept = 0;
    while (kept < MAX_NAME_BYTES && !ends_at(name, length, kept)) hash = hash * 131 + name[kept++];
    int added = NO_REGION;
    for (u32 slot = scatter(hash);; slot++) {
        slot %= NAME_INDEX_SLOTS;
        u32 entry = SESSION->name_index[slot];
        if (!entry) {
            if (added == NO_REGION && (added = add_region(name, kept)) == NO_REGION) {
                SESSION->too_many_regions = 1;
                return NO_REGION;
            }
            if (claim(SESSION->name_index[slot], entry, added + 1)) {
                increment(SESSION->region_count);
                entry = added + 1;
            }
        }
        if (is_named(entry - 1, name, length)) return entry - 1;
    }
}

static inline int find_region(Thread *thread, const u8 *name, u64 length) {
    u16 *recent = &thread->recent[scatter((u64)name) % RECENT_NAMES];
    if (unlikely(!*recent || !is_named(*recent - 1, name, length))) *recent = look_up(name, length) + 1;
    return *recent - 1;
}

/* Labels. */

/* The label for `region` opened under `parent`. If they have run out, that is `parent` itself. */
static inline u32 label_for(u32 parent, u32 region) {
    u32 key = parent << 16 | (region + 1);
    for (u32 slot = scatter(key);; slot++) {
        slot %= LABEL_SLOTS;
        u32 entry = SESSION->labels[slot];
        if (unlikely(!entry)) {
            if (SESSION->label_count >= MAX_LABELS) {
                SESSION->regions[region].unlabelled = 1;
                return parent;
            }
            if (claim(SESSION->labels[slot], entry, key)) {
                increment(SESSION->label_count);
                entry = key;
            }
        }
        if (likely(entry == key)) return slot + 1;
    }
}

/* Regions. */

/* Counts calls and open stays, and runs the region's clock while there are any. */
static inline void update(Region *region, u64 calls, i64 entries, u64 now) {
    const u64 open_mask = (1ul << OPEN_BITS) - 1;
    u64 state = region->state, ticks = region->ticks, open;
    for (_Bool done = 0; !done;) {
        open = (state + entries) & open_mask;
        u64 new_ticks = ticks + (open ? 0 : now) - (state & open_mask ? 0 : now);
        __asm__ volatile("lock cmpxchg16b %1"
                         : "=@ccz"(done), "+m"(*region), "+a"(state), "+d"(ticks)
                         : "b"(state + (calls << OPEN_BITS) + entries), "c"(new_ticks));
    }
    open += region->owner_clock & 1;
    for (u32 most = region->most_open; unlikely(open > most) && !claim(region->most_open, most, open);) {}
}

static inline u32 id_of(Open *open) { return open->id ? open->id : (open->id = increment(SESSION->owners) + 1); }

static __attribute__((noinline)) void add_to_thread_clock(Open *open, u32 region, u64 change) {
    u64 key = (u64)id_of(open) << 32 | (region + 1);
    for (u32 slot = scatter(key);; slot++) {
        ThreadClock *clock = &SESSION->thread_clocks[slot % THREAD_CLOCK_SLOTS];
        u64 empty = 0;
        if (!clock->key) {
            if (increment(SESSION->thread_clock_count) >= THREAD_CLOCK_SLOTS / 2) return;
            if (claim(clock->key, empty, key)) clock->pid = syscall3(SYS_getpid, 0, 0, 0);
        }
        if (clock->key != key) continue;
        clock->ticks += change;
        return;
    }
}

static COLD int claim_clock(Region *region, Open *open) {
    u32 nobody = 0;
    if (claim(region->owner, nobody, id_of(open))) return 1;
    region->is_contended = 1;
    return 0;
}

static inline int owns_clock(Region *region, Open *open) {
    if (region->is_contended) return 0;
    return likely(open->id && region->owner == open->id) || claim_clock(region, open);
}

static inline void stop_owner_clock(Region *region, u64 now) {
    /* The other threads came during this call, so all their time so far lies within it. */
    u64 state = 0, others = 0;
    if (unlikely(region->is_contended)) do {
            state = region->state;
            others = region->ticks + (state % (1ul << OPEN_BITS) ? now : 0);
        } while (state != region->state);
    region->owner_clock += 2 * (now - others) - 1;
}

static inline OpenRegion *find_open_region(Open *open, u32 region) {
    for (u32 depth = open->depth; depth--;)
        if (open->entries[depth].region == region) return &open->entries[depth];
    return 0;
}

static inline void begin(Open *open, u32 number, u64 calls, u64 now) {
    Region *region = &SESSION->regions[number];
    OpenRegion *region_entry = find_open_region(open, number);
    int owns = owns_clock(region, open), opens = 0;
    if (region_entry) {
        region_entry->recursion++;
    } else if (unlikely(open->depth == MAX_DEPTH)) {
        region->too_deep = 1;
        open->dropped++;
    } else {
        open->label = label_for(open->label, number);
        open->entries[open->depth++] = (OpenRegion){number, open->label, 0, owns};
        if (unlikely(open == &PROCESS->shared && !region->was_shared)) region->was_shared = 1;
        if (unlikely(SESSION->keeps_thread_clocks)) add_to_thread_clock(open, number, -now);
        opens = 1;
    }
    if (!owns) return update(region, calls, opens, now);
    region->owner_calls += calls;
    if (opens) region->owner_clock += 1 - 2 * now;
}

static inline void end(Open *open, u32 number, int quietly, u64 now) {
    Region *region = &SESSION->regions[number];
    OpenRegion *region_entry = find_open_region(open, number);
    if (unlikely(!region_entry)) {
        if (open->dropped && region->too_deep)
            open->dropped--;
        else if (!quietly)
            increment(region->stray_ends);
    } else if (region_entry->recursion) {
        region_entry->recursion--;
    } else {
        if (unlikely(SESSION->keeps_thread_clocks)) add_to_thread_clock(open, number, now);
        if (region_entry->on_owner_clock)
            stop_owner_clock(region, now);
        else
            update(region, 0, -1, now);
        /* Regions may overlap, so later ones can outlast this one. */
        u32 label = region_entry == open->entries ? 0 : region_entry[-1].label;
        for (OpenRegion *last = &open->entries[--open->depth]; region_entry < last; region_entry++) {
            *region_entry = region_entry[1];
            region_entry->label = label = label_for(label, region_entry->region);
        }
        open->label = label;
    }
}

static COLD void note_cost(u64 began) {
    enum { PREEMPTED_TICKS = 4000 };
    u64 cost = ticks(SESSION->uses_tsc) - began;
    if (cost > PREEMPTED_TICKS) return;
    __atomic_add_fetch(&SESSION->marker_ticks, cost, __ATOMIC_RELAXED);
    increment(SESSION->marker_samples);
}

/* Unloading a library runs its exit handlers too, so they are counted. */
static COLD void count_module(int change) {
    if (is_first_process())
        SESSION->first_is_unfinished = __atomic_add_fetch(&PROCESS->modules, change, __ATOMIC_RELAXED) != 0;
}

static inline Open *open_for(Thread *thread, int request) {
    if (unlikely(request & WHOLE_PROCESS)) {
        __atomic_store_n(&PROCESS->must_lock, 1, __ATOMIC_SEQ_CST);
        return &PROCESS->shared;
    }
    u32 scope = SESSION->scope;
    int shared = scope == SCOPE_PROCESS || (scope == SCOPE_AUTO && thread->is_main && !(request & OWN_THREAD));
    return shared ? &PROCESS->shared : &thread->own;
}

static inline int needs_lock(Open *open) {
    return open == &PROCESS->shared && (SESSION->scope == SCOPE_PROCESS || PROCESS->must_lock);
}

static COLD void note_reset(const u8 *name, u64 length) {
    int region = look_up(name, length);
    if (region != NO_REGION) SESSION->regions[region].was_reset = 1;
}

/* The translator reads the result. To a program, this returns nothing. */
ENTRY Labelled hook(int request, const u8 *name, u64 length) {
    enum { SAMPLE_EVERY = 255 };
    u64 now = ticks(SESSION->uses_tsc);
    int operation = request & OPERATION_MASK, marks = operation == BEGIN || operation == END;
    if (unlikely(operation == RESET)) note_reset(name, length);
    if (unlikely(operation == JOIN || operation == EXIT)) count_module(operation == JOIN ? 1 : -1);
    Thread *thread = this_thread(marks);
    if (unlikely(!thread)) return (Labelled){0, now};

    int region = likely(marks) ? find_region(thread, name ? name : (const u8 *)"", name ? length : 0) : NO_REGION;
    if (likely(region != NO_REGION)) {
        Open *open = open_for(thread, request);
        int locks = needs_lock(open);
        if (unlikely(locks))
            while (__atomic_exchange_n(&PROCESS->lock, 1, __ATOMIC_ACQUIRE)) syscall3(SYS_sched_yield, 0, 0, 0);
        if (operation == BEGIN)
            begin(open, region, !(request & QUIETLY), now);
        else
            end(open, region, request & QUIETLY, now);
        if (unlikely(locks)) __atomic_store_n(&PROCESS->lock, 0, __ATOMIC_RELEASE);
        if (unlikely(++thread->calls == SAMPLE_EVERY)) {
            thread->calls = 0;
            note_cost(now);
        }
    }
    return (Labelled){thread->own.label, now};
}

#include "requests.c"

/* Another library or thread may have done the same already. */
static int map_at(u64 address, u64 length, u64 protection, u64 flags, i64 descriptor, u64 offset) {
    enum { MAP_NORESERVE = 0x4000, MAP_FIXED_NOREPLACE = 0x100000, EEXIST = 17 };
    i64 mapped = syscall6(SYS_mmap, address, length, protection, flags | MAP_NORESERVE | MAP_FIXED_NOREPLACE,
                          descriptor, offset);
    if (mapped == (i64)address || mapped == -EEXIST) return 1;
    /* Before Linux 4.17, a taken address gives another one. */
    return mapped > 0 && syscall3(SYS_munmap, mapped, length, 0) == 0;
}

/* Runs from a temporary mapping of the code. Returns the hook, or 0. */
ENTRY u64 connect(int descriptor, int version) {
    enum { READ = 1, WRITE = 2, EXECUTE = 4, SHARED = 1, PRIVATE_ANONYMOUS = 0x22 };
    enum { MADV_DONTDUMP = 16, MADV_WIPEONFORK = 18 };
    (void)version;
    if (!map_at(PRIVATE_ADDRESS, PRIVATE_BYTES, READ | WRITE, PRIVATE_ANONYMOUS, -1, 0) ||
        !map_at((u64)SESSION, FILE_BYTES - CODE_BYTES, READ | WRITE, SHARED, descriptor, CODE_BYTES) ||
        !map_at(CODE_ADDRESS, CODE_BYTES, READ | EXECUTE, SHARED, descriptor, 0)) {
        u8 yes = 1;
        syscall6(SYS_pwrite64, descriptor, (u64)&yes, 1, (u64)&SESSION->could_not_connect - CODE_ADDRESS, 0, 0);
        return 0;
    }
    syscall3(SYS_madvise, PRIVATE_ADDRESS, PRIVATE_BYTES, MADV_WIPEONFORK);
    syscall3(SYS_madvise, (u64)SESSION, FILE_BYTES - CODE_BYTES, MADV_DONTDUMP);
    return CODE_ADDRESS + SESSION->hook_offset;
}
