/* block-for-cache
 * -O3 -march=native | -O3 -march=native -DFIXED */
#include "pair.h"

#ifdef FIXED
enum { BLOCK = 2 * SMALL };
#else
enum { BLOCK = LARGE };
#endif
static double *x, *weights;

KERNEL void filter(long n, const double *weight, double *restrict data) {
    for (long first = 0; first < n; first += BLOCK)
        EACH(pass, 8) EACH(i, BLOCK) data[first + i] = 0.5 * data[first + i] + weight[pass];
}

static void prepare(void) {
    x = array_of(LARGE);
    weights = array_of(8);
}

static void step(void) { filter(LARGE, weights, x); }
