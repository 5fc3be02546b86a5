/* flush-denormals
 * -O2 -march=native | -O2 -march=native -DFIXED */
#include <xmmintrin.h>

#include "pair.h"

static double *x;

KERNEL double filter(long n, double state, const double *in) {
    EACH(i, n) state = state * in[i];
    return state;
}

static void prepare(void) {
    x = array_of(SMALL);
    EACH(i, SMALL) x[i] = 0.9999;
#ifdef FIXED
    _mm_setcsr(_mm_getcsr() | 0x8040);
#endif
}

static void step(void) { EACH(r, 1000) sink = filter(SMALL, 1e-310, x); }
