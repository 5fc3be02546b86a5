/* The program's own breakpoints and SIGTRAPs reach its handler. */
#include "check.h"

extern char after_breakpoint[];
static volatile int breakpoints, raised;

HANDLER(on_trap) {
    if (info->si_code == SI_TKILL) {
        raised++;
    } else {
        CHECK(REGISTER(context, RIP) == (greg_t)after_breakpoint);
        breakpoints++;
    }
    work(1);
}

int main(void) {
    handle(SIGTRAP, on_trap, 0);
    __asm__ volatile("mov $10, %%ecx; 1: addsd %%xmm0, %%xmm0; int3\n"
                     "after_breakpoint: addsd %%xmm0, %%xmm0; loop 1b" ::: "rcx", "xmm0", "memory");
    tally(20);
    raise(SIGTRAP);
    CHECK(breakpoints == 10 && raised == 1);
}
