/* unit-stride
 * -O2 -march=native -fno-tree-vectorize | -O2 -march=native -fno-tree-vectorize -DFIXED */
#include "pair.h"

enum { N = 700, ROWS = 60 };
static double *a, *b, *c;

KERNEL void multiply(long n, const double *restrict l, const double *restrict r, double *restrict out) {
#ifdef FIXED
    EACH(i, ROWS) EACH(k, n) EACH(j, n) out[i * n + j] += l[i * n + k] * r[k * n + j];
#else
    EACH(i, ROWS) EACH(j, n) EACH(k, n) out[i * n + j] += l[i * n + k] * r[k * n + j];
#endif
}

static void prepare(void) {
    a = array_of(N * N);
    b = array_of(N * N);
    c = array_of(N * N);
}

static void step(void) { multiply(N, a, b, c); }
