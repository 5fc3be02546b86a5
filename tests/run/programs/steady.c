/* Takes steps of ten million FLOPs until standard input ends, and prints how many. */
#include <poll.h>

#include "common.h"

int main(void) {
    long steps = 0;
    work_in("early", 1);
    rprof_begin("throughout");
    for (; poll(&(struct pollfd){.fd = 0, .events = POLLIN}, 1, 0) != 1; steps++) work_in("step", 10000000);
    rprof_end("throughout");
    work_in("late", 1);
    printf("%ld\n", steps);
    return 0;
}
