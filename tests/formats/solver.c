/* PASSES sets the work. STRIDE sets the traffic, and leaves the work as it is. */
#include "rprof.h"

#ifndef STRIDE
#define STRIDE 1
#endif

enum { N = 1 << 16 };
static volatile double values[N * STRIDE];

int main(void) {
    rprof_begin("solve");
    for (int pass = 0; pass < PASSES; pass++)
        for (int i = 0; i < N; i++) values[i * STRIDE] += 1.0;
    rprof_end("solve");
    return values[0] != PASSES;
}
