/* A collector for ITT, which the static library in a program loads and asks for function pointers.
 *
 * Like preload.c, it names no C library. With STANDALONE it needs none.
 */
#define _GNU_SOURCE
#include <dlfcn.h>

#ifdef STANDALONE
#include "standalone.h"
#endif

#include "../operations.h"
#include "rprof.h"

#define RESUMED_REGION "ITT resumed"

/* An old C library has it only in programs that link libdl. */
#pragma weak dladdr

/* The structures that the static library shares with a collector. */

typedef struct {
    volatile int is_enabled;
    const char *name;
    void *reserved[4];
} Domain;

typedef struct {
    const char *text;
    void *reserved[4];
} String;

typedef struct {
    unsigned long words[3];
} Id;

typedef struct {
    const char *name;
    void **pointer, *initial, *when_absent;
    int group;
} Entry;

typedef struct {
    unsigned long header[7], mutex[5], loader[3];
    Entry *entries;
} Global;

/* Names. Equal ones must give the same handle, and a handle lasts for ever. */

typedef struct Interned {
    Domain domain;
    String string;
    struct Interned *next;
    char text[];
} Interned;

static Interned *intern(const char *text) {
    enum { BUCKETS = 4096 };
    static Interned *buckets[BUCKETS];
    if (!text) return NULL;
    size_t hash = 0, length = 0;
    while (text[length]) hash = hash * 31 + text[length++];
    Interned **link = &buckets[hash % BUCKETS], *made = NULL;
    for (;;) {
        Interned *found = __atomic_load_n(link, __ATOMIC_ACQUIRE);
        if (found && strcmp(found->text, text) == 0) return free(made), found;
        if (found) {
            link = &found->next;
            continue;
        }
        if (!made && !(made = malloc(sizeof *made + length + 1))) return NULL;
        *made = (Interned){.domain = {.is_enabled = 1, .name = made->text},
                           .string = {.text = made->text}};
        memcpy(made->text, text, length + 1);
        if (__atomic_compare_exchange_n(link, &found, made, 0, __ATOMIC_RELEASE, __ATOMIC_RELAXED)) return made;
    }
}

static Domain *domain_create(const char *name) {
    Interned *interned = intern(name);
    return interned ? &interned->domain : NULL;
}

static String *string_handle_create(const char *text) {
    Interned *interned = intern(text);
    return interned ? &interned->string : NULL;
}

/* Tasks. One is a region for as long as it has begun and its thread knows of no pause. */

typedef struct {
    const Domain *domain;
    const char *name;
    Id id;
    int is_overlapped, was_counted;
} Task;

enum { MOST_TASKS = 256 };
enum { COLLECTING, PAUSED, DETACHED };

static int state, resumed_is_open;
typedef struct {
    int depth, too_deep, is_paused;
    Task tasks[MOST_TASKS];
} Thread;

/* A thread without one has no tasks. */
static Thread *this_thread(void) {
#ifdef STANDALONE
    return of_this_thread(sizeof(Thread));
#else
    static __thread Thread thread;
    return &thread;
#endif
}

static void open_region(Task *task) {
    if (task->name) rprof_mark_(BEGIN | OWN_THREAD | (task->was_counted ? QUIETLY : 0), task->name);
    task->was_counted = 1;
}

static void close_region(Task *task) {
    if (task->name) rprof_mark_(END | OWN_THREAD | QUIETLY, task->name);
}

static void catch_up(Thread *thread) {
    int is_paused = __atomic_load_n(&state, __ATOMIC_RELAXED) != COLLECTING;
    if (!thread || thread->is_paused == is_paused) return;
    thread->is_paused = is_paused;
    for (int at = 0; at < thread->depth; at++) (is_paused ? close_region : open_region)(&thread->tasks[at]);
}

/* TBB reports each of its own tasks, which the program did not ask for. It may be linked statically. */
static int is_of_tbb(const Domain *domain) {
    const char *name = domain && domain->name ? domain->name : "";
    return strncmp(name, "tbb", 3) == 0 && (name[3] == 0 || name[3] == '.');
}

static void begin(const Domain *domain, const String *name, int is_overlapped, Id id) {
    Thread *thread = this_thread();
    if (!thread || is_of_tbb(domain)) return;
    catch_up(thread);
    if (thread->depth == MOST_TASKS) {
        thread->too_deep++;
        return;
    }
    Task *task = &thread->tasks[thread->depth++];
    *task = (Task){domain, name ? name->text : NULL, id, is_overlapped, 0};
    if (!thread->is_paused) open_region(task);
}

/* A program with several copies of the static library may have several handles for one domain. */
static int is_same_domain(const Domain *a, const Domain *b) {
    return a == b || (a && b && a->name && b->name && strcmp(a->name, b->name) == 0);
}

