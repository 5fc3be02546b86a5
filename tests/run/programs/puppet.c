/* Prints its process id, then obeys lines of "COMMAND NUMBER" and answers each with "ok". So a test
 * knows just how far it has come. */
#include <signal.h>
#include <sys/mman.h>
#include <sys/resource.h>

#include "common.h"

static void announce(int number) {
    char line[] = {'g', 'o', 't', ' ', '0' + number / 10, '0' + number % 10, '\n'};
    CHECK(write(1, line, sizeof line) == sizeof line);
}

static void handle(int number) {
    struct sigaction action = {.sa_handler = announce, .sa_flags = SA_RESTART};
    sigfillset(&action.sa_mask);
    CHECK(sigaction(number, &action, NULL) == 0);
}

static sigset_t awaited;

/* A tracer is not told of a signal that is taken in this way. */
static void *await_signals(void *unused) {
    for (int number; sigwait(&awaited, &number) == 0;) announce(number);
    return unused;
}

static void await(int number) {
    sigaddset(&awaited, number);
    pthread_sigmask(SIG_BLOCK, &awaited, NULL);
    start(await_signals);
}

/* Its child lives until standard input ends. */
static void leave_child(void) {
    if (!fork()) {
        while (getchar() != EOF) {}
        work_in("late", 1000);
        puts("child done");
        exit(0);
    }
}

static void use_up_address_space(void) {
    for (size_t bytes = 1 << 30; bytes >= 1 << 20; bytes /= 2)
        while (mmap(NULL, bytes, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0) != MAP_FAILED) {}
}

#ifdef HOARD_AT_LOAD
__attribute__((used, section(".preinit_array"))) static void (*const at_load)(void) = use_up_address_space;
#endif

int main(void) {
    char command[16];
    long number;
    setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0});
    setvbuf(stdout, NULL, _IOLBF, 0);
    printf("%d\n", getpid());
    while (scanf("%15s %ld", command, &number) == 2) {
#define ON(name) if (!strcmp(command, name))
        ON("work") work_in("work", number);
        ON("calls") while (number--) work_in("short", 2);
        ON("open") rprof_begin("open"), work(number);
        ON("handle") handle(number);
        ON("await") await(number);
        ON("setpgid") CHECK(setpgid(0, 0) == 0);
        ON("child") leave_child();
        ON("hoard") use_up_address_space();
        ON("descriptors") while (dup(0) >= 0) {}
        ON("clearenv") clearenv();
        ON("crash") *(volatile int *)number = 0;
        ON("abort") abort();
        ON("exit") exit(number);
        ON("_exit") _exit(number);
        puts("ok");
        ON("pause") for (;;) pause();
    }
    return 0;
}
