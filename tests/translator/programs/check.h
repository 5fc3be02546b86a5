/* What the test programs share. Each checks itself, and adds up the FLOPs that it knows it did in
 * the file "flops", which all its processes map. */
#pragma once

#ifndef _GNU_SOURCE
#define _GNU_SOURCE
#endif
#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <ucontext.h>
#include <unistd.h>

#define CHECK(condition) ((condition) ? (void)0 : fail(__FILE__, __LINE__, #condition))
#define REGISTER(context, name) (((ucontext_t *)(context))->uc_mcontext.gregs[REG_##name])

enum { PAGE = 4096, RW = PROT_READ | PROT_WRITE, RX = PROT_READ | PROT_EXEC, RWX = RW | RX };

__attribute__((noreturn)) static inline void fail(const char *file, int line, const char *condition) {
    fprintf(stderr, "%s:%d: not true: %s (errno %d)\n", file, line, condition, errno);
    _exit(1);
}

static long *flops_done;

__attribute__((constructor)) static void open_tally(void) {
    int file = open("flops", O_RDWR | O_CREAT | (getenv("TALLY_IS_OPEN") ? 0 : O_TRUNC), 0600);
    CHECK(file >= 0 && ftruncate(file, sizeof *flops_done) == 0);
    flops_done = (long *)mmap(0, sizeof *flops_done, RW, MAP_SHARED, file, 0);
    CHECK(flops_done != MAP_FAILED && close(file) == 0 && setenv("TALLY_IS_OPEN", "1", 1) == 0);
}

static inline void tally(long flops) { __atomic_add_fetch(flops_done, flops, __ATOMIC_RELAXED); }

/* Three FLOPs a round, in a loop that reads memory. */
static inline void work(long rounds) {
    static const double one = 1;
    double sum = 0;
    long left = rounds;
    __asm__ volatile("1: addsd %2, %0; mulsd %2, %0; addsd %2, %0; dec %1; jnz 1b" : "+x"(sum), "+r"(left) : "m"(one));
    CHECK((long)sum == 2 * rounds);
    tally(3 * rounds);
}

typedef void Handler(int, siginfo_t *, void *);

static inline void handle(int signal, Handler *handler, int flags) {
    struct sigaction action;
    memset(&action, 0, sizeof action);
    action.sa_sigaction = handler;
    action.sa_flags = SA_SIGINFO | flags;
    CHECK(sigaction(signal, &action, 0) == 0);
}

/* Declares a handler that need not use its arguments. */
#define HANDLER(name)                                                                             \
    static void name(__attribute__((unused)) int signal, __attribute__((unused)) siginfo_t *info, \
                     __attribute__((unused)) void *context)

static inline void mask(int how, int signal) {
    sigset_t set;
    sigemptyset(&set);
    sigaddset(&set, signal);
    CHECK(pthread_sigmask(how, &set, 0) == 0);
}

/* Sends SIGALRM at this interval, or stops at 0. */
static inline void tick_every(long microseconds) {
    struct itimerval timer = {{0, microseconds}, {0, microseconds}};
    CHECK(setitimer(ITIMER_REAL, &timer, 0) == 0);
}

static inline void use_signal_stack(void *base, size_t bytes) {
    stack_t stack = {base, 0, bytes};
    CHECK(sigaltstack(&stack, 0) == 0);
}

static inline unsigned char *map_pages(size_t pages, int protection) {
    void *start = mmap(0, pages * PAGE, protection, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    CHECK(start != MAP_FAILED);
    return (unsigned char *)start;
}

static inline pthread_t start_thread(void *(*run)(void *), void *argument) {
    pthread_t thread;
    CHECK(pthread_create(&thread, 0, run, argument) == 0);
    return thread;
}

static inline void *join(pthread_t thread) {
    void *result;
    CHECK(pthread_join(thread, &result) == 0);
    return result;
}

static inline int wait_for(pid_t child, int options) {
    int status;
    CHECK(child > 0);
    while (waitpid(child, &status, options) != child) CHECK(errno == EINTR);
    return status;
}

typedef long Generated(void);

/* Writes a function that does `adds` FLOPs and returns `result`. */
static inline Generated *generate(unsigned char *code, int adds, int result) {
    unsigned char *at = code;
    for (int i = 0; i < adds; i++, at += 4) memcpy(at, "\xf2\x0f\x58\xc0", 4); /* addsd xmm0, xmm0 */
    at[0] = 0xb8;                                                              /* mov eax, result */
    memcpy(at + 1, &result, 4);
    at[5] = 0xc3; /* ret */
    __asm__ volatile("" ::: "memory");
    return (Generated *)code;
}

static inline void check_generated(Generated *function, int adds, int result) {
    CHECK(function() == result);
    tally(adds);
}
