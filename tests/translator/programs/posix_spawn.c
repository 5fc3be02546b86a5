/* posix_spawn works, and reports failure, while a timer interrupts it. */
#include "check.h"
#include <spawn.h>

HANDLER(on_tick) { work(1); }

int main(int count, char **arguments) {
    work(1000);
    if (count > 1) return 3;
    handle(SIGALRM, on_tick, SA_RESTART);
    tick_every(500);
    char *child_arguments[] = {arguments[0], "child", 0};
    for (int round = 0; round < 3; round++) {
        pid_t child;
        CHECK(posix_spawn(&child, "/no/such/program", 0, 0, child_arguments, environ) == ENOENT);
        CHECK(posix_spawn(&child, arguments[0], 0, 0, child_arguments, environ) == 0);
        CHECK(WEXITSTATUS(wait_for(child, 0)) == 3);
    }
    mask(SIG_BLOCK, SIGALRM);
}
