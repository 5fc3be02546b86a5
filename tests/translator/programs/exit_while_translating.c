/* Processes end while their other threads wait for translations. Nothing went uncounted. */
#include "check.h"
#include <semaphore.h>

static sem_t started;

static void *run_new_code(void *unused) {
    for (int round = 0;; round++) {
        CHECK(generate(map_pages(1, RWX), 0, round)() == round);
        if (round == 3) sem_post(&started);
    }
    return unused;
}

int main(void) {
    for (int round = 0; round < 10; round++) {
        pid_t child = fork();
        if (!child) {
            sem_init(&started, 0, 0);
            work(10);
            for (int i = 0; i < 4; i++) start_thread(run_new_code, 0);
            sem_wait(&started);
            _exit(0);
        }
        CHECK(wait_for(child, 0) == 0);
    }
}
