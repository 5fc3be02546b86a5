/* use-fma
 * -O3 -march=native -ffp-contract=off | -O3 -march=native */
#include "pair.h"

static double *x, *y;

KERNEL void mix(long n, const double *restrict in, double *restrict out) {
    EACH(i, n) {
        double v = in[i], a = 0.1 * v + 0.2, b = 0.3 * v + 0.4, c = 0.5 * v + 0.6, d = 0.7 * v + 0.8;
        out[i] = (a * b + c) * (c * d + a) + (b * d + v);
    }
}

static void prepare(void) {
    x = array_of(SMALL);
    y = array_of(SMALL) + 8;
}

static void step(void) { EACH(r, 10000) mix(SMALL, x, y); }
