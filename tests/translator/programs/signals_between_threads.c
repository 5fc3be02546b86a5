/* Signals land all over threads that call, loop, enter the kernel and pass markers. */
#include "check.h"
#include "rprof.h"
#include <semaphore.h>

static sem_t handled;
static volatile int done;

HANDLER(on_signal) {
    work(2);
    sem_post(&handled);
}

static void *busy(void *unused) {
    void (*volatile call)(long) = work;
    for (long round = 0; !done; round++) {
        rprof_begin("round");
        call(1 + round % 20);
        rprof_end("round");
        if (round % 16 == 0) munmap(map_pages(1, RW), PAGE);
    }
    return unused;
}

int main(void) {
    sem_init(&handled, 0, 0);
    handle(SIGUSR1, on_signal, 0);
    pthread_t threads[2] = {start_thread(busy, 0), start_thread(busy, 0)};
    for (int i = 0; i < 200; i++) {
        CHECK(pthread_kill(threads[i % 2], SIGUSR1) == 0);
        CHECK(sem_wait(&handled) == 0);
    }
    done = 1;
    join(threads[0]);
    join(threads[1]);
}
