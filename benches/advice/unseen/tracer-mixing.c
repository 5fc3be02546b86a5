/* lengthen-loops
 * -O3 -march=native | -O3 -march=native -DFIXED */
#include "../pairs/pair.h"

/* Explicit vertical diffusion of a few tracers in an ocean column. Tracers lie side by side. */
enum { LEVELS = 400, TRACERS = 3, ROUNDS = 20000 };
static float column[2][LEVELS * TRACERS];

KERNEL static void mix(float *restrict next, const float *restrict c, long levels, long tracers,
                       float kappa) {
#ifdef FIXED
    for (long i = tracers; i < (levels - 1) * tracers; i++)
        next[i] = c[i] + kappa * (c[i - tracers] - 2 * c[i] + c[i + tracers]);
#else
    for (long k = 1; k < levels - 1; k++)
        EACH(t, tracers) {
            long i = k * tracers + t;
            next[i] = c[i] + kappa * (c[i - tracers] - 2 * c[i] + c[i + tracers]);
        }
#endif
}

static void prepare(void) {
    EACH(i, LEVELS * TRACERS) column[0][i] = column[1][i] = 5 + scrambled(i) % 300 * 0.1f;
}

static void step(void) {
    EACH(t, ROUNDS) mix(column[!(t & 1)], column[t & 1], LEVELS, TRACERS, 0.2f);
    sink = column[0][600];
}
