/* streaming-stores
 * -O3 -march=native | -O3 -march=native -DFIXED */
#include "pair.h"

#include <immintrin.h>

static double *x;

KERNEL void fill(long n, double value, double *out) {
#ifdef FIXED
    for (long i = 0; i < n; i += 2) _mm_stream_pd(out + i, _mm_set1_pd(value));
#else
    EACH(i, n) out[i] = value;
#endif
}

static void prepare(void) {
    x = array_of(2 * LARGE);
}

static void step(void) { fill(2 * LARGE, 1.5, x); }
