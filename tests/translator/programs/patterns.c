/* The access patterns of common kernels, at sizes that suit the test machine's small caches.
 * With -DSIMULATE every access also goes through a plain model of those caches. */
#include "check.h"

#ifdef SIMULATE
#include "simulator.h"
#else
static inline void simulate(const void *address, int stores) { (void)address, (void)stores; }
static inline void print_traffic(void) {}
#endif

#define KERNEL __attribute__((noipa)) static
#define GET(place) (simulate(&(place), 0), place)
#define SET(place, value) ((place) = (value), simulate(&(place), 1))

/* Fixed addresses, so that both builds have the same ones. */
static void *zeroes(long count) {
    static char *next = (char *)0x200000000;
    long bytes = (count * 8 / PAGE + 2) * PAGE;
    char *start = mmap(next, bytes, RW, MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED_NOREPLACE, -1, 0);
    CHECK(start == next);
    next += bytes;
    return start + 64;
}

KERNEL void triad(long n, int repeats) {
    double *a = zeroes(n), *b = zeroes(n), *c = zeroes(n);
    while (repeats--) {
        for (long i = 0; i < n; i++) SET(a[i], GET(b[i]) + 3 * GET(c[i]));
        __asm__ volatile("" ::: "memory");
    }
}

KERNEL void stencil(long n) {
    double *out = zeroes(n * n * n), *in = zeroes(n * n * n);
    for (long k = 1; k < n - 1; k++)
        for (long j = 1; j < n - 1; j++)
            for (long at = (k * n + j) * n + 1; at < (k * n + j + 1) * n - 1; at++)
                SET(out[at], 0.4 * GET(in[at]) + 0.1 * (GET(in[at - 1]) + GET(in[at + 1]) + GET(in[at - n]) +
                                                        GET(in[at + n]) + GET(in[at - n * n]) + GET(in[at + n * n])));
}

KERNEL void spmv(long rows, long band) {
    int *start = zeroes(rows), *column = zeroes(8 * rows), entries = 0;
    unsigned seed = 1;
    for (long r = 0; r < rows; r++) {
        for (int k = 0; k < 5 + r % 11; k++, entries++) {
            seed = seed * 1664525 + 1013904223;
            SET(column[entries], (r + (seed >> 8) % band) % rows);
        }
        SET(start[r + 1], entries);
    }
    double *value = zeroes(entries), *x = zeroes(rows), *y = zeroes(rows);
    for (int repeat = 0; repeat < 2; repeat++)
        for (long r = 0; r < rows; r++) {
            double sum = 0;
            for (int i = GET(start[r]); i < GET(start[r + 1]); i++) {
                int at = GET(column[i]);
                sum += GET(value[i]) * GET(x[at]);
            }
            SET(y[r], sum);
        }
}

/* The first `rows` of a product, whose column walk conflicts in L1 and L2. */
KERNEL void matmul(long n, long rows) {
    double *a = zeroes(n * n), *b = zeroes(n * n), *c = zeroes(n * n);
    for (long i = 0; i < rows; i++)
        for (long j = 0; j < n; j++) {
            double sum = 0;
            for (long k = 0; k < n; k++) sum += GET(a[i * n + k]) * GET(b[k * n + j]);
            SET(c[i * n + j], sum);
        }
}

/* As a BLAS does it: a block of B is packed, and then used for many rows. */
KERNEL void blocked(long n, long rows) {
    enum { BLOCK = 100 };
    double *a = zeroes(rows * n), *b = zeroes(n * n), *c = zeroes(rows * n), *packed = zeroes(BLOCK * BLOCK);
    for (long k0 = 0; k0 < n; k0 += BLOCK)
        for (long j0 = 0; j0 < n; j0 += BLOCK) {
            for (long k = 0; k < BLOCK; k++)
                for (long j = 0; j < BLOCK; j++) SET(packed[k * BLOCK + j], GET(b[(k0 + k) * n + j0 + j]));
            for (long i = 0; i < rows; i++)
                for (long k = 0; k < BLOCK; k++) {
                    double factor = GET(a[i * n + k0 + k]), *row = &c[i * n + j0];
                    for (long j = 0; j < BLOCK; j++) SET(row[j], GET(row[j]) + factor * GET(packed[k * BLOCK + j]));
                }
        }
}

/* Reads an array downwards with a string instruction, and then the half of it that was read last. */
KERNEL void backwards(long n) {
    for (int repeat = 0; repeat < 100; repeat++) {
        double *array = zeroes(n), *at = &array[n - 1];
        long left = n;
        __asm__ volatile("std; repe scasq; cld" : "+D"(at), "+c"(left) : "a"(0l) : "memory");
        for (long i = n; i--;) simulate(&array[i], 0);
        for (long i = 0; i < n / 2; i++) CHECK(GET(array[i]) == 0);
    }
}

int main(int count, char **arguments) {
    CHECK(count == 2);
    if (strcmp(arguments[1], "triad-l1") == 0) triad(1000, 2000);
    if (strcmp(arguments[1], "triad-dram") == 0) triad(1500000, 2);
    if (strcmp(arguments[1], "stencil") == 0) stencil(128);
    if (strcmp(arguments[1], "spmv") == 0) spmv(150000, 100000);
    if (strcmp(arguments[1], "matmul") == 0) matmul(512, 16);
    if (strcmp(arguments[1], "blocked") == 0) blocked(1200, 8);
    if (strcmp(arguments[1], "backwards") == 0) backwards(25000);
    print_traffic();
}
