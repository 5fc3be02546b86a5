/* avoid-sharing
 * -O2 -march=native -fopenmp | -O2 -march=native -fopenmp -DFIXED */
#include <omp.h>

#include "pair.h"

#ifdef FIXED
enum { APART = 16 };
#else
enum { APART = 1 };
#endif
static double *x, *sums;

KERNEL void add_up(long n, const double *in, volatile double *sum) {
    EACH(i, n) *sum += in[i];
}

static void prepare(void) {
    x = array_of(SMALL);
    sums = array_of(SMALL);
}

static void step(void) {
#pragma omp parallel num_threads(2)
    EACH(r, 2000) add_up(SMALL, x, sums + APART * omp_get_thread_num());
}
