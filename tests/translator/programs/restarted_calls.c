/* A signal restarts a system call, fails it or leaves it alone, just as it does natively. */
#include "check.h"
#include <poll.h>
#include <sys/epoll.h>

static int ends[2];
static volatile int ticks_left;

HANDLER(write_at_last) {
    work(4);
    if (--ticks_left == 0) CHECK(write(ends[1], "x", 1) == 1);
}

HANDLER(nothing) {}

int main(void) {
    char byte;
    CHECK(pipe(ends) == 0);
    ticks_left = 10;
    handle(SIGALRM, write_at_last, SA_RESTART);
    tick_every(1000);
    CHECK(read(ends[0], &byte, 1) == 1 && byte == 'x');

    handle(SIGALRM, nothing, 0);
    CHECK(read(ends[0], &byte, 1) == -1 && errno == EINTR);
    struct timespec left = {1000, 0};
    CHECK(nanosleep(&left, &left) == -1 && errno == EINTR && left.tv_sec > 0);
    sigset_t none, after;
    sigemptyset(&none);
    mask(SIG_BLOCK, SIGALRM);
    CHECK(sigsuspend(&none) == -1 && ppoll(0, 0, 0, &none) == -1 && errno == EINTR);
    CHECK(sigprocmask(SIG_SETMASK, &none, &after) == 0 && sigismember(&after, SIGALRM));

    /* Only a traced thread is woken by an ignored signal. Its timeouts must still run out. */
    signal(SIGALRM, SIG_IGN);
    struct epoll_event event;
    CHECK(poll(0, 0, 20) == 0 && usleep(20000) == 0);
    CHECK(epoll_wait(epoll_create1(0), &event, 1, 20) == 0);
    tick_every(0);
}
