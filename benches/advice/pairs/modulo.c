/* avoid-divide
 * -O2 -march=native -fno-tree-vectorize | -O2 -march=native -fno-tree-vectorize -DFIXED */
#include "pair.h"

static double *x, *y;

KERNEL void smooth(long n, const double *restrict in, double *restrict out) {
#ifdef FIXED
    EACH(i, n) out[i] = in[i] + in[i + 1 < n ? i + 1 : 0];
#else
    EACH(i, n) out[i] = in[i] + in[(i + 1) % n];
#endif
}

static void prepare(void) {
    x = array_of(SMALL);
    y = array_of(SMALL) + 8;
}

static void step(void) { EACH(r, 3000) smooth(SMALL, x, y); }
