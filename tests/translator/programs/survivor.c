/* Keeps threads, children, signals and new code in flight until its input ends, and for a while
 * after. It writes a dot for each step, and "right" if all was. */
#include "check.h"
#include "rprof.h"
#include <dlfcn.h>
#include <poll.h>
#include <spawn.h>

static long sent, received;
static volatile int done;

HANDLER(on_tick) { work(10); }

HANDLER(on_queued) { __atomic_add_fetch(&received, info->si_value.sival_int, __ATOMIC_RELAXED); }

HANDLER(check_is_native) { CHECK(dladdr((void *)REGISTER(context, RIP), &(Dl_info){0})); }

static void step(void) { CHECK(write(1, ".", 1) == 1); }

static void *short_lived(void *unused) {
    work(1000);
    return unused;
}

static void *churn(void *unused) {
    unsigned char *code = map_pages(1, RWX);
    for (int round = 1; !done; round++) {
        rprof_begin("churn");
        check_generated(generate(code, 2, round), 2, round);
        work(20000);
        rprof_end("churn");
        CHECK(pthread_sigqueue(pthread_self(), SIGRTMIN, (union sigval){.sival_int = round}) == 0);
        sent += round;
        join(start_thread(short_lived, 0));
    }
    return unused;
}

int main(int count, char **arguments) {
    if (count > 1) return 0;
    step();
    handle(SIGALRM, on_tick, SA_RESTART);
    handle(SIGRTMIN, on_queued, SA_RESTART);
    tick_every(700);
    pthread_t thread = start_thread(churn, 0);
    for (int last_rounds = 3; last_rounds > 0;) {
        step();
        pid_t child = fork();
        work(50000);
        if (!child) _exit(7);
        step();
        CHECK(WEXITSTATUS(wait_for(child, 0)) == 7);
        CHECK(posix_spawn(&child, arguments[0], 0, 0, (char *[]){arguments[0], "child", 0}, environ) == 0);
        step();
        CHECK(wait_for(child, 0) == 0);
        sigset_t blocked;
        CHECK(sigprocmask(SIG_BLOCK, 0, &blocked) == 0 && sigisemptyset(&blocked));
        last_rounds -= poll(&(struct pollfd){0, POLLIN, 0}, 1, 0) == 1;
    }
    done = 1;
    join(thread);
    CHECK(sent == received);
    handle(SIGUSR1, check_is_native, 0);
    raise(SIGUSR1);
    puts("right");
}
