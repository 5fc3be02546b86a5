/* vectorize
 * -O3 -march=native | -O3 -march=native -fno-math-errno */
#include "pair.h"

static double *x, *y;

KERNEL void lengths(long n, const double *restrict in, double *restrict out) {
    EACH(i, n) out[i] = sqrt(1 + in[i]);
}

static void prepare(void) {
    x = array_of(SMALL);
    y = array_of(SMALL) + 8;
}

static void step(void) { EACH(r, 2000) lengths(SMALL, x, y); }
