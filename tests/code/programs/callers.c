/* callers SCENE: routines with several callers, each of which has them do a known number of FLOPs. */
#include "../../run/programs/common.h"

#define KERNEL __attribute__((noipa)) static
/* Keeps a call from becoming a jump, which leaves no frame. */
#define AFTER ({ __asm__ volatile(""); })

enum { LARGE = 2000000, SMALL = 200 };
static double large_array[LARGE], small_array[SMALL];

KERNEL void scale(double *a, long n) {
    for (long i = 0; i < n; i++) a[i] = 0.5 * a[i] + 1;
}

KERNEL void large(void) {
    scale(large_array, LARGE);
    AFTER;
}

KERNEL void small(void) {
    for (int call = 0; call < 3 * LARGE / SMALL; call++) scale(small_array, SMALL);
}

KERNEL double spaced(double *a, long n, long gap) {
    double sum = 0;
    for (long i = 0; i < n; i++) {
        sum += a[i];
        for (long wait = 0; wait < gap; wait++) AFTER;
    }
    return sum;
}

KERNEL void slow(void) {
    spaced(small_array, 100, 20);
    AFTER;
}

KERNEL void fast(void) {
    spaced(small_array, 100, 0);
    AFTER;
}

KERNEL void descend(long depth, long flops) {
    if (depth) descend(depth - 1, flops), AFTER;
    if (!depth) work(flops);
}

KERNEL int compare(const void *a, const void *b) {
    work(100);
    return *(const int *)a - *(const int *)b;
}

KERNEL void sort_pairs(long times) {
    for (int pair[2] = {0, 1}; times--;) qsort(pair, 2, sizeof *pair, compare);
}

KERNEL void few(void) { sort_pairs(200000), AFTER; }
KERNEL void many(void) { sort_pairs(600000), AFTER; }

/* It has no unwind entry and moves its stack, as the kernels of BLAS libraries do. */
void in_assembly(long flops);
__asm__(".text; .type in_assembly, @function; in_assembly: push %rbx; push %rbp; mov %rsp, %rbx; xor %ebp, %ebp\n"
        "sub $5000, %rsp; and $-4096, %rsp; xorps %xmm0, %xmm0; 1: addsd %xmm0, %xmm0; dec %rdi; jnz 1b\n"
        "mov %rbx, %rsp; pop %rbp; pop %rbx; ret; .size in_assembly, . - in_assembly");

KERNEL void aligned(long flops) {
    _Alignas(64) volatile char line[64], sized[flops % 7 + 1];
    line[0] = sized[0] = 0;
    in_assembly(flops + line[0]), AFTER;
}

KERNEL void in_parallel(long flops) {
#ifdef _OPENMP
#pragma omp parallel num_threads(2)
#endif
    work(flops / 2);
}

KERNEL void light(void) { in_parallel(2000000), AFTER; }
KERNEL void heavy(void) { in_parallel(6000000), AFTER; }

/* Each of 20 levels is one of two functions, which makes a million stacks. */
#define LEVEL(own, next)                                                                  \
    KERNEL void own##0(long path) { (path & 1 ? next##1 : next##0)(path >> 1), AFTER; }  \
    KERNEL void own##1(long path) { (path & 1 ? next##0 : next##1)(path >> 1), AFTER; }
#define FOUR(own, next) LEVEL(own##d, next) LEVEL(own##c, own##d) LEVEL(own##b, own##c) LEVEL(own##a, own##b)
KERNEL void leaf0(long path) { work(100 + path); }
KERNEL void leaf1(long path) { work(100 + path); }
FOUR(t, leaf) FOUR(s, ta) FOUR(r, sa) FOUR(q, ra) FOUR(p, qa)

int main(int argc, char **argv) {
    CHECK(argc == 2);
    if (!strcmp(argv[1], "sizes"))
        for (int step = 0; step < 60; step++) large(), small();
    if (!strcmp(argv[1], "rates"))
        for (int step = 0; step < 1000000; step++) slow(), fast();
    if (!strcmp(argv[1], "recursion")) descend(100000, 200000000);
    if (!strcmp(argv[1], "callbacks")) few(), many();
    if (!strcmp(argv[1], "assembly")) aligned(100000000), in_assembly(50000000);
    if (!strcmp(argv[1], "openmp"))
        for (int step = 0; step < 50; step++) light(), heavy();
    if (!strcmp(argv[1], "stacks"))
        for (long path = 0; path < 1 << 20; path++) (path & 1 ? pa0 : pa1)(path * 40503 % (1 << 20));
    return 0;
}
