/* Loops whose branches, operands and calls are known. Tests name their lines. */
#include <math.h>
#include <stdint.h>

#include "rprof.h"

#define KERNEL __attribute__((noipa))
#define EACH(i, n) for (long i = 0; i < (n); i++)
#define IN(region, call) rprof_begin(region), call, rprof_end(region)

enum { COUNT = 1 << 18 };
double in[COUNT], out[COUNT];

KERNEL static void keep(int rounds) {
    EACH(round, rounds) {
        long kept = 0;
        EACH(i, COUNT)
            if (in[i] > 0.5) out[kept++] = in[i];
    }
}

KERNEL static void scale(double factor) { EACH(round, 4) EACH(i, COUNT) out[i] = in[i] * factor; }

KERNEL static void sines(long step) { EACH(i, COUNT) out[i] = sin(in[i * step]); }

KERNEL static void roots(double divisor) { EACH(i, COUNT) out[i] = sqrt(in[i]) / divisor; }

KERNEL static void limit(const double *cap) { EACH(i, COUNT) out[i] = in[i] > 0.5 ? *cap / in[i] : 3 * in[i]; }

int main(void) {
    EACH(i, COUNT) in[i] = i % 3 ? 0.25 : 0.75;
    IN("pattern", keep(4));
    uint64_t state = 1;
    EACH(i, COUNT) {
        state = state * 6364136223846793005u + 1442695040888963407u;
        in[i] = (state >> 40) / 16777216.0;
    }
    IN("chance", keep(16));
    IN("normal", scale(2));
    IN("subnormal", scale(1e-310));
    IN("same argument", sines(0));
    IN("varied argument", sines(1));
    IN("roots", roots(3));
    IN("limit", limit(in));
}
