/* longjmp leaves many frames at once. */
#include "check.h"
#include <setjmp.h>

static jmp_buf top;

__attribute__((noipa)) static void descend(int depth) {
    work(3);
    if (depth == 0) longjmp(top, 1);
    if (depth > 0) descend(depth - 1);
    CHECK(depth < 0);
}

int main(void) {
    static volatile int jumps;
    if (setjmp(top)) jumps++;
    if (jumps < 100) descend(jumps);
    CHECK(jumps == 100);
}
