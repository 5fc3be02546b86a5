/* Coroutines swap stacks, and one moves to another thread. */
#include "check.h"

static ucontext_t caller, coroutine;
static int steps;

static void step_forever(void) {
    for (int own_steps = 1;; own_steps++) {
        work(7);
        steps = own_steps;
        CHECK(swapcontext(&coroutine, &caller) == 0);
    }
}

static void *drive(void *unused) {
    for (int i = 0; i < 100; i++) CHECK(swapcontext(&caller, &coroutine) == 0);
    return unused;
}

int main(void) {
    CHECK(getcontext(&coroutine) == 0);
    coroutine.uc_stack = (stack_t){map_pages(16, RW), 0, 16 * PAGE};
    makecontext(&coroutine, step_forever, 0);
    drive(0);
    join(start_thread(drive, 0));
    CHECK(steps == 200);
}
