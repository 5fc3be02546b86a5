/* Every thread opens each region, and none waits for the others. The main thread has less to do, so
 * it runs ahead. */
#include <omp.h>
#include <stdlib.h>

#include "rprof.h"

enum { LENGTH = 1 << 20 };

static __attribute__((noinline)) void scale(volatile double *values, long length) {
    for (long at = 0; at < length; at++) values[at] *= 1.5;
}

static __attribute__((noinline)) void iterate(long times) {
    for (volatile double value = 0; times--;) value += 1;
}

int main(void) {
    double *values = calloc(2 * LENGTH, sizeof *values);
    rprof_begin("all");
#pragma omp parallel num_threads(2)
    for (int round = 0, own = omp_get_thread_num(); round < 10; round++) {
        rprof_begin("scale");
        scale(values + own * LENGTH, own ? LENGTH : 0);
        rprof_end("scale");
        rprof_begin("iterate");
        iterate(own ? 1000000 : 2000000);
        rprof_end("iterate");
    }
    rprof_end("all");
    return 0;
}
