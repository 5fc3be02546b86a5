/* Queued signals all arrive, in order, even at a thread that keeps needing new translations. */
#include "check.h"

enum { BURSTS = 40, BURST = 8 };
static volatile int received;
static pthread_t receiver;
static int next_burst[2];

HANDLER(on_signal) {
    CHECK(info->si_code == SI_QUEUE && info->si_value.sival_int == received);
    work(2);
    if (++received % BURST == 0) CHECK(write(next_burst[1], "", 1) == 1);
}

static void *send(void *unused) {
    mask(SIG_BLOCK, SIGRTMIN);
    for (int sent = 0; sent < BURSTS * BURST;) {
        union sigval value = {.sival_int = sent};
        int to_thread = sent / BURST % 2;
        CHECK((to_thread ? pthread_sigqueue(receiver, SIGRTMIN, value) : sigqueue(getpid(), SIGRTMIN, value)) == 0);
        char byte;
        if (++sent % BURST == 0) CHECK(read(next_burst[0], &byte, 1) == 1);
    }
    return unused;
}

int main(void) {
    CHECK(pipe(next_burst) == 0);
    handle(SIGRTMIN, on_signal, 0);
    receiver = pthread_self();
    unsigned char *code = map_pages(1, RWX);
    pthread_t sender = start_thread(send, 0);
    for (int round = 0; received < BURSTS * BURST; round++) check_generated(generate(code, 1, round), 1, round);
    join(sender);
}
