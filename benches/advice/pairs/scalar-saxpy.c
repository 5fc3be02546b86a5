/* vectorize
 * -O2 -march=native -fno-tree-vectorize | -O3 -march=native */
#include "pair.h"

static float x[2048], y[2048];

KERNEL void saxpy(long n, float a, const float *restrict in, float *restrict out) {
    EACH(i, n) out[i] += a * in[i];
}

static void prepare(void) {
    EACH(i, 2048) x[i] = 1;
}

static void step(void) { EACH(r, 5000) saxpy(2048, 0.5f, x, y); }
