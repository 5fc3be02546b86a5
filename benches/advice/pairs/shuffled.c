/* unit-stride
 * -O2 -march=native -fno-tree-vectorize | -O2 -march=native -fno-tree-vectorize -DFIXED */
#include "pair.h"

enum { N = LARGE / 2 };
static double *x, *y;
static int *order;

KERNEL void gather(long n, const int *from, const double *restrict in, double *restrict out) {
    EACH(i, n) out[i] += in[from[i]];
}

static void prepare(void) {
    x = filled(N, MADV_HUGEPAGE);
    y = array_of(N);
    order = malloc(N * sizeof *order);
    EACH(i, N) order[i] = i;
#ifndef FIXED
    EACH(i, N) order[i] = scrambled(i) % N;
#endif
}

static void step(void) { gather(N, order, x, y); }
