/* misleading SCENE: data that a sample of cache sets could stand for badly. */
#include "common.h"

#define KERNEL __attribute__((noipa)) static

enum { PAGE = 4096, LINE = 64, MIB = 1 << 20, BALLAST = 24 * MIB, CALLS = 12 };

static void *filled(long bytes) { return memset(aligned_alloc(PAGE, (bytes / PAGE + 1) * PAGE), 1, bytes); }

KERNEL void read_lines(const volatile char *data, long bytes) {
    for (long at = 0; at < bytes; at += LINE) (void)data[at];
}

KERNEL void triad(double *a, const double *b, const double *c, long n) {
    for (long i = 0; i < n; i++) a[i] = b[i] + 3 * c[i];
}

/* Each region is named for its elements. */
static void small_and_cold(void) {
    /* At fixed addresses, so that each run samples the same lines. */
    static _Alignas(PAGE) double a[20480], b[20480], c[20480];
    char *ballast = calloc(BALLAST, 1);
    const char *sizes[] = {"420", "680", "1500", "20000"};
    for (int size = 0; size < 4; size++) {
        long n = atol(sizes[size]);
        for (int call = 0; call < CALLS; call++) {
            read_lines(ballast, BALLAST);
            rprof_begin(sizes[size]);
            triad(a, b, c, n);
            rprof_end(sizes[size]);
        }
    }
}

/* The array fills L1, and two more lines overflow two of its sets. */
static void at_the_edge_of_l1(void) {
    char *array = filled(8 * PAGE), *more = filled(PAGE);
    rprof_begin("edge");
    for (int sweep = 0; sweep < 10000; sweep++) {
        read_lines(array, 8 * PAGE);
        read_lines(more + 21 * LINE, 1);
        read_lines(more + 53 * LINE, 1);
    }
    rprof_end("edge");
}

/* Each access keeps to every other set, and the branch keeps the loop from being affine. */
static void unrolled(void) {
    const volatile char *array = filled(BALLAST);
    for (int region = 0; region < 4; region++) {
        char name[] = {'0' + region, 0};
        rprof_begin(name);
        for (long at = 0; at < BALLAST; at += 2 * LINE) {
            CHECK(array[at] + array[at + LINE] == 2);
            __asm__ volatile("jmp 1f; nop; 1:");
        }
        rprof_end(name);
    }
}

static pthread_barrier_t turn;

static void *evict_in_turn(void *unused) {
    /* Pages of zeroes are read so fast that rprof seldom asks for the trace meanwhile. */
    char *ballast = calloc(BALLAST, 1);
    for (int call = 0; call < CALLS; call++) {
        pthread_barrier_wait(&turn);
        read_lines(ballast, BALLAST);
        pthread_barrier_wait(&turn);
    }
    pthread_barrier_wait(&turn);
    return unused;
}

/* The thread that emptied L3 is asleep while the region runs. */
static void evicted_by_another(void) {
    char *array = filled(4 * MIB);
    pthread_barrier_init(&turn, NULL, 2);
    pthread_t other = start(evict_in_turn);
    for (int call = 0; call < CALLS; call++) {
        pthread_barrier_wait(&turn);
        pthread_barrier_wait(&turn);
        rprof_begin("evicted");
        read_lines(array, 4 * MIB);
        rprof_end("evicted");
        /* Long enough for the region's trace to be handed over. */
        work(5000000);
    }
    pthread_barrier_wait(&turn);
    join(other);
}

/* Two threads take turns to write an array that fits L2. */
static void *write_in_turn(void *unused) {
    static _Alignas(PAGE) volatile char lines[64 << 10];
    static int writers;
    int own = __atomic_fetch_add(&writers, 1, __ATOMIC_RELAXED);
    for (int round = 0; round < 2 * CALLS; round++) {
        pthread_barrier_wait(&turn);
        if (round % 2 != own) continue;
        rprof_begin("passed");
        for (int sweep = 0; sweep < 100; sweep++)
            for (unsigned long at = 0; at < sizeof lines; at += LINE) lines[at]++;
        rprof_end("passed");
        work(5000000);
    }
    return unused;
}

static void passed_between_cores(void) {
    pthread_barrier_init(&turn, NULL, 2);
    pthread_t first = start(write_in_turn), second = start(write_in_turn);
    join(first), join(second);
}

KERNEL void in_bursts(const volatile char *data) {
    for (long at = 0; at < BALLAST; at += LINE) (void)data[at];
}

KERNEL void comes_late(const volatile char *data) {
    for (long at = 0; at < BALLAST; at += 2 * LINE) (void)data[at];
}

/* One function runs for a moment now and then, and another only at the end. */
static void bursts_and_new_code(void) {
    char *ballast = filled(BALLAST);
    for (int round = 0; round < 100; round++) work(10000000), in_bursts(ballast);
    for (int round = 0; round < 200; round++) comes_late(ballast);
}

/* Each line takes so long that the whole run has fewer accesses than lie between two bursts. */
KERNEL void slow_walk(const volatile char *data) {
    unsigned long state = 1;
    for (long at = 0; at < BALLAST; at += LINE) {
        state += data[at];
        __asm__ volatile(".rept 600; imul %0, %0; .endr" : "+r"(state));
    }
}

static void few_accesses(void) {
    char *ballast = filled(BALLAST);
    for (int round = 0; round < 40; round++) read_lines(ballast, BALLAST), work(5000000);
    slow_walk(ballast);
}

int main(int argc, char **argv) {
    CHECK(argc == 2);
    if (!strcmp(argv[1], "cold")) on_aligned_stack(small_and_cold);
    if (!strcmp(argv[1], "edge")) on_aligned_stack(at_the_edge_of_l1);
    if (!strcmp(argv[1], "unrolled")) unrolled();
    if (!strcmp(argv[1], "evicted")) evicted_by_another();
    if (!strcmp(argv[1], "passed")) passed_between_cores();
    if (!strcmp(argv[1], "bursts")) bursts_and_new_code();
    if (!strcmp(argv[1], "slow")) few_accesses();
    return 0;
}
