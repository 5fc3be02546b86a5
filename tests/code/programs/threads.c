/* threads SCENE: many threads, or signals. It prints the CPU microseconds that its two functions took. */
#include <signal.h>

#include "../../run/programs/common.h"

#define KERNEL __attribute__((noipa)) static

static long spent[2], flops_each;
static pthread_barrier_t all_started;

static inline void timed_work(int function, long flops) {
    struct timespec before, after;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &before);
    work(flops);
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &after);
    long nanoseconds = (after.tv_sec - before.tv_sec) * 1000000000 + after.tv_nsec - before.tv_nsec;
    __atomic_add_fetch(&spent[function], nanoseconds / 1000, __ATOMIC_RELAXED);
}

KERNEL __attribute__((flatten)) void *task(void *unused) { return timed_work(0, flops_each), unused; }
KERNEL __attribute__((flatten)) void minor(void) { timed_work(1, 100000000); }

static void *task_together(void *unused) {
    pthread_barrier_wait(&all_started);
    rprof_begin("together");
    task(unused);
    rprof_end("together");
    return unused;
}

static void on_signal(int number) { (void)number; }

int main(int argc, char **argv) {
    CHECK(argc == 2);
    if (!strcmp(argv[1], "signals")) {
        signal(SIGUSR1, on_signal);
        for (int i = 0; i < 10000; i++) raise(SIGUSR1);
        minor();
    } else if (!strcmp(argv[1], "crowd")) {
        pthread_t threads[200];
        flops_each = 3000000;
        pthread_barrier_init(&all_started, NULL, 200);
        for (int i = 0; i < 200; i++) threads[i] = start(task_together);
        for (int i = 0; i < 200; i++) join(threads[i]);
    } else {
        flops_each = strcmp(argv[1], "tiny") ? 500000 : 10000;
        for (int i = 0; i < 1500; i++) join(start(task));
        minor();
    }
    printf("%ld %ld", spent[0], spent[1]);
    return 0;
}
