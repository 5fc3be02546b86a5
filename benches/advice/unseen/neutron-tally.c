/* avoid-sharing
 * -O3 -march=native -fopenmp | -O3 -march=native -fopenmp -DFIXED */
#include "../pairs/pair.h"

/* Monte Carlo neutrons scatter in a slab. Each collision adds to the flux of its zone. */
enum { NEUTRONS = 450000, COLLISIONS = 12, ZONES = 32 };
static double flux[ZONES];

KERNEL static void transport(long neutrons, double survival) {
#ifdef FIXED
#pragma omp parallel for num_threads(2) reduction(+ : flux)
#else
#pragma omp parallel for num_threads(2)
#endif
    EACH(n, neutrons) {
        uint32_t state = scrambled(n + 1), place = scrambled(n + neutrons);
        double weight = 1;
        EACH(c, COLLISIONS) {
            state = state * 1664525 + 1013904223;
            /* The place is a fraction of the periodic slab, in units of 2^-32. */
            place += (int32_t)state >> 2;
            long zone = (uint64_t)place * ZONES >> 32;
#ifndef FIXED
#pragma omp atomic
#endif
            flux[zone] += weight;
            weight *= survival;
        }
    }
}

static void prepare(void) {}

static void step(void) {
    EACH(z, ZONES) flux[z] = 0;
    transport(NEUTRONS, 0.93);
    sink = flux[5];
}
