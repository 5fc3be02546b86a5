/* Loops whose FLOPs breakpoints can count, at the labels.
 *
 *   loops addresses   prints where the labels are
 *   loops short       a triad and a loop with a branch, with a breakpoint on each FLOP
 *   loops long        a sum with a breakpoint on one iteration in 65536, and then integer work
 */
#include <stdio.h>
#include <string.h>

#include "rprof.h"

#define KERNEL __attribute__((noinline, noclone, optimize("no-tree-vectorize", "no-unroll-loops")))
#define LABEL(name, instruction) ".globl " #name "\n" #name ": " instruction

enum { LENGTH = 1000, SUMMED = 1 << 26 };
extern const char at_triad[], at_branch[], at_sum[];
double a[LENGTH], b[LENGTH], c[LENGTH];

KERNEL void triad(long length, long rounds) {
    for (long round = 0; round < rounds; round++)
        for (long at = 0; at < length; at++) { /* line 21 */
            double product = c[at] * 3;
            __asm__ volatile(LABEL(at_triad, "addsd %1, %0") : "+x"(product) : "m"(b[at]));
            a[at] = product;
        }
}

KERNEL void every_other(long length) {
    for (long at = 0; at < length; at++) {
        double value = *(volatile double *)&a[at];
        if (at % 2) __asm__ volatile(LABEL(at_branch, "addss %0, %0\naddss %0, %0") : "+x"(value));
        *(volatile double *)&b[at] = value;
    }
}

KERNEL double sum(long count) {
    double sum = 0;
    for (long at = 0; at < count; at++) { /* line 38 */
        sum = sum * b[at & 511] + c[at & 511];
        if (__builtin_expect(!(at & 65535), 0)) __asm__ volatile(LABEL(at_sum, "nop"));
    }
    return sum;
}

KERNEL unsigned long scramble(unsigned long state, long count) {
    for (long at = 0; at < count; at++) state = state * state + at; /* line 46 */
    return state;
}

int main(int count, char **arguments) {
    const char *mode = count > 1 ? arguments[1] : "";
    if (!strcmp(mode, "addresses")) return printf("%p %p %p\n", at_triad, at_branch, at_sum) < 0;
    if (!strcmp(mode, "short")) {
        rprof_begin("both");
        triad(LENGTH / 4, 4);
        rprof_begin("branch");
        every_other(LENGTH);
        rprof_end("branch");
        rprof_end("both");
        return 0;
    }
    rprof_begin("sum");
    double result = sum(SUMMED);
    rprof_end("sum");
    return printf("%g %lu\n", result, scramble(count, SUMMED)) < 0;
}
