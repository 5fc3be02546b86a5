/* Threads, a signal, a child and the vDSO, for each way of linking an executable. */
#include "check.h"
#include <time.h>

static __thread long rounds = 100;

HANDLER(on_signal) { work(rounds); }

static void *run(void *unused) {
    rounds += 11;
    raise(SIGUSR1);
    return unused;
}

int main(void) {
    handle(SIGUSR1, on_signal, 0);
    join(start_thread(run, 0));
    struct timespec now;
    CHECK(clock_gettime(CLOCK_MONOTONIC, &now) == 0 && rounds == 100);
    pid_t child = fork();
    run(0);
    CHECK(!child || wait_for(child, 0) == 0);
}