static void end(const Domain *domain, int is_overlapped, Id id) {
    Thread *thread = this_thread();
    if (!thread || is_of_tbb(domain)) return;
    if (thread->too_deep) {
        thread->too_deep--;
        return;
    }
    for (int at = thread->depth; at--;) {
        Task *task = &thread->tasks[at];
        if (task->is_overlapped != is_overlapped || !is_same_domain(task->domain, domain)) continue;
        if (is_overlapped && memcmp(&task->id, &id, sizeof id) != 0) continue;
        if (!thread->is_paused) close_region(task);
        for (thread->depth--; at < thread->depth; at++) thread->tasks[at] = thread->tasks[at + 1];
        break;
    }
    catch_up(thread);
}

#pragma GCC diagnostic ignored "-Wunused-parameter"
#define CLOCK void *clock, unsigned long timestamp
static void task_begin(Domain *domain, Id id, Id parent, String *name) { begin(domain, name, 0, id); }
static void task_begin_ex(Domain *domain, CLOCK, Id id, Id parent, String *name) { begin(domain, name, 0, id); }
static void task_begin_overlapped(Domain *domain, Id id, Id parent, String *name) { begin(domain, name, 1, id); }
static void task_begin_overlapped_ex(Domain *domain, CLOCK, Id id, Id parent, String *name) {
    begin(domain, name, 1, id);
}
/* A task without a name has no region, but its end must not close another's. */
static void task_begin_fn(Domain *domain) { begin(domain, NULL, 0, (Id){{0}}); }
static void task_end(Domain *domain) { end(domain, 0, (Id){{0}}); }
static void task_end_overlapped(Domain *domain, Id id) { end(domain, 1, id); }
static void task_end_overlapped_ex(Domain *domain, CLOCK, Id id) { end(domain, 1, id); }

/* Pause and resume. */

__attribute__((destructor)) static void close_resumed_region(void) {
    if (__atomic_exchange_n(&resumed_is_open, 0, __ATOMIC_ACQ_REL))
        rprof_mark_(END | WHOLE_PROCESS | QUIETLY, RESUMED_REGION);
}

static void change_state(int wanted) {
    static int lock;
    while (__atomic_exchange_n(&lock, 1, __ATOMIC_ACQUIRE)) usleep(1);
    if (state != DETACHED) __atomic_store_n(&state, wanted, __ATOMIC_RELAXED);
    if (state == COLLECTING && !__atomic_exchange_n(&resumed_is_open, 1, __ATOMIC_ACQ_REL))
        rprof_mark_(BEGIN | WHOLE_PROCESS, RESUMED_REGION);
    catch_up(this_thread());
    if (state != COLLECTING) close_resumed_region();
    __atomic_store_n(&lock, 0, __ATOMIC_RELEASE);
}

enum { SCOPE_HOST = 1 };
static void pause_all(void) { change_state(PAUSED); }
static void resume_all(void) { change_state(COLLECTING); }
static void detach(void) { change_state(DETACHED); }
static void pause_scoped(int scope) { scope & SCOPE_HOST ? pause_all() : (void)0; }
static void resume_scoped(int scope) { scope & SCOPE_HOST ? resume_all() : (void)0; }

static const struct {
    const char *name;
    void *function;
} FUNCTIONS[] = {
    {"__itt_domain_create", domain_create},
    {"__itt_string_handle_create", string_handle_create},
    {"__itt_task_begin", task_begin},
    {"__itt_task_begin_ex", task_begin_ex},
    {"__itt_task_begin_fn", task_begin_fn},
    {"__itt_task_begin_fn_ex", task_begin_fn},
    {"__itt_task_begin_overlapped", task_begin_overlapped},
    {"__itt_task_begin_overlapped_ex", task_begin_overlapped_ex},
    {"__itt_task_end", task_end},
    {"__itt_task_end_ex", task_end},
    {"__itt_task_end_overlapped", task_end_overlapped},
    {"__itt_task_end_overlapped_ex", task_end_overlapped_ex},
    {"__itt_pause", pause_all},
    {"__itt_resume", resume_all},
    {"__itt_pause_scoped", pause_scoped},
    {"__itt_resume_scoped", resume_scoped},
    {"__itt_detach", detach},
};

/* These take slower paths if they find a collector. */
static int is_in_a_threading_runtime(const void *address) {
#ifdef STANDALONE
    return 0;
#else
    Dl_info module;
    const char *path = dladdr && dladdr(address, &module) && module.dli_fname ? module.dli_fname : "";
    return strstr(path, "/libtbb.so") || strstr(path, "/libomp.so") || strstr(path, "/libiomp5.so");
#endif
}

/* Each executable or library that has the static library calls this once. */
__attribute__((visibility("default"))) void __itt_api_init(Global *global, int groups) {
#ifdef STANDALONE
    /* No destructor will say that the program finished, so this must not say that it began. */
    rprof_hook_v1 = rprof_found_v1;
#endif
    if (is_in_a_threading_runtime(global)) groups = 0;
    for (Entry *entry = global->entries; entry->name; entry++) {
        void *function = entry->when_absent;
        for (size_t at = 0; at < sizeof FUNCTIONS / sizeof *FUNCTIONS; at++)
            if (entry->group & groups && strcmp(entry->name, FUNCTIONS[at].name) == 0)
                function = FUNCTIONS[at].function;
        *entry->pointer = function;
    }
}
