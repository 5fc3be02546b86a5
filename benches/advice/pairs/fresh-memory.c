/* avoid-page-faults
 * -O3 -march=native | -O3 -march=native -DFIXED */
#include "pair.h"

enum { N = LARGE / 2 };
static double *x, *y;

KERNEL void scale(long n, const double *restrict in, double *restrict out) { EACH(i, n) out[i] = 2 * in[i]; }

static void use_buffer(void) {
#ifdef FIXED
    scale(N, x, y);
#else
    double *buffer = malloc(N * sizeof *buffer);
    scale(N, x, buffer);
    free(buffer);
#endif
}

static void prepare(void) {
    x = array_of(N);
    y = array_of(N);
}

static void step(void) { use_buffer(); }
