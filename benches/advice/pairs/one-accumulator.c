/* break-dependency
 * -O2 -march=native -fno-tree-vectorize | -O2 -march=native -fno-tree-vectorize -DFIXED */
#include "pair.h"

static double *x;

KERNEL double sum(long n, const double *in) {
#ifdef FIXED
    double a = 0, b = 0, c = 0, d = 0;
    for (long i = 0; i < n; i += 4) a += in[i], b += in[i + 1], c += in[i + 2], d += in[i + 3];
    return a + b + c + d;
#else
    double all = 0;
    EACH(i, n) all += in[i];
    return all;
#endif
}

static void prepare(void) {
    x = array_of(4 * SMALL);
}

static void step(void) { EACH(r, 2000) sink = sum(4 * SMALL, x); }
