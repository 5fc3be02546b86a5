/* Regions whose instructions and accesses are known. The tests' caches are far smaller than ROWS * ROWS doubles. */
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

#include "rprof.h"

#define KERNEL __attribute__((noipa))
#define EACH(i, n) for (long i = 0; i < (n); i++)
#define REGION(name, calls, code) EACH(call, calls) { rprof_begin(name); code; rprof_end(name); }

enum { ROWS = 1800, N = ROWS * ROWS, TRIPS = 1000 };
static volatile double sink;

KERNEL double sum(long n, const double *x) {
    double all = 0;
    EACH(i, n) all += x[i];
    return all;
}

KERNEL void repeated(long repeats, long n, double *restrict y, const double *restrict x) {
    EACH(r, repeats) EACH(i, n) y[i] = 2 * x[i];
}

KERNEL void all_pairs(long rows, long n, double *restrict y, const double *restrict x) {
    EACH(i, rows) {
        double own = y[i], all = 0;
        EACH(j, n) all += own * x[j];
        y[i] = all;
    }
}

KERNEL void columns(long rows, long pitch, double *x) { EACH(j, 512) EACH(i, rows) x[i * pitch + j] += 1; }

KERNEL void two_loops(long n, double *restrict y, double *restrict x) {
    EACH(i, n) y[i] = 1.5;
    EACH(i, n) x[i] += y[i];
}

KERNEL void scatter(long n, double *x) { EACH(i, n) x[(i * i * 0x9e3779b97f4a7c15 >> 32) % N] += 1; }

static void *sum_often(void *x) {
    EACH(r, 20000) sink = sum(TRIPS, x);
    return NULL;
}

int main(void) {
    int flags = MAP_PRIVATE | MAP_ANONYMOUS;
    double *x = mmap(NULL, 2L * N * sizeof *x, PROT_READ | PROT_WRITE, flags, -1, 0), *y = x + N;
    madvise(x, 2L * N * sizeof *x, MADV_NOHUGEPAGE);
    memset(x, 0, 2L * N * sizeof *x);
    REGION("sum", 500, sink = sum(TRIPS, x));
    REGION("repeated", 1, repeated(4, N, y, x));
    REGION("all pairs", 1, all_pairs(8, N, y, x));
    REGION("columns", 2, columns(256, 512, x));
    REGION("two loops", 2, two_loops(N, y, x));
    REGION("scatter", 8, scatter(N, x));

    pthread_t thread;
    rprof_begin("uneven");
    pthread_create(&thread, NULL, sum_often, x);
    EACH(r, 3) sum_often(x);
    pthread_join(thread, NULL);
    rprof_end("uneven");
}
