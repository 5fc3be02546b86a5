/* A thousand short-lived threads, twenty at a time. */
#include "check.h"

static void *run(void *number) {
    work(1 + (long)number);
    return number;
}

int main(void) {
    for (long first = 0; first < 1000; first += 20) {
        pthread_t threads[20];
        for (long i = 0; i < 20; i++) threads[i] = start_thread(run, (void *)(first + i));
        for (long i = 0; i < 20; i++) CHECK(join(threads[i]) == (void *)(first + i));
    }
}
