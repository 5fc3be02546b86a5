/* The same pool of three threads works inside and outside a region of the main thread. */
#include "common.h"

static void in_parallel(long flops) {
#pragma omp parallel num_threads(3)
    work(flops);
}

int main(void) {
    for (int round = 0; round < 20; round++) {
        in_parallel(7);
        rprof_begin("parallel");
        in_parallel(100000);
        rprof_end("parallel");
    }
    return 0;
}
