/* For a build with LeakSanitizer. An argument of "leak" loses memory, and "early" checks at once. */
#include <sanitizer/lsan_interface.h>

#include "common.h"

static pthread_barrier_t ready;

/* Its memory is no leak, which only a look at this thread's stack can show. */
static void *hold_memory(void *unused) {
    void *volatile held = malloc(77);
    pthread_barrier_wait(&ready);
    while (held) pause();
    return unused;
}

static void *leak(void *unused) {
    void *volatile lost = malloc(1234);
    lost = NULL;
    return lost ? unused : NULL;
}

int main(int count, char **arguments) {
    CHECK(count == 2);
    pthread_barrier_init(&ready, NULL, 2);
    start(hold_memory);
    pthread_barrier_wait(&ready);
    work_in("work", 1000);
    if (!strcmp(arguments[1], "leak")) join(start(leak));
    if (!strcmp(arguments[1], "early")) CHECK(__lsan_do_recoverable_leak_check() == 0);
    if (!strcmp(arguments[1], "slow")) usleep(300000);
    puts("done");
    return 0;
}
