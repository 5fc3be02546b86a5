/* prefetch
 * -O2 -march=native -fno-tree-vectorize | -O2 -march=native -fno-tree-vectorize -DFIXED */
#include "pair.h"

enum { TABLE = 4 * LARGE, N = 1 << 19 };
static double *x, *y;
static long done;

KERNEL void look_up(long first, long n, const double *restrict table, double *restrict out) {
    for (long i = first; i < first + n; i++) {
#ifdef FIXED
        __builtin_prefetch(&table[scrambled(i + 16) % TABLE]);
#endif
        double v = table[scrambled(i) % TABLE];
#pragma GCC unroll 32
        EACH(k, 32) out[k] += v * (k + 2);
    }
}

static void prepare(void) {
    x = filled(TABLE, MADV_HUGEPAGE);
    y = array_of(32);
}

static void step(void) { look_up(done += N, N, x, y); }
