/* Cancelling unwinds a thread from a system call or from a loop, and runs its clean-up. */
#include "check.h"
#include <semaphore.h>

static sem_t started;
static int cleaned;

static void clean_up(void *unused) {
    (void)unused;
    work(5);
    cleaned++;
}

__attribute__((noipa)) static void wait_forever(int spins) {
    if (spins) pthread_setcanceltype(PTHREAD_CANCEL_ASYNCHRONOUS, 0);
    sem_post(&started);
    for (;;)
        if (!spins) pause();
}

static void *victim(void *spins) {
    pthread_cleanup_push(clean_up, 0);
    work(100);
    wait_forever(spins != 0);
    pthread_cleanup_pop(0);
    return 0;
}

int main(void) {
    sem_init(&started, 0, 0);
    for (long round = 0; round < 20; round++) {
        pthread_t thread = start_thread(victim, (void *)(round % 2));
        CHECK(sem_wait(&started) == 0 && pthread_cancel(thread) == 0 && join(thread) == PTHREAD_CANCELED);
    }
    CHECK(cleaned == 20);
}
