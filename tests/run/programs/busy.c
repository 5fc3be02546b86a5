/* Repeats a round of threads, signals, children and markers until standard input ends, and a few
 * more times after that. Every round must give the same sum, which it prints. */
#include <math.h>
#include <poll.h>
#include <signal.h>

#include "common.h"

enum { ELEMENTS = 20000 };

static volatile sig_atomic_t signals;

static void count_signal(int number) { signals += number == SIGUSR1; }

static double sum_of_sines(void) {
    double *values = malloc(ELEMENTS * sizeof *values), sum = 0;
    rprof_begin("sines");
    for (int i = 0; i < ELEMENTS; i++) values[i] = sin(i);
    for (int i = 0; i < ELEMENTS; i++) sum += values[i * 7 % ELEMENTS];
    rprof_end("sines");
    free(values);
    return sum;
}

static double threads_sum;

static void *on_thread(void *unused) {
    threads_sum = sum_of_sines();
    return unused;
}

static double one_round(int number) {
    pthread_t thread = start(on_thread);
    signals = 0;
    for (int i = 0; i < 20; i++) raise(SIGUSR1);
    double sum = sum_of_sines();
    join(thread);
    CHECK(signals == 20 && threads_sum == sum);
    if (number % 8 == 0) {
        pid_t child = fork();
        if (!child) _exit(sum_of_sines() != sum);
        reap(child);
    }
    return sum;
}

int main(void) {
    puts("started");
    fflush(stdout);
    signal(SIGUSR1, count_signal);
    double sum = one_round(0);
    for (int round = 1, left = 10; left; round++) {
        CHECK(one_round(round) == sum);
        left -= poll(&(struct pollfd){.fd = 0, .events = POLLIN}, 1, 0) == 1;
    }
    printf("%a\n", sum);
    return 0;
}
