/* balance-threads
 * -O3 -march=native -mprefer-vector-width=512 -fopenmp | -O3 -march=native -mprefer-vector-width=512 -fopenmp -DFIXED */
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
#ifdef FIXED
#pragma omp parallel for schedule(dynamic)
#else
#pragma omp parallel for schedule(static)
#endif
    EACH(row, 200) sink = burn(300 * row);
}

static void prepare(void) {
    sink = 0;
}

static void step(void) { rows(); }
