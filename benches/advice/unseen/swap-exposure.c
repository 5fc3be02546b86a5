/* hoist-calls
 * -O3 -march=native | -O3 -march=native -DFIXED */
#include "../pairs/pair.h"

/* The discounted positive exposure of a swap on each simulated path, summed over its dates. */
enum { DATES = 40, PATHS = 1000, ROUNDS = 350 };
static double value[DATES][PATHS], loss[PATHS], years[DATES];
static struct Market { double rate, hazard, collateral; } market = {0.03, 0.02, 0.1};

KERNEL static void accumulate(double *total, const double *v, const struct Market *m, double t) {
#ifdef FIXED
    double discount = exp(-(m->rate + m->hazard) * t);
#endif
    double collateral = m->collateral;
    EACH(p, PATHS) {
#ifndef FIXED
        double discount = exp(-(m->rate + m->hazard) * t);
#endif
        double uncovered = v[p] - collateral;
        total[p] += discount * 0.5 * (uncovered + fabs(uncovered));
    }
}

static void prepare(void) {
    EACH(d, DATES) {
        years[d] = 0.25 * (d + 1);
        EACH(p, PATHS) value[d][p] = (scrambled(d * PATHS + p) % 2001 * 1e-3 - 1) * sqrt(years[d]);
    }
}

static void step(void) {
    EACH(r, ROUNDS) {
        EACH(p, PATHS) loss[p] = 0;
        EACH(d, DATES) accumulate(loss, value[d], &market, years[d]);
    }
    sink = loss[33];
}
