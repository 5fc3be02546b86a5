/* fewer-instructions
 * -O2 -march=native -fno-tree-vectorize | -O2 -march=native -fno-tree-vectorize -DFIXED */
#include "pair.h"

static double *x, *y;

#ifndef FIXED
KERNEL
#endif
static double blend(double a, double b) { return 0.25 * a + b; }

KERNEL void apply(long n, const double *restrict in, double *restrict out) {
    EACH(i, n) out[i] = blend(out[i], in[i]);
}

static void prepare(void) {
    x = array_of(SMALL);
    y = array_of(SMALL) + 8;
}

static void step(void) { EACH(r, 3000) apply(SMALL, x, y); }
