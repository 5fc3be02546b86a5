/* Masked moves and gathers move only their active lanes. */
#include "operands.h"

static double from[8] = {1, 2, 3, 4, 5, 6, 7, 8}, to[4];
static const long three_lanes[4] = {-1, 0, -1, -1};
static const int indices[4] = {7, 1 << 28, 0, 2};

int main(void) {
    measure_nothing();
    MEASURE("move: loads 56, stores 24",
            "vmovdqu %2, %%ymm1; vmaskmovpd %1, %%ymm1, %%ymm0; vaddpd %%ymm0, %%ymm0, %%ymm0\n"
            "vmaskmovpd %%ymm0, %%ymm1, %0", "m"(to), "m"(from), "m"(three_lanes));
    tally(4);
    CHECK((long)to[0] == 2 && (long)to[1] == 0 && (long)to[3] == 8);
    MEASURE("gather: loads 72, stores 32",
            "vmovdqu %2, %%ymm1; vmovdqu %3, %%xmm2; lea %1, %%rax\n"
            "vgatherdpd %%ymm1, (%%rax, %%xmm2, 8), %%ymm0; vmovupd %%ymm0, %0",
            "m"(to), "m"(from), "m"(three_lanes), "m"(indices));
    CHECK((long)to[0] == 8 && (long)to[2] == 1 && (long)to[3] == 3);
}
