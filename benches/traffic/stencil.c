/* stencil N WARM_PLANES PLANES: sweeps some planes of a grid of N^3 doubles, as the region "sweep".
 * Build with -DRADIUS=1 -DBOX=0 -DVARIABLE=0: a star or a box, with constant weights or an array of each. */
#include <stdlib.h>
#include <sys/mman.h>

#include "rprof.h"

#ifndef RADIUS
enum { RADIUS = 1, BOX = 0, VARIABLE = 0 };
#endif

enum { EDGE = 2 * RADIUS + 1, POINTS = BOX ? EDGE * EDGE * EDGE : 6 * RADIUS + 1 };

#define OFFSETS(name) _Pragma("GCC unroll 7") for (long name = -RADIUS; name <= RADIUS; name++)

/* Only the planes that are written take memory. */
static double *grids(long count, long n) {
    int flags = MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE;
    char *memory = mmap(NULL, count * n * n * n * sizeof(double) + 64, PROT_READ | PROT_WRITE, flags, -1, 0);
    if (memory == MAP_FAILED) exit(1);
    return (double *)(memory + 64);
}

__attribute__((noipa)) static void plane(long n, long k, double *restrict out, const double *in, const double *weights) {
    for (long j = RADIUS; j < n - RADIUS; j++)
        for (long at = (k * n + j) * n + RADIUS; at < (k * n + j + 1) * n - RADIUS; at++) {
            double sum = 0;
            long point = 0;
            OFFSETS(z) OFFSETS(y) OFFSETS(x) {
                if (!BOX && !!x + !!y + !!z > 1) continue;
                sum += weights[VARIABLE ? point * n * n * n + at : point] * in[at + (z * n + y) * n + x];
                point++;
            }
            out[at] = sum;
        }
}

int main(int count, char **arguments) {
    if (count != 4) return 2;
    long n = atol(arguments[1]), warm = atol(arguments[2]), planes = atol(arguments[3]);
    double *in = grids(1, n), *out = grids(1, n), *weights = grids(VARIABLE ? POINTS : 1, n);
    for (long done = 0; done < warm + planes; done++) {
        if (done == warm) rprof_begin("sweep");
        plane(n, RADIUS + done % (n - 2 * RADIUS), out, in, weights);
    }
    rprof_end("sweep");
}
