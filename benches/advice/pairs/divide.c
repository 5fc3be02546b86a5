/* avoid-divide
 * -O3 -march=native | -O3 -march=native -DFIXED */
#include "pair.h"

static double *x, *y;

KERNEL void normalise(long n, double norm, const double *restrict in, double *restrict out) {
#ifdef FIXED
    double inverse = 1 / norm;
    EACH(i, n) out[i] = in[i] * inverse;
#else
    EACH(i, n) out[i] = in[i] / norm;
#endif
}

static void prepare(void) {
    x = array_of(SMALL);
    y = array_of(SMALL) + 8;
}

static void step(void) { EACH(r, 10000) normalise(SMALL, 3, x, y); }
