/* LIKWID's marker API and PAPI's high-level regions, preloaded in front of the real libraries.
 *
 * It names no C library, and so takes whichever one the program has. With STAND_IN, it takes the
 * place of a library that is not installed.
 */
#define _GNU_SOURCE
#include <pthread.h>
#include <sched.h>
#include <time.h>

#include "../operations.h"
#include "rprof.h"

#define EXPORT __attribute__((visibility("default")))
#define ALIAS(name, target) EXPORT extern __typeof__(target) name __attribute__((alias(#target)));

/* An old C library has these only in programs with threads. */
#pragma weak pthread_key_create
#pragma weak pthread_setspecific

/* What one thread has done with one name, since callers can ask. */
typedef struct Tally {
    struct Tally *next;
    int open, calls;
    long began, nanoseconds;
    size_t length;
    char name[];
} Tally;

enum { BUCKETS = 64, MOST_TALLIES = 8192 };

static __thread __attribute__((tls_model("initial-exec"))) struct {
    Tally *buckets[BUCKETS];
    int tallies, papi_has_begun, papi_is_running;
} thread;
static pthread_key_t thread_end;
static int has_thread_end;

static void free_tallies(void *unused) {
    (void)unused;
    for (int bucket = 0; bucket < BUCKETS; bucket++)
        for (Tally *tally; (tally = thread.buckets[bucket]); free(tally)) thread.buckets[bucket] = tally->next;
    thread.tallies = 0;
}

/* rprof made it "::OURS" or "::OURS:THE USER'S". The program and its children see only the user's. */
static void restore_ld_preload(void) {
    static const char start[] = "LD_PRELOAD=::";
    /* Not getenv and unsetenv, since bash has its own, which do not work yet. */
    for (char **entry = environ; entry && *entry; entry++) {
        if (strncmp(*entry, start, strlen(start)) != 0) continue;
        char *users = strchr(*entry + strlen(start), ':');
        if (users)
            memmove(strchr(*entry, ':'), users + 1, strlen(users));
        else
            while ((entry[0] = entry[1])) entry++;
        return;
    }
}

__attribute__((constructor)) static void start(void) {
    restore_ld_preload();
    has_thread_end = pthread_key_create && pthread_key_create(&thread_end, free_tallies) == 0;
}

/* Past the limit, which is above rprof's on names, there is none. */
static Tally *tally_of(const char *name, size_t length) {
    size_t hash = 0;
    for (size_t at = 0; at < length; at++) hash = hash * 31 + name[at];
    Tally **bucket = &thread.buckets[hash % BUCKETS], *tally;
    for (tally = *bucket; tally; tally = tally->next)
        if (tally->length == length && memcmp(tally->name, name, length) == 0) return tally;
    if (thread.tallies == MOST_TALLIES || !(tally = malloc(sizeof *tally + length))) return NULL;
    if (!thread.tallies++ && has_thread_end) pthread_setspecific(thread_end, &thread);
    *tally = (Tally){.next = *bucket, .length = length};
    memcpy(tally->name, name, length);
    return *bucket = tally;
}

static void mark(int operation, const char *name, size_t length) {
    rprof_hook_type_ hook = __atomic_load_n(&rprof_hook_v1, __ATOMIC_ACQUIRE);
    if (hook) hook(operation | OWN_THREAD, name, length);
}

static long now(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return time.tv_sec * 1000000000 + time.tv_nsec;
}

static size_t c_length(const char *name) { return name ? strlen(name) : 0; }

/* Older compilers pass the hidden length as an int, and leave the rest of the register to chance. */
static size_t fortran_length(const char *name, int length) {
    while (length > 0 && (name[length - 1] == ' ' || name[length - 1] == 0)) length--;
    return length > 0 ? length : 0;
}

/* LIKWID. */

static int likwid_start(const char *name, size_t length) {
    Tally *tally = tally_of(name, length);
    if (tally) {
        /* Its regions do not recurse: one stop ends any number of starts. */
        if (tally->open) mark(END | QUIETLY, name, length);
        tally->open = 1;
        tally->began = now();
    }
    mark(BEGIN, name, length);
    return 0;
}

static int likwid_stop(const char *name, size_t length) {
    mark(END, name, length);
    Tally *tally = tally_of(name, length);
    if (!tally) return 0;
    if (!tally->open) return -EFAULT;
    tally->open = 0;
    tally->calls++;
    tally->nanoseconds += now() - tally->began;
    return 0;
}

static int likwid_reset(const char *name, size_t length) {
    Tally *tally = tally_of(name, length);
    if (!tally) return 0;
    if (tally->open) return -EFAULT;
    if (tally->calls) mark(RESET, name, length);
    tally->calls = tally->nanoseconds = 0;
    return 0;
}

