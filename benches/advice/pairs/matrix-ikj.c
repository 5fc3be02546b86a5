/* block-for-cache
 * -O3 -march=native | -O3 -march=native -DFIXED */
#include "pair.h"

enum { N = 1200, ROWS = 40 };
#ifdef FIXED
enum { BLOCK = 24 };
#else
enum { BLOCK = N };
#endif
static double *a, *b, *c;

KERNEL void multiply(long n, const double *restrict l, const double *restrict r, double *restrict out) {
    for (long first = 0; first < n; first += BLOCK)
        EACH(i, ROWS) for (long k = first; k < first + BLOCK; k++)
            EACH(j, n) out[i * n + j] += l[i * n + k] * r[k * n + j];
}

static void prepare(void) {
    a = array_of(N * N);
    b = array_of(N * N);
    c = array_of(N * N);
}

static void step(void) { multiply(N, a, b, c); }
