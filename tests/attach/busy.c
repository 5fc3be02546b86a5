/* Computes, marks, takes signals, starts threads and sleeps in system calls, checking itself all the
 * while. It answers each byte of input once every busy thread has done more work, and ends at the end
 * of the input. */
#define _GNU_SOURCE
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <sys/epoll.h>
#include <sys/time.h>

#include "rprof.h"

enum { TERMS = 20000, BUSY_THREADS = 2 };

double marked_sum(long terms);

static double expected;
static int nothing;
static volatile long rounds[BUSY_THREADS];
static volatile double in_handler;

static void require(int holds, const char *what) {
    if (holds) return;
    printf("wrong: %s\n", what);
    exit(1);
}

static void *compute_once(void *unused) {
    rprof_begin("round");
    require(marked_sum(TERMS) == expected, "a sum");
    rprof_end("round");
    return unused;
}

static void *compute(void *counter) {
    for (;; ++*(volatile long *)counter) compute_once(NULL);
    return counter;
}

static void *start_threads(void *counter) {
    for (pthread_t thread;; ++*(volatile long *)counter) {
        require(pthread_create(&thread, NULL, compute_once, NULL) == 0, "a new thread");
        pthread_join(thread, NULL);
        usleep(500);
    }
    return counter;
}

/* A tracer's stop makes this call fail, unless the tracer sees to it. */
static void *wait_for_nothing(void *unused) {
    struct epoll_event event;
    epoll_wait(nothing, &event, 1, -1);
    require(0, "epoll_wait returned");
    return unused;
}

static void on_alarm(int signal) { in_handler += signal; }

int main(int count, char **arguments) {
    setlinebuf(stdout);
    expected = marked_sum(TERMS);
    nothing = epoll_create1(0);
    pthread_t thread;
    sigset_t alarm;
    sigemptyset(&alarm);
    sigaddset(&alarm, SIGALRM);
    signal(SIGALRM, on_alarm);
    pthread_create(&thread, NULL, compute, (void *)&rounds[0]);
    pthread_sigmask(SIG_BLOCK, &alarm, NULL);
    pthread_create(&thread, NULL, start_threads, (void *)&rounds[1]);
    if (count > 1 && !strcmp(arguments[1], "epoll")) pthread_create(&thread, NULL, wait_for_nothing, NULL);
    setitimer(ITIMER_REAL, &(struct itimerval){{0, 3000}, {0, 3000}}, NULL);

    char byte;
    ssize_t got;
    do {
        for (int i = 0; i < BUSY_THREADS; i++)
            for (long before = rounds[i]; rounds[i] < before + 2;) require(usleep(200) == 0, "a sleep");
        puts("done");
    } while ((got = read(0, &byte, 1)) == 1);
    require(got == 0, "a read");
    _exit(0);
}
