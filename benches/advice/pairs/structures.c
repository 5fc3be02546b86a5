/* unit-stride
 * -O3 -march=native | -O3 -march=native -DFIXED */
#include "pair.h"

enum { N = LARGE / 4, FIELDS = 8 };
#ifdef FIXED
enum { APART = 1 };
#else
enum { APART = FIELDS };
#endif
static double *particles;

KERNEL void drift(long n, double *field) { EACH(i, n) field[i * APART] += 0.5; }

static void prepare(void) {
    particles = array_of(FIELDS * N);
}

static void step(void) { drift(N, particles); }
