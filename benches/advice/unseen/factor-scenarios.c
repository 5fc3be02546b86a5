/* block-for-cache
 * -O3 -march=native | -O3 -march=native -DFIXED */
#include "../pairs/pair.h"

/* The profit of each position in each stress scenario comes from its exposures to risk factors.
 * Only the worst profit of each position is kept. */
enum { POSITIONS = 1500000, FACTORS = 6, SCENARIOS = 16 };
static double *exposure, *worst, shock[SCENARIOS][FACTORS];

#ifdef FIXED
enum { BLOCK = 500 };
#else
enum { BLOCK = POSITIONS };
#endif

KERNEL static void stress(double *restrict low, const double *restrict e) {
    for (long first = 0; first < POSITIONS; first += BLOCK)
        EACH(s, SCENARIOS)
            for (long p = first; p < first + BLOCK; p++) {
                double profit = 0;
                EACH(f, FACTORS) profit += shock[s][f] * e[f * POSITIONS + p];
                low[p] = profit < low[p] ? profit : low[p];
            }
}

static void prepare(void) {
    exposure = filled((long)FACTORS * POSITIONS, MADV_HUGEPAGE);
    worst = filled(POSITIONS, MADV_HUGEPAGE);
    EACH(s, SCENARIOS) EACH(f, FACTORS) shock[s][f] = scrambled(s * FACTORS + f) % 200 * 1e-3 - 0.1;
}

static void step(void) {
    stress(worst, exposure);
    sink = worst[4321];
}
