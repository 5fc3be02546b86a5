/* Programs for the benchmark beyond the seven workloads.
 *
 *   extras markers PAIRS         prints the nanoseconds that a begin and an end add to a loop
 *   extras threads COUNT SWEEPS  runs a stencil on each of COUNT threads
 *   extras tasks COUNT ADDS      starts COUNT short threads, one after another
 *   extras signals COUNT         handles COUNT signals
 *   extras mappings COUNT        runs code from COUNT mappings
 */
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <time.h>

#include "rprof.h"

static double now(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return time.tv_sec + 1e-9 * time.tv_nsec;
}

/* The best of many stretches, since a busy machine only ever adds time. */
static void markers(long pairs) {
    const long stretch = 20000;
    double best = 1;
    for (long done = 0; done < pairs; done += stretch) {
        double began = now();
        for (long i = 0; i < stretch; i++) {
            rprof_begin("short");
            rprof_end("short");
        }
        double took = now() - began;
        if (took < best) best = took;
    }
    printf("%g\n", best / stretch * 1e9);
}

__attribute__((noipa)) static void smooth(long n, double *restrict out, const double *restrict in) {
    for (long i = 1; i < n - 1; i++) out[i] = 0.5 * in[i] + 0.25 * (in[i - 1] + in[i + 1]);
}

static void *sweep(void *sweeps) {
    const long n = 20000;
    double *in = calloc(n, sizeof *in), *out = calloc(n, sizeof *out);
    for (long i = 0; i < n; i++) in[i] = i;
    for (long left = *(long *)sweeps; left > 0; left--) smooth(n, out, in);
    return NULL;
}

/* Runs each of many small functions from a mapping of its own, as some JIT compilers do. */
static void mappings(long count) {
    while (count--) {
        unsigned char *code = mmap(NULL, 8192, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
        code[0] = 0xc3;
        mprotect(code, 4096, PROT_READ | PROT_EXEC);
        ((void (*)(void))code)();
    }
}

static void *task(void *adds) {
    volatile double sum = 0;
    for (long left = (long)adds; left > 0; left--) sum = sum + 1;
    return NULL;
}

static void tasks(long count, long adds) {
    for (pthread_t thread; count--; pthread_join(thread, NULL)) pthread_create(&thread, NULL, task, (void *)adds);
}

static void on_signal(int number) { (void)number; }

static void signals(long count) {
    signal(SIGUSR1, on_signal);
    while (count--) raise(SIGUSR1);
}

int main(int argc, char **argv) {
    if (argc == 3 && strcmp(argv[1], "markers") == 0) return markers(atol(argv[2])), 0;
    if (argc == 3 && strcmp(argv[1], "mappings") == 0) return mappings(atol(argv[2])), 0;
    if (argc == 3 && strcmp(argv[1], "signals") == 0) return signals(atol(argv[2])), 0;
    if (argc == 4 && strcmp(argv[1], "tasks") == 0) return tasks(atol(argv[2]), atol(argv[3])), 0;
    pthread_t threads[64];
    if (argc != 4 || atoi(argv[2]) > 64) return 2;
    long sweeps = atol(argv[3]);
    for (int i = 0; i < atoi(argv[2]); i++) pthread_create(&threads[i], NULL, sweep, &sweeps);
    for (int i = 0; i < atoi(argv[2]); i++) pthread_join(threads[i], NULL);
    return 0;
}
