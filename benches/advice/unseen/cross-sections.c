/* prefetch
 * -O3 -march=native | -O3 -march=native -DFIXED */
#include "../pairs/pair.h"

/* Each particle's cross sections come from a large table, at the bin of its energy. They are
 * interpolated, and give the chance that it is absorbed within its next flight. */
enum { BINS = 1 << 22, PARTICLES = 400000, AHEAD = 16 };
typedef struct { double low[4], slope[4]; } Bin;
static Bin *table;
static uint32_t bin[PARTICLES];
static double fraction[PARTICLES], absorbed[PARTICLES];

KERNEL static void look_up(long n, double flight) {
    EACH(p, n) {
#ifdef FIXED
        if (p + AHEAD < n) __builtin_prefetch(&table[bin[p + AHEAD]]);
#endif
        const Bin *b = &table[bin[p]];
        double sigma[4], total = 0;
        EACH(r, 4) total += sigma[r] = b->low[r] + fraction[p] * b->slope[r];
        absorbed[p] = (1 - exp(-total * flight)) * (sigma[2] + sigma[3]) / total;
    }
}

static void prepare(void) {
    table = (Bin *)filled(BINS * 8L, MADV_HUGEPAGE);
    EACH(p, PARTICLES) fraction[p] = scrambled(p + BINS) % 1000 * 1e-3;
    EACH(p, PARTICLES) bin[p] = scrambled(p) % BINS;
}

static void step(void) {
    static uint32_t shift;
    /* Particles change energy between steps. */
    shift = shift * 1664525 + 1013904223;
    EACH(p, PARTICLES) bin[p] = (bin[p] + shift) % BINS;
    look_up(PARTICLES, 0.1);
    sink = absorbed[99];
}
