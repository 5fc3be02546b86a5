/* A child with two threads stops, stays stopped and continues, as its parent sees it. */
#include "check.h"

static volatile long *shared;
enum { PROGRESS, DONE };

static void *busy(void *unused) {
    for (; !shared[DONE]; shared[PROGRESS]++) work(100);
    return unused;
}

int main(void) {
    shared = mmap(0, PAGE, RW, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    int input[2];
    CHECK(pipe(input) == 0);
    pid_t child = fork();
    if (!child) {
        pthread_t thread = start_thread(busy, 0);
        char byte;
        CHECK(read(input[0], &byte, 1) == 1);
        shared[DONE] = 1;
        join(thread);
        return 0;
    }
    /* The first stop meets the child as it starts. */
    for (int round = 0; round < 10; round++) {
        int signal = round % 2 ? SIGTSTP : SIGSTOP;
        CHECK(kill(child, signal) == 0);
        int status = wait_for(child, WUNTRACED);
        CHECK(WIFSTOPPED(status) && WSTOPSIG(status) == signal);
        long progress = shared[PROGRESS];
        work(1000000);
        CHECK(shared[PROGRESS] == progress && kill(child, SIGCONT) == 0);
        CHECK(WIFCONTINUED(wait_for(child, WCONTINUED)));
        while (shared[PROGRESS] == progress) sched_yield();
    }
    CHECK(write(input[1], "", 1) == 1 && wait_for(child, 0) == 0);
}
