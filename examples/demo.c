/* Four loops with four different limits. See the README for how to profile them. */
#include <stdio.h>
#include <stdlib.h>

#include "rprof.h"

#define KERNEL __attribute__((noinline)) static

KERNEL void triad(long n, double *restrict a, const double *b, const double *c) {
    for (long i = 0; i < n; i++) a[i] = b[i] + 3.0 * c[i];
}

/* Each addition waits for the one before. */
KERNEL double dot(long n, const double *x, const double *y) {
    double sum = 0;
    for (long i = 0; i < n; i++) sum += x[i] * y[i];
    return sum;
}

KERNEL void polynomial(long n, double *x) {
    for (long i = 0; i < n; i++) {
        double y = 0.01;
#pragma GCC unroll 16
        for (int power = 0; power < 16; power++) y = y * x[i] + 0.01;
        x[i] = y;
    }
}

int main(void) {
    const long large = 24000000, medium = 8000, small = 1024;
    double *a = aligned_alloc(64, 3 * large * sizeof *a);
    if (!a) return perror("demo"), 1;
    double *b = a + large, *c = b + large, sum = 0;
    for (long i = 0; i < 3 * large; i++) a[i] = 0.125;

    for (int step = 0; step < 12; step++) {
        rprof_begin("triad, large");
        triad(large, a, b, c);
        rprof_end("triad, large");
    }

    rprof_begin("triad, small");
    for (int step = 0; step < 100000; step++) triad(medium, a, b, c);
    rprof_end("triad, small");

    rprof_begin("dot");
    for (int step = 0; step < 300000; step++) sum += dot(small, a + step % 2, b);
    rprof_end("dot");

    rprof_begin("polynomial");
    for (int step = 0; step < 400000; step++) polynomial(small, a);
    rprof_end("polynomial");

    printf("checksum %g\n", sum + a[0]);
    free(a);
    return 0;
}
