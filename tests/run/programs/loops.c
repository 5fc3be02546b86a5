/* Runs each assembly loop of the test's loops.inc for two trip counts, in a region each. */
#include "rprof.h"

static char data[4096] __attribute__((aligned(64)));

#define LOOP(name, setup, body)                                                       \
    for (int i = 0; i < 2; i++) {                                                     \
        long trips = i ? MANY : FEW;                                                  \
        rprof_begin(i ? "many " name : "few " name);                                  \
        __asm__ volatile(setup "\n1: " body "\ndec %0\njnz 1b"                        \
                         : "+c"(trips)                                                \
                         : "D"(data)                                                  \
                         : "rax", "xmm0", "xmm1", "xmm2", "cc", "memory");            \
        rprof_end(i ? "many " name : "few " name);                                    \
    }

int main(void) {
#include "loops.inc"
    return 0;
}
