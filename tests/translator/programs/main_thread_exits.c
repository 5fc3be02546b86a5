/* A thread outlives the main one, and goes on to run new code. */
#include "check.h"

static void *outlive(void *main_thread) {
    join((pthread_t)main_thread);
    check_generated(generate(map_pages(1, RWX), 3, 4), 3, 4);
    work(1000);
    exit(0);
}

int main(void) {
    start_thread(outlive, (void *)pthread_self());
    pthread_exit(0);
}
