/* What the test programs share. */
#pragma once

#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <time.h>
#include <ucontext.h>
#include <unistd.h>

#include "rprof.h"

#define CHECK(condition) ((condition) ? (void)0 : (fprintf(stderr, "failed: %s\n", #condition), abort()))

/* Does exactly `flops` FLOPs, whatever the compiler. */
static inline void work(long flops) {
    double sum = 0;
    while (flops--) __asm__ __volatile__("addsd %0, %0" : "+x"(sum));
}

static inline void work_in(const char *region, long flops) {
    rprof_begin(region);
    work(flops);
    rprof_end(region);
}

/* In integers, so that reading the clock adds no FLOPs. */
static inline long microseconds(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * 1000000 + now.tv_nsec / 1000;
}

static inline pthread_t start(void *(*body)(void *)) {
    pthread_t thread;
    CHECK(pthread_create(&thread, NULL, body, NULL) == 0);
    return thread;
}

/* Which cache sets a stack falls in changes the traffic of data that just fills them. */
static inline void on_aligned_stack(void (*body)(void)) {
    static _Alignas(4096) char stack[1 << 16];
    static ucontext_t caller, callee;
    getcontext(&callee);
    callee.uc_stack = (stack_t){.ss_sp = stack, .ss_size = sizeof stack};
    callee.uc_link = &caller;
    makecontext(&callee, body, 0);
    swapcontext(&caller, &callee);
}

static inline void join(pthread_t thread) { CHECK(pthread_join(thread, NULL) == 0); }

static inline void reap(pid_t child) {
    int status;
    CHECK(waitpid(child, &status, 0) == child && status == 0);
}
