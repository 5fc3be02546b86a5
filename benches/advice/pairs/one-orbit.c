/* break-dependency
 * -O2 -march=native -fno-tree-vectorize | -O2 -march=native -fno-tree-vectorize -DFIXED */
#include "pair.h"

static double *x, *y;

#ifdef FIXED
enum { AT_ONCE = 8 };
#else
enum { AT_ONCE = 1 };
#endif

KERNEL void iterate(long n, long steps, const double *in, double *out) {
    for (long i = 0; i < n; i += AT_ONCE) {
        double v[AT_ONCE];
        EACH(k, AT_ONCE) v[k] = in[i + k] / 4;
        EACH(s, steps) {
#pragma GCC unroll 8
            EACH(k, AT_ONCE) v[k] = 3.7 * v[k] * (1 - v[k]);
        }
        EACH(k, AT_ONCE) out[i + k] = v[k];
    }
}

static void prepare(void) {
    x = array_of(SMALL);
    y = array_of(SMALL) + 8;
}

static void step(void) { iterate(SMALL, 4000, x, y); }
