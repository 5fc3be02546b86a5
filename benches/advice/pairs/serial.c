/* use-more-threads
 * -O3 -march=native -mprefer-vector-width=512 -fopenmp-simd | -O3 -march=native -mprefer-vector-width=512 -fopenmp */
#include "pair.h"

typedef double Vector __attribute__((vector_size(__BIGGEST_ALIGNMENT__)));

KERNEL double burn(long steps) {
    Vector v[12], all = {0};
    EACH(k, 12) v[k] = all + (double)k;
    EACH(s, steps) {
#pragma GCC unroll 12
        EACH(k, 12) v[k] = 0.5 * v[k] + 0.25;
    }
    EACH(k, 12) all += v[k];
    return all[0];
}

static void rows(void) {
#pragma omp parallel for
    EACH(row, 200) sink = burn(30000);
}

static void prepare(void) {
    sink = 0;
}

static void step(void) { rows(); }
