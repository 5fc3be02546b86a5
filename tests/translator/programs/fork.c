/* Parents and children count apart, also when a thread or a signal handler forks. */
#include "check.h"

static void fork_tree(int depth) {
    work(1000);
    if (depth == 0) return;
    pid_t child = fork();
    fork_tree(depth - 1);
    if (!child) _exit(depth);
    CHECK(WEXITSTATUS(wait_for(child, 0)) == depth);
}

static void *from_thread(void *unused) {
    fork_tree(2);
    return unused;
}

static volatile pid_t forked;

HANDLER(fork_and_return) { forked = fork(); }

int main(void) {
    pthread_t thread = start_thread(from_thread, 0);
    fork_tree(2);
    join(thread);
    handle(SIGUSR1, fork_and_return, 0);
    raise(SIGUSR1);
    work(10);
    CHECK(!forked || wait_for(forked, 0) == 0);
}
