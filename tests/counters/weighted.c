/* Marked regions of known FLOPs, all done by three instructions that breakpoints can count.
 *
 *   weighted addresses   prints where those instructions are
 *   weighted             does the work once
 *   weighted serve       does it for each byte of input, and answers each with a line
 *   weighted crowd N     does 10 FLOPs on each of N threads that are alive at once
 *   weighted flood       stops its parent, and does 20000 FLOPs before it lets it go on
 *   weighted rejoin      has a thread work beside a region, and then open it too
 *   weighted markers N   passes through an empty region N times
 */
#include <pthread.h>
#include <semaphore.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include "rprof.h"

#define LOOP(name, instruction)                                               \
    __asm__(".text\n.globl " #name "\n.type " #name ", @function\n" #name ":\n" \
            "1: " instruction " %xmm0, %xmm0\ndec %rdi\njnz 1b\nret\n"        \
            ".size " #name ", . - " #name);                                   \
    void name(long times, double zero)

LOOP(scalar_f64, "addsd");
LOOP(packed_f64, "mulpd");
LOOP(packed_f32, "addps");

static sem_t go, done;
static pthread_barrier_t all_alive;

/* It lives as long as the program, like a thread of an OpenMP pool. */
static void *veteran(void *unused) {
    for (;;) {
        while (sem_wait(&go)) {}
        scalar_f64(100, 0);
        sem_post(&done);
    }
    return unused;
}

static void *worker(void *unused) {
    rprof_begin("worker");
    packed_f64(500, 0);
    rprof_end("worker");
    packed_f32(200, 0);
    return unused;
}

static void work(void) {
    rprof_begin("outer");
    for (int call = 0; call < 10; call++) {
        rprof_begin("scalar");
        scalar_f64(100, 0);
        rprof_end("scalar");
    }

    rprof_begin("team");
    pthread_t workers[3];
    for (int i = 0; i < 3; i++) pthread_create(&workers[i], NULL, worker, NULL);
    sem_post(&go);
    for (int i = 0; i < 3; i++) pthread_join(workers[i], NULL);
    while (sem_wait(&done)) {}
    rprof_end("team");

    if (fork() == 0) {
        rprof_begin("child");
        scalar_f64(300, 0);
        rprof_end("child");
        _exit(0);
    }
    wait(NULL);
    rprof_end("outer");
}

static void *latecomer(void *unused) {
    scalar_f64(1000, 0);
    rprof_begin("task");
    scalar_f64(10, 0);
    rprof_end("task");
    scalar_f64(2000, 0);
    return unused;
}

static void rejoin(void) {
    rprof_begin("task");
    scalar_f64(1, 0);
    void *(*threads[])(void *) = {worker, latecomer, worker};
    for (int i = 0; i < 3; i++) {
        pthread_t thread;
        pthread_create(&thread, NULL, threads[i], NULL);
        pthread_join(thread, NULL);
    }
    rprof_end("task");
}

static void *one_of_a_crowd(void *unused) {
    scalar_f64(10, 0);
    pthread_barrier_wait(&all_alive);
    return unused;
}

static void crowd(int size) {
    pthread_t threads[size];
    pthread_barrier_init(&all_alive, NULL, size);
    for (int i = 0; i < size; i++) pthread_create(&threads[i], NULL, one_of_a_crowd, NULL);
    for (int i = 0; i < size; i++) pthread_join(threads[i], NULL);
    struct rlimit limit;
    getrlimit(RLIMIT_NOFILE, &limit);
    printf("%ld\n", (long)limit.rlim_cur);
}

int main(int count, char **arguments) {
    const char *mode = count > 1 ? arguments[1] : "";
    setlinebuf(stdout);
    if (!strcmp(mode, "addresses")) {
        printf("%p %p %p\n", (void *)scalar_f64, (void *)packed_f64, (void *)packed_f32);
    } else if (!strcmp(mode, "crowd")) {
        crowd(atoi(arguments[2]));
    } else if (!strcmp(mode, "rejoin")) {
        rejoin();
    } else if (!strcmp(mode, "flood")) {
        kill(getppid(), SIGSTOP);
        scalar_f64(20000, 0);
        kill(getppid(), SIGCONT);
    } else if (!strcmp(mode, "markers")) {
        for (int left = atoi(arguments[2]); left; left--) {
            rprof_begin("empty");
            rprof_end("empty");
        }
    } else {
        pthread_t thread;
        pthread_create(&thread, NULL, veteran, NULL);
        work();
        for (char byte; !strcmp(mode, "serve") && puts("done") && read(0, &byte, 1) == 1;) work();
    }
    return 0;
}
