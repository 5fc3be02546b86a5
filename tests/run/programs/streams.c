/* streams KERNEL ELEMENTS SWEEPS MICROSECONDS
 *
 * Sweeps arrays in the region "sweep", at least that often and for that long. Prints how often.
 */
#include <emmintrin.h>

#include "common.h"

#define KERNEL __attribute__((noinline)) static void

static double *a, *b, *c;

static inline __m128d triad_at(long i) {
    return _mm_add_pd(_mm_load_pd(b + i), _mm_mul_pd(_mm_set1_pd(3), _mm_load_pd(c + i)));
}

KERNEL triad(long n) {
    for (long i = 0; i < n; i += 2) _mm_store_pd(a + i, triad_at(i));
}

KERNEL streaming(long n) {
    for (long i = 0; i < n; i += 2) _mm_stream_pd(a + i, triad_at(i));
}

KERNEL update(long n) {
    for (long i = 0; i < n; i += 2) _mm_store_pd(a + i, _mm_add_pd(_mm_load_pd(a + i), _mm_set1_pd(1)));
}

int main(int argc, char **argv) {
    CHECK(argc == 5);
    void (*kernel)(long) = !strcmp(argv[1], "triad") ? triad : !strcmp(argv[1], "streaming") ? streaming : update;
    long n = atol(argv[2]), least = atol(argv[3]), sweeps = 0;
    a = aligned_alloc(64, 3 * n * sizeof *a), b = a + n, c = b + n;
    for (long i = 0; i < 3 * n; i++) a[i] = 1;

    long until = microseconds() + atol(argv[4]);
    rprof_begin("sweep");
    for (; sweeps < least || microseconds() < until; sweeps++) kernel(n);
    rprof_end("sweep");
    printf("%ld\n", sweeps);
    return 0;
}
