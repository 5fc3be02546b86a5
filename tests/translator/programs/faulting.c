/* Faults again and again, as a JVM does, in a thread that makes no system call. Its handler must
 * see the thread's own state each time. It writes a dot for each step, and "right" at the end. */
#include "check.h"
#include <poll.h>

extern const char load[], after_load[];
static volatile long faults;
static volatile int done;

HANDLER(on_fault) {
    CHECK(REGISTER(context, RIP) == (long)load);
    CHECK(REGISTER(context, RCX) == 5 && REGISTER(context, R11) == 6);
    REGISTER(context, RIP) = (long)after_load;
    faults++;
}

__attribute__((noipa)) static void *fault(void *page) {
    while (!done)
        __asm__ volatile("mov $5, %%ecx; mov $6, %%r11d; load: mov (%0), %%eax; after_load:"
                         :
                         : "r"(page)
                         : "rax", "rcx", "r11", "memory");
    return 0;
}

static void fault_for_a_while(void) {
    for (long until = faults + 20; faults < until;) {}
}

int main(void) {
    struct sigaction action;
    handle(SIGSEGV, on_fault, 0);
    CHECK(sigaction(SIGSEGV, 0, &action) == 0 && action.sa_sigaction == on_fault);
    pthread_t thread = start_thread(fault, map_pages(1, PROT_NONE));
    do {
        fault_for_a_while();
        CHECK(write(1, ".", 1) == 1);
    } while (poll(&(struct pollfd){0, POLLIN, 0}, 1, 1) != 1);
    fault_for_a_while();
    done = 1;
    join(thread);
    puts("right");
}
