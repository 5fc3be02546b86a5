/* vectorize
 * -O2 -march=native -fno-tree-vectorize | -O3 -march=native -ffast-math */
#include "pair.h"

static double *x, *y;

KERNEL void exponentials(long n, const double *restrict in, double *restrict out) {
    EACH(i, n) out[i] = exp(in[i]);
}

static void prepare(void) {
    x = array_of(SMALL);
    y = array_of(SMALL) + 8;
}

static void step(void) { EACH(r, 1000) exponentials(SMALL, x, y); }
