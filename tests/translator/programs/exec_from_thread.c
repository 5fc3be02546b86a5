/* A thread other than the first runs exec, twice over, and the signal mask is kept. */
#include "check.h"

static char *next[4];

static void *spin(void *unused) {
    for (;;) sched_yield();
    return unused;
}

static void *replace(void *unused) {
    work(500);
    mask(SIG_BLOCK, SIGUSR1);
    CHECK(execv("/no/such/program", next) == -1 && execv(next[0], next) == 0);
    return unused;
}

int main(int count, char **arguments) {
    work(1000);
    sigset_t blocked;
    CHECK(sigprocmask(SIG_BLOCK, 0, &blocked) == 0 && !sigismember(&blocked, SIGUSR2));
    CHECK(sigismember(&blocked, SIGUSR1) == (count > 1));
    if (count == 3) return 0;
    for (int i = 0; i <= count; i++) next[i] = arguments[0];
    start_thread(spin, 0);
    join(start_thread(replace, 0));
    return 1;
}
