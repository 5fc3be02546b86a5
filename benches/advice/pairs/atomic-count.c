/* avoid-sharing
 * -O2 -march=native -fopenmp | -O2 -march=native -fopenmp -DFIXED */
#include "pair.h"

static double *x;
static long total;

KERNEL void count(long n, const double *in) {
#ifdef FIXED
    long own = 0;
    EACH(i, n) own += (long)(8 * in[i]);
    __atomic_fetch_add(&total, own, __ATOMIC_RELAXED);
#else
    EACH(i, n) __atomic_fetch_add(&total, (long)(8 * in[i]), __ATOMIC_RELAXED);
#endif
}

static void prepare(void) { x = array_of(SMALL); }

static void step(void) {
#pragma omp parallel num_threads(2)
    EACH(r, 500) count(SMALL, x);
}
