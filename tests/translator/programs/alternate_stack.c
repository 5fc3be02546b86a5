/* A handler runs on the alternate stack when the ordinary one has overflowed. */
#include "check.h"
#include <setjmp.h>

static char stack[1 << 16];
static sigjmp_buf recovered;

HANDLER(on_overflow) {
    CHECK((uintptr_t)__builtin_frame_address(0) - (uintptr_t)stack < sizeof stack);
    work(10);
    siglongjmp(recovered, 1);
}

static void *overflow(void *unused) {
    use_signal_stack(stack, sizeof stack);
    if (!sigsetjmp(recovered, 1)) __asm__ volatile("1: call 1b");
    if (!sigsetjmp(recovered, 1)) __asm__ volatile("lea 1f(%%rip), %%r11; 1: call *%%r11" ::: "r11");
    work(100);
    return unused;
}

int main(void) {
    handle(SIGSEGV, on_overflow, SA_ONSTACK);
    join(start_thread(overflow, 0));
}