static void likwid_get(const char *name, size_t length, int *events, double *seconds, int *calls) {
    Tally *tally = tally_of(name, length);
    if (events) *events = 0;
    if (seconds) *seconds = tally ? tally->nanoseconds * 1e-9 : 0;
    if (calls) *calls = tally ? tally->calls : 0;
}

static int nothing(void) { return 0; }
ALIAS(likwid_markerInit, nothing)
ALIAS(likwid_markerThreadInit, nothing)
ALIAS(likwid_markerRegisterRegion, nothing)
ALIAS(likwid_markerNextGroup, nothing)
ALIAS(likwid_markerWriteFile, nothing)
ALIAS(likwid_markerClose, nothing)
ALIAS(likwid_markerinit_, nothing)
ALIAS(likwid_markerthreadinit_, nothing)
ALIAS(likwid_markerregisterregion_, nothing)
ALIAS(likwid_markernextgroup_, nothing)
ALIAS(likwid_markerwritefile_, nothing)
ALIAS(likwid_markerclose_, nothing)

#define LIKWID(c_name, fortran_name, action)                                      \
    EXPORT int c_name(const char *name) { return action(name, c_length(name)); } \
    EXPORT void fortran_name(const char *name, int length) { action(name, fortran_length(name, length)); }
LIKWID(likwid_markerStartRegion, likwid_markerstartregion_, likwid_start)
LIKWID(likwid_markerStopRegion, likwid_markerstopregion_, likwid_stop)
LIKWID(likwid_markerResetRegion, likwid_markerresetregion_, likwid_reset)

EXPORT void likwid_markerGetRegion(const char *name, int *events, double *values, double *seconds, int *calls) {
    (void)values;
    likwid_get(name, c_length(name), events, seconds, calls);
}

EXPORT void likwid_markergetregion_(const char *name, int *events, double *values, double *seconds, int *calls,
                                    int length) {
    (void)values;
    likwid_get(name, fortran_length(name, length), events, seconds, calls);
}

#ifdef STAND_IN
/* Marked programs often pin their threads with these. They give 1 for success. */
static int pin(int cpu) {
    cpu_set_t set = {0};
    CPU_SET(cpu, &set);
    return sched_setaffinity(0, sizeof set, &set) == 0;
}
ALIAS(likwid_pinThread, pin)
ALIAS(likwid_pinProcess, pin)
EXPORT int likwid_getProcessorId(void) { return sched_getcpu(); }
#endif

/* PAPI. */

enum { PAPI_OK = 0, PAPI_EINVAL = -1, PAPI_ENOEVNT = -7, PAPI_EMISC = -14 };

static int papi_begin(const char *name, size_t length) {
    Tally *tally = tally_of(name, length);
    if (tally) tally->open++;
    thread.papi_has_begun = thread.papi_is_running = 1;
    mark(BEGIN, name, length);
    return PAPI_OK;
}

static int papi_end(const char *name, size_t length) {
    mark(END, name, length);
    if (!thread.papi_has_begun) return PAPI_EMISC;
    Tally *tally = tally_of(name, length);
    if (tally && !tally->open) return PAPI_EINVAL;
    if (tally) tally->open--;
    return PAPI_OK;
}

static int papi_read(const char *name, size_t length) {
    (void)name, (void)length;
    return thread.papi_has_begun ? PAPI_OK : PAPI_EMISC;
}

EXPORT int PAPI_hl_stop(void) {
    int was_running = thread.papi_is_running;
    thread.papi_is_running = 0;
    return was_running ? PAPI_OK : PAPI_ENOEVNT;
}

/* Fortran compilers spell a name in one of four ways. */
#define SPELLINGS(lower, upper) ALIAS(lower##_, lower) ALIAS(lower##__, lower) ALIAS(upper, lower)
#define PAPI(c_name, lower, upper, action)                                        \
    EXPORT int c_name(const char *name) { return action(name, c_length(name)); } \
    EXPORT void lower(const char *name, int *status, int length) {                \
        *status = action(name, fortran_length(name, length));                     \
    }                                                                             \
    SPELLINGS(lower, upper)
PAPI(PAPI_hl_region_begin, papif_hl_region_begin, PAPIF_HL_REGION_BEGIN, papi_begin)
PAPI(PAPI_hl_region_end, papif_hl_region_end, PAPIF_HL_REGION_END, papi_end)
PAPI(PAPI_hl_read, papif_hl_read, PAPIF_HL_READ, papi_read)

EXPORT void papif_hl_stop(int *status) { *status = PAPI_hl_stop(); }
SPELLINGS(papif_hl_stop, PAPIF_HL_STOP)
