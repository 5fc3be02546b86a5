/* vectorize
 * -O2 -march=native -fno-tree-vectorize | -O3 -march=native */
#include "pair.h"

static double *x, *y;

KERNEL void evaluate(long n, const double *restrict in, double *restrict out) {
    EACH(i, n) {
        double v = in[i];
        out[i] = (((((0.1 * v + 0.2) * v + 0.3) * v + 0.4) * v + 0.5) * v + 0.6) * v + 0.7;
    }
}

static void prepare(void) {
    x = array_of(SMALL);
    y = array_of(SMALL) + 8;
}

static void step(void) { EACH(r, 5000) evaluate(SMALL, x, y); }
