/* Only the active lanes of masked arithmetic, moves, gathers and scatters count. */
#include "operands.h"

static double from[8] = {1, 2, 3, 4, 5, 6, 7, 8}, to[8];
static const int indices[8] = {7, 6, 1 << 28, 4, 3, 2, 1, 0};

#define WITH_MASK(bits) "mov $" #bits ", %%rax; kmovq %%rax, %%k1\n"

int main(void) {
    measure_nothing();
    MEASURE("fma: loads 24, stores 0", WITH_MASK(0xff0b) "vfmadd231pd %0, %%zmm1, %%zmm0%{%%k1%}", "m"(from));
    tally(2 * 3);
    MEASURE("broadcast: loads 4, stores 0", WITH_MASK(0x1ff0f) "vmulps %0%{1to16%}, %%zmm1, %%zmm0%{%%k1%}%{z%}", "m"(from));
    tally(12);
    MEASURE("scalar: loads 0, stores 0", WITH_MASK(0xfe) "vaddsd %0, %%xmm1, %%xmm0%{%%k1%}", "m"(from));
    MEASURE("bytes: loads 33, stores 0", WITH_MASK(0x1ffffffff) "vmovdqu8 %0, %%zmm0%{%%k1%}", "m"(from));
    /* The mask gains a lane in each of nine rounds. */
    MEASURE("loop: loads 288, stores 0",
            "xor %%eax, %%eax; 1: kmovw %%eax, %%k1; vaddpd %0, %%zmm1, %%zmm0%{%%k1%}\n"
            "lea 1(%%rax, %%rax), %%eax; cmp $256, %%eax; jb 1b", "m"(from));
    tally(36);
    MEASURE("gather and scatter: loads 56, stores 16",
            WITH_MASK(0x0b) "vmovdqu %2, %%ymm2; lea %1, %%rsi; vgatherdpd (%%rsi, %%ymm2, 8), %%zmm0%{%%k1%}\n"
            WITH_MASK(0x09) "lea %0, %%rdi; vscatterdpd %%zmm0, (%%rdi, %%ymm2, 8)%{%%k1%}",
            "m"(to), "m"(from), "m"(indices));
    CHECK((long)to[7] == 8 && (long)to[6] == 0 && (long)to[4] == 5);
}
