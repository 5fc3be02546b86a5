/* Does FLOPs at a steady rate, for the benchmark of counters and attach.
 *
 *   steady rounds N     does N rounds of work
 *   steady chain N T    does N dependent adds on each of T threads, and prints the seconds that took
 *   steady markers N T  passes through an empty region N times beside T - 1 spinning threads, and
 *                       prints the seconds that a marker took
 *   steady rate T       works on T threads. For each line of input, prints its GFLOP/s since the last
 */
#define _GNU_SOURCE
#include <pthread.h>
#include <sched.h>
#include <stdio.h>
#include <time.h>

#include "rprof.h"

enum { LENGTH = 1024, SWEEPS = 200, FLOPS_A_ROUND = 2 * LENGTH * SWEEPS };

static _Atomic long rounds;

static double now(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return time.tv_sec + 1e-9 * time.tv_nsec;
}

__attribute__((noipa)) static void sweep(double *restrict a, const double *restrict b) {
    for (int i = 0; i < LENGTH; i++) a[i] += 3.0 * b[i];
}

static void work(long count) {
    _Alignas(64) double a[LENGTH] = {0}, b[LENGTH] = {0};
    for (; count; count--, rounds++)
        for (int i = 0; i < SWEEPS; i++) sweep(a, b);
}

static void *work_for_ever(void *unused) {
    for (;;) work(1000);
    return unused;
}

static void start_threads(int count) {
    for (pthread_t thread; count > 0; count--) pthread_create(&thread, NULL, work_for_ever, NULL);
}

static long links;
static cpu_set_t allowed;
static pthread_barrier_t in_place;
static double began;

/* Another guest on the same core hardly changes its speed. Each thread first takes a CPU of its own,
 * since the kernel places traced threads differently. */
static void *chain(void *number) {
    int cpu = -1;
    for (long left = (long)number; left >= 0; left -= CPU_ISSET(cpu, &allowed) != 0) cpu++;
    cpu_set_t own;
    CPU_ZERO(&own);
    CPU_SET(cpu, &own);
    sched_setaffinity(0, sizeof own, &own);
    pthread_barrier_wait(&in_place);
    if (!number) began = now();
    double sum = 0;
    for (long left = links; left; left--) __asm__ volatile("addsd %0, %0" : "+x"(sum));
    pthread_barrier_wait(&in_place);
    return NULL;
}

static double time_chains(long count) {
    if (sched_getaffinity(0, sizeof allowed, &allowed) || count > CPU_COUNT(&allowed)) exit(2);
    pthread_barrier_init(&in_place, NULL, count);
    pthread_t thread;
    for (long number = 1; number < count; number++) pthread_create(&thread, NULL, chain, (void *)number);
    chain(0);
    return now() - began;
}

int main(int count, char **arguments) {
    setlinebuf(stdout);
    if (count == 3 && !strcmp(arguments[1], "rounds")) {
        work(atol(arguments[2]));
    } else if (count == 4 && !strcmp(arguments[1], "chain")) {
        links = atol(arguments[2]);
        printf("%g\n", time_chains(atol(arguments[3])));
    } else if (count == 4 && !strcmp(arguments[1], "markers")) {
        long pairs = atol(arguments[2]);
        start_threads(atoi(arguments[3]) - 1);
        double began = now();
        for (long pair = 0; pair < pairs; pair++) {
            rprof_begin("empty");
            rprof_end("empty");
        }
        printf("%g\n", (now() - began) / (2 * pairs));
    } else if (count == 3 && !strcmp(arguments[1], "rate")) {
        start_threads(atoi(arguments[2]));
        for (double since = now(); getchar() != EOF; since = now())
            printf("%g\n", __atomic_exchange_n(&rounds, 0, __ATOMIC_RELAXED) * 1e-9 * FLOPS_A_ROUND / (now() - since));
    } else {
        return 2;
    }
    return 0;
}
