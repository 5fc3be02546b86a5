/* remove-branches
 * -O2 -march=native -fno-tree-vectorize | -O2 -march=native -fno-tree-vectorize -DFIXED */
#include "pair.h"

enum { COUNT = 1 << 17 };
static double *x, *y;

KERNEL long keep_large(long n, const double *restrict in, double *restrict out) {
    long kept = 0;
#ifdef FIXED
    EACH(i, n) out[kept] = 2 * in[i], kept += in[i] > 0.5;
#else
    EACH(i, n) if (in[i] > 0.5) out[kept++] = 2 * in[i];
#endif
    return kept;
}

static void prepare(void) {
    x = array_of(COUNT);
    y = array_of(COUNT + 8) + 8;
    EACH(i, COUNT) x[i] = scrambled(i) / 4294967296.0;
}

static void step(void) { EACH(r, 10) sink = keep_large(COUNT, x, y); }
