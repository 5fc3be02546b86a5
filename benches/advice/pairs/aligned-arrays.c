/* pad-arrays
 * -O2 -march=native -fno-tree-vectorize | -O2 -march=native -fno-tree-vectorize -DFIXED */
#include "pair.h"

enum { ARRAYS = 24, N = 2048 };
#ifdef FIXED
enum { PITCH = N + 8 };
#else
enum { PITCH = N };
#endif
static double *x;

KERNEL void advance(double *data) {
    EACH(i, N) {
#pragma GCC unroll 24
        EACH(k, ARRAYS) data[k * PITCH + i] += 1;
    }
}

static void prepare(void) {
    x = array_of(ARRAYS * PITCH);
}

static void step(void) { EACH(r, 100) advance(x); }
