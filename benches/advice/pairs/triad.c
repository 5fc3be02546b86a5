/* streaming-stores
 * -O3 -march=native -fopenmp | -O3 -march=native -fopenmp -DFIXED */
#include "pair.h"

#include <immintrin.h>

static double *a, *b, *c;

KERNEL void triad(long n, const double *restrict x, const double *restrict y, double *restrict out) {
#pragma omp parallel for
#ifdef FIXED
    for (long i = 0; i < n; i += 2) _mm_stream_pd(out + i, _mm_load_pd(x + i) + 3 * _mm_load_pd(y + i));
#else
    EACH(i, n) out[i] = x[i] + 3 * y[i];
#endif
}

static void prepare(void) {
    a = array_of(LARGE);
    b = array_of(LARGE);
    c = array_of(LARGE);
}

static void step(void) { triad(LARGE, a, b, c); }
