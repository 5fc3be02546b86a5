/* Work that alternates with sleep, and threads that run one after another. */
#include <pthread.h>
#include <stdio.h>
#include <time.h>
#include <unistd.h>

#include "rprof.h"

static volatile double sink;

static double cpu_seconds(clockid_t clock) {
    struct timespec time;
    clock_gettime(clock, &time);
    return time.tv_sec + 1e-9 * time.tv_nsec;
}

__attribute__((noipa)) static void *chain(void *length) {
    double sum = sink;
    for (long i = 0; i < (long)length; i++) sum += 1;
    sink = sum;
    return NULL;
}

int main(void) {
    double worked = 0;
    for (int step = 0; step < 1000; step++) {
        rprof_begin("work");
        worked -= cpu_seconds(CLOCK_THREAD_CPUTIME_ID);
        chain((void *)50000);
        worked += cpu_seconds(CLOCK_THREAD_CPUTIME_ID);
        rprof_end("work");
        rprof_begin("nap");
        usleep(200);
        rprof_end("nap");
    }
    rprof_begin("relay");
    for (int leg = 0; leg < 200; leg++) {
        pthread_t thread;
        pthread_create(&thread, NULL, chain, (void *)(leg % 2 ? 3000000L : 1000L));
        pthread_join(thread, NULL);
    }
    rprof_end("relay");
    printf("%f %f", worked, cpu_seconds(CLOCK_PROCESS_CPUTIME_ID));
    return 0;
}
