/* Waits in epoll_wait while signals that it ignores keep coming. Untraced, they would not wake it. */
#include <pthread.h>
#include <signal.h>
#include <sys/epoll.h>
#include <unistd.h>

static void *pester(void *thread) {
    for (;; usleep(2000)) pthread_kill(*(pthread_t *)thread, SIGWINCH);
    return thread;
}

int main(void) {
    static pthread_t self, other;
    struct epoll_event event;
    self = pthread_self();
    /* This ends a wait that never would. */
    alarm(60);
    pthread_create(&other, NULL, pester, &self);
    return epoll_wait(epoll_create1(0), &event, 1, 100) != 0;
}
