/* break-dependency
 * -O2 -march=native | -O2 -march=native -DFIXED */
#include "pair.h"

static double *x, *y;

KERNEL void sweep(long n, const double *in, double *out, double *change) {
#ifdef FIXED
    double last = out[0];
    EACH(i, n) out[i + 1] = last = 0.5 * last + in[i], change[i] = in[i];
#else
    EACH(i, n) out[i + 1] = 0.5 * out[i] + in[i], change[i] = in[i];
#endif
}

static void prepare(void) {
    x = array_of(SMALL);
    y = array_of(3 * SMALL) + 8;
}

static void step(void) { EACH(r, 2000) sweep(SMALL, x, y, y + SMALL + 24); }
