/* cc -O2 -IDIR axpy.c -o axpy && rprof run -- ./axpy
 *
 * "axpy" does 2 FLOPs for each of N elements in each of STEPS calls: 20,000,000.
 */
#include <stdio.h>

#include "rprof.h"

enum { N = 100000, STEPS = 100 };
double x[N], y[N];

int main(void) {
    for (int i = 0; i < N; i++) x[i] = i;

    for (int step = 0; step < STEPS; step++) {
        rprof_begin("axpy");
        for (int i = 0; i < N; i++) y[i] += 3 * x[i];
        rprof_end("axpy");
    }

    printf("%.0f\n", y[N - 1]);
    return 0;
}
