/* With every signal blocked, new code, threads and children work, and masks and handlers stay. */
#include "check.h"

static volatile int handled;

HANDLER(on_signal) { handled++; }

static void *check_mask(void *expected) {
    sigset_t now;
    CHECK(pthread_sigmask(SIG_BLOCK, 0, &now) == 0);
    for (int signal = 1; signal <= 64; signal++) CHECK(sigismember(&now, signal) == sigismember(expected, signal));
    work(1000);
    return 0;
}

int main(void) {
    int signals[] = {SIGTRAP, SIGSEGV, SIGUSR1, SIGRTMIN};
    for (int i = 0; i < 4; i++) handle(signals[i], on_signal, 0);
    sigset_t all, none;
    sigfillset(&all);
    CHECK(sigprocmask(SIG_SETMASK, &all, &none) == 0 && sigprocmask(SIG_BLOCK, 0, &all) == 0);
    for (int i = 0; i < 4; i++) raise(signals[i]);
    join(start_thread(check_mask, &all));
    pid_t child = fork();
    check_mask(&all);
    if (!child) _exit(0);
    CHECK(wait_for(child, 0) == 0 && handled == 0);
    CHECK(sigprocmask(SIG_SETMASK, &none, 0) == 0 && handled == 4);
    check_mask(&none);
}
