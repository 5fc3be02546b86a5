/* unit-stride
 * -O3 -march=native | -O3 -march=native -DFIXED */
#include "../pairs/pair.h"

/* A least-squares trend for each grid point, from monthly maps that are stored one after another. */
enum { MONTHS = 360, POINTS = 181 * 180 };
static double *maps, weight[MONTHS], trend[POINTS];

KERNEL static void fit(double *restrict slope, const double *restrict t, long months, long points) {
#ifdef FIXED
    EACH(p, points) slope[p] = 0;
    EACH(m, months) EACH(p, points) slope[p] += weight[m] * t[m * points + p];
#else
    EACH(p, points) {
        double sum = 0;
        EACH(m, months) sum += weight[m] * t[m * points + p];
        slope[p] = sum;
    }
#endif
}

static void prepare(void) {
    maps = filled((long)MONTHS * POINTS, MADV_HUGEPAGE);
    EACH(m, MONTHS) {
        weight[m] = 12 * (m - 0.5 * (MONTHS - 1)) / (MONTHS * (MONTHS * MONTHS - 1.0));
        EACH(p, POINTS) maps[m * POINTS + p] += 0.002 * m;
    }
}

static void step(void) {
    fit(trend, maps, MONTHS, POINTS);
    sink = trend[999];
}
