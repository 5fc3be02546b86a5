/* remove-branches
 * -O3 -march=native | -O3 -march=native -DFIXED */
#include "../pairs/pair.h"

/* Checkerboard Metropolis sweeps of an Ising magnet above its critical temperature. */
enum { SIDE = 128, SWEEPS = 120 };
static int spin[SIDE + 2][SIDE + 2];
static uint32_t threshold[9];
static uint64_t seed = 1;

KERNEL static long sweep(int colour) {
    uint64_t state = seed;
    long energy = 0;
    for (long y = 1; y <= SIDE; y++)
        for (long x = 1 + ((y + colour) & 1); x <= SIDE; x += 2) {
            int s = spin[y][x];
            int bond = s * (spin[y - 1][x] + spin[y + 1][x] + spin[y][x - 1] + spin[y][x + 1]);
            state = state * 6364136223846793005 + 1442695040888963407;
#ifdef FIXED
            int flip = -(state >> 33 < threshold[bond + 4]);
            spin[y][x] = s - (2 * s & flip);
            energy += 2 * bond & flip;
#else
            if (state >> 33 < threshold[bond + 4]) {
                spin[y][x] = -s;
                energy += 2 * bond;
            }
#endif
        }
    seed = state;
    return energy;
}

static void prepare(void) {
    EACH(y, SIDE) EACH(x, SIDE) spin[y + 1][x + 1] = scrambled(y * SIDE + x) & 1 ? 1 : -1;
    EACH(k, 9) threshold[k] = 0x1p31 * fmin(1, exp(-2 * (k - 4) / 3.2));
}

static void step(void) {
    long energy = 0;
    EACH(s, 2 * SWEEPS) energy += sweep(s & 1);
    sink = energy;
}
