/* Runs the generated sequences and writes a hash of all that each leaves behind to a file. Given a
 * number of signals, it then repeats them under a fast timer and checks that they end the same. */
#include "check.h"

/* The generated code knows this layout. */
struct Machine {
    uint64_t general[16], flags, masks[7];
    uint64_t vectors[16][8];
    uint64_t memory[1024];
    uint64_t stack[128];
} machine __attribute__((aligned(2048)));

__thread uint64_t local;
extern void (*const sequences[])(void);
static volatile int ticks;

/* Set afresh each time. A signal that is already pending lands where the last one did. */
static void set_timer(void) { setitimer(ITIMER_REAL, &(struct itimerval){{0, 0}, {0, 200}}, 0); }

HANDLER(on_tick) {
    ticks++;
    set_timer();
}

static uint64_t run(int number) {
    enum { WORDS = sizeof machine / 8, SETTABLE_FLAGS = 0x8d5 };
    uint64_t *words = (uint64_t *)&machine, hash = local = number;
    for (int i = 0; i < WORDS; i++) words[i] = (number + i + 1) * 0x9e3779b97f4a7c15;
    machine.flags &= SETTABLE_FLAGS;
    /* The sequence counts its own FLOPs here, with integer additions. */
    machine.vectors[15][0] = 0;
    sequences[number]();
    tally(machine.vectors[15][0]);
    for (int i = 0; i < WORDS; i++) hash += (words[i] ^ words[i] >> 32) * (2 * i + 1);
    return hash ^ local;
}

int main(int count, char **arguments) {
    static uint64_t hashes[1 << 12];
    static char stack[1 << 16];
    use_signal_stack(stack, sizeof stack);
    handle(SIGALRM, on_tick, SA_ONSTACK);
    FILE *file = fopen("hashes", "w");
    for (int number = 0; sequences[number]; number++) fprintf(file, "%d %016lx\n", number, hashes[number] = run(number));
    CHECK(fclose(file) == 0);
    if (count == 1) return 0;
    set_timer();
    for (int number = 0, wanted = atoi(arguments[1]); ticks < wanted; number = sequences[number + 1] ? number + 1 : 0)
        if (run(number) != hashes[number]) return fprintf(stderr, "sequence %d differs\n", number), 1;
    mask(SIG_BLOCK, SIGALRM);
}
