/* Signals come faster than a tracer can deliver them. The program still gets on, and its handler
 * sees only its own addresses. */
#include "check.h"
#include <dlfcn.h>

enum { TICKS = 100 };
static void *seen[TICKS];
static volatile int ticks;

HANDLER(on_tick) {
    if (ticks < TICKS) seen[ticks++] = (void *)REGISTER(context, RIP);
    work(3);
}

int main(void) {
    handle(SIGALRM, on_tick, 0);
    tick_every(15);
    for (int round = 0; round < 30 || ticks < TICKS; round++) {
        work(100000 + round % 8);
        CHECK(munmap(map_pages(1, RW), PAGE) == 0);
        sigset_t blocked;
        CHECK(sigprocmask(SIG_BLOCK, 0, &blocked) == 0 && !sigismember(&blocked, SIGALRM));
    }
    tick_every(0);
    Dl_info module;
    for (int i = 0; i < TICKS; i++) CHECK(dladdr(seen[i], &module));
}
