/* fewer-instructions
 * -O2 -march=native -fno-tree-vectorize -fno-builtin | -O2 -march=native -fno-tree-vectorize */
#include "pair.h"

static double *x, *y;

KERNEL void squares(long n, const double *restrict in, double *restrict out) {
    EACH(i, n) out[i] = pow(in[i], 2.0);
}

static void prepare(void) {
    x = array_of(SMALL);
    y = array_of(SMALL) + 8;
}

static void step(void) { EACH(r, 500) squares(SMALL, x, y); }
