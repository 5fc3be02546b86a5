/* fuse-loops
 * -O3 -march=native | -O3 -march=native -DFIXED */
#include "pair.h"

static double *a, *b, *c;

KERNEL void update(long n, const double *restrict in, double *restrict between, double *restrict out) {
#ifdef FIXED
    (void)between;
    EACH(i, n) out[i] += 2 * in[i] + 1;
#else
    EACH(i, n) between[i] = 2 * in[i] + 1;
    EACH(i, n) out[i] += between[i];
#endif
}

static void prepare(void) {
    a = array_of(LARGE);
    b = array_of(LARGE);
    c = array_of(LARGE);
}

static void step(void) { update(LARGE, a, b, c); }
