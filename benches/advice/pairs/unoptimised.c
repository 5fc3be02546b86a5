/* fewer-instructions
 * -O0 | -O2 -fno-tree-vectorize */
#include "pair.h"

static double *x, *y;

KERNEL void update(long n, double a, const double *in, double *out) {
    EACH(i, n) out[i] = a * in[i] + 0.5 * out[i];
}

static void prepare(void) {
    x = array_of(SMALL);
    y = array_of(SMALL) + 8;
}

static void step(void) { EACH(r, 3000) update(SMALL, 2, x, y); }
