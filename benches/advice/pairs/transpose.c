/* block-for-cache
 * -O2 -march=native -fno-tree-vectorize | -O2 -march=native -fno-tree-vectorize -DFIXED */
#include "pair.h"

enum { N = 3000 };
#ifdef FIXED
enum { BLOCK = 40 };
#else
enum { BLOCK = N };
#endif
static double *x, *y;

KERNEL void transpose(long n, long block, const double *restrict in, double *restrict out) {
    for (long top = 0; top < n; top += block)
        for (long left = 0; left < n; left += block)
            for (long i = top; i < top + block; i++)
                for (long j = left; j < left + block; j++) out[j * n + i] = 2 * in[i * n + j];
}

static void prepare(void) {
    x = array_of(N * N);
    y = array_of(N * N);
}

static void step(void) { transpose(N, BLOCK, x, y); }
