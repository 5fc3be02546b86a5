/* break-dependency
 * -O3 -march=native | -O3 -march=native -DFIXED */
#include "../pairs/pair.h"

/* Leapfrog orbits of independent test particles in a logarithmic galactic potential. */
enum { STARS = 64, KICKS = 80000 };
static double x[STARS], y[STARS], vx[STARS], vy[STARS];

static inline void leap(long s, double dt) {
    double pull = dt / (0.04 + x[s] * x[s] + y[s] * y[s]);
    vx[s] -= pull * x[s];
    vy[s] -= pull * y[s];
    x[s] += dt * vx[s];
    y[s] += dt * vy[s];
}

KERNEL static void integrate(long stars, long kicks, double dt) {
#ifdef FIXED
    EACH(k, kicks) EACH(s, stars) leap(s, dt);
#else
    EACH(s, stars) EACH(k, kicks) leap(s, dt);
#endif
}

static void prepare(void) {
    EACH(s, STARS) x[s] = 1 + 0.05 * s, y[s] = 0.1, vx[s] = 0.1, vy[s] = 0.9;
}

static void step(void) {
    integrate(STARS, KICKS, 1e-3);
    sink = x[17];
}
