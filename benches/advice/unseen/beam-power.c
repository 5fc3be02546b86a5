/* break-dependency
 * -O3 -march=native | -O3 -march=native -DFIXED */
#include "../pairs/pair.h"

/* A beamformer's output power, w'Rw, for many look directions. */
enum { SENSORS = 64, BEAMS = 12000, LANES = sizeof(Vector) / sizeof(double) };
enum { ROW = SENSORS / LANES, DIRECTIONS = 120 };
static Vector covariance[SENSORS][ROW], steering[DIRECTIONS][ROW];
static double power[DIRECTIONS];

#ifdef FIXED
enum { SUMS = 8 };
#else
enum { SUMS = 1 };
#endif

KERNEL static double quadratic_form(const Vector *w) {
    Vector sum[SUMS] = {0};
    EACH(i, SENSORS) {
        double weight = w[i / LANES][i % LANES];
        EACH(j, ROW) sum[j % SUMS] += weight * w[j] * covariance[i][j];
    }
    double total = 0;
    for (int k = 1; k < SUMS; k++) sum[0] += sum[k];
    EACH(lane, LANES) total += sum[0][lane];
    return total;
}

static void prepare(void) {
    EACH(i, SENSORS) EACH(j, SENSORS) covariance[i][j / LANES][j % LANES] = exp(-0.1 * labs(i - j));
    EACH(d, DIRECTIONS) EACH(j, SENSORS) steering[d][j / LANES][j % LANES] = cos(0.02 * d * j);
}

static void step(void) {
    EACH(b, BEAMS) power[b % DIRECTIONS] = quadratic_form(steering[b % DIRECTIONS]);
    sink = power[7];
}
