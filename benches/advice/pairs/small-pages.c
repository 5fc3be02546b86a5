/* huge-pages
 * -O2 -march=native -fno-tree-vectorize | -O2 -march=native -fno-tree-vectorize -DFIXED */
#include "pair.h"

enum { TABLE = 4 * LARGE, N = 1 << 21 };
static double *x;

KERNEL void scatter(long n, double *table) { EACH(i, n) table[scrambled(i) % TABLE] += 1; }

static void prepare(void) {
#ifdef FIXED
    x = filled(TABLE, MADV_HUGEPAGE);
#else
    x = array_of(TABLE);
#endif
}

static void step(void) { scatter(N, x); }
