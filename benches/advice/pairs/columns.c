/* unit-stride
 * -O2 -march=native -fno-tree-vectorize | -O2 -march=native -fno-tree-vectorize -DFIXED */
#include "pair.h"

enum { N = 3000 };
static double *x, *y;

KERNEL void scale(long n, const double *restrict in, double *restrict out) {
#ifdef FIXED
    EACH(i, n) EACH(j, n) out[i * n + j] += 2 * in[i * n + j];
#else
    EACH(j, n) EACH(i, n) out[i * n + j] += 2 * in[i * n + j];
#endif
}

static void prepare(void) {
    x = array_of(N * N);
    y = array_of(N * N);
}

static void step(void) { scale(N, x, y); }
