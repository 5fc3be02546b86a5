/* One loop, from slow to its roof: see docs/tutorial.md. Build with -DSTEP=1, 2 or 3. */
#include <immintrin.h>
#include <stdio.h>
#include <stdlib.h>

#include "rprof.h"

enum { N = 5000, ROUNDS = 8 };

__attribute__((noipa)) void blend(double *restrict out, const double *a, const double *b) {
#if STEP == 3
    for (long i = 0; i < N * N; i += 2)
        _mm_stream_pd(out + i, 0.25 * _mm_load_pd(a + i) + _mm_load_pd(b + i));
#elif STEP == 2
    for (long row = 0; row < N; row++)
        for (long column = 0; column < N; column++)
            out[row * N + column] = 0.25 * a[row * N + column] + b[row * N + column];
#else
    for (long column = 0; column < N; column++)
        for (long row = 0; row < N; row++)
            out[row * N + column] = 0.25 * a[row * N + column] + b[row * N + column];
#endif
}

static double *image(double value) {
    double *pixels = aligned_alloc(64, N * N * sizeof *pixels);
    for (long i = 0; i < N * N; i++) pixels[i] = value;
    return pixels;
}

int main(void) {
    double *a = image(4), *b = image(1), *out = image(-1);
    for (int round = 0; round < ROUNDS; round++) {
        rprof_begin("blend");
        blend(out, a, b);
        rprof_end("blend");
    }
    printf("%g\n", out[N]);
}
