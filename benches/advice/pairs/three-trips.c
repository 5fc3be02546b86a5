/* lengthen-loops
 * -O3 -march=native | -O3 -march=native -DFIXED */
#include "pair.h"

static double *x, *y;

KERNEL void advance(long n, long axes, const double *restrict speed, double *restrict place) {
#ifdef FIXED
    EACH(i, n * axes) place[i] += 0.01 * speed[i];
#else
    EACH(i, n) EACH(k, axes) place[i * axes + k] += 0.01 * speed[i * axes + k];
#endif
}

static void prepare(void) {
    x = array_of(SMALL);
    y = array_of(SMALL) + 8;
}

static void step(void) { EACH(r, 5000) advance(SMALL / 3, 3, x, y); }
