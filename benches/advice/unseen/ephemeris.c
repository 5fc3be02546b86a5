/* use-fma
 * -O3 -march=native -std=c11 | -O3 -march=native -std=c11 -ffp-contract=fast */
#include "../pairs/pair.h"

/* A planet's position at many times, from power series fitted to one stretch of its orbit. */
enum { TIMES = 512, TERMS = 16, ROUNDS = 3000 };
static double series[3][TERMS], times[TIMES], position[3][TIMES];

KERNEL static void evaluate(double *restrict out, const double *restrict t,
                            const double *restrict c, long n) {
    EACH(i, n) {
        double value = c[TERMS - 1];
        for (int k = TERMS - 2; k >= 0; k--) value = value * t[i] + c[k];
        out[i] = value;
    }
}

static void prepare(void) {
    EACH(axis, 3) EACH(k, TERMS) series[axis][k] = cos(axis + k) / (1 + k * k);
    EACH(i, TIMES) times[i] = 2 * (i + 0.5) / TIMES - 1;
}

static void step(void) {
    EACH(r, ROUNDS) EACH(axis, 3) evaluate(position[axis], times, series[axis], TIMES);
    sink = position[1][100];
}
