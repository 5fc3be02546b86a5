/* hoist-calls
 * -O3 -march=native | -O3 -march=native -DFIXED */
#include "pair.h"

static double *x, *y, angle = 0.7;

KERNEL void rotate(long n, const double *by, const double *in, double *out) {
#ifdef FIXED
    double sine = sin(*by);
    EACH(i, n) out[i] = in[i] * sine;
#else
    EACH(i, n) out[i] = in[i] * sin(*by);
#endif
}

static void prepare(void) {
    x = array_of(SMALL);
    y = array_of(SMALL) + 8;
}

static void step(void) { EACH(r, 500) rotate(SMALL, &angle, x, y); }
