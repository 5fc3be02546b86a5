/* Hot loops of several blocks in writable memory, which change between runs of them and meanwhile. */
#include "check.h"

extern const unsigned char summing[], summed[], summing_end[], calling[], called[], calling_end[];
extern const unsigned char waiting[], awaited[], waiting_end[], leaving[], left[], leaving_end[];
extern const unsigned char fencing[], fenced[], fencing_end[], patching[], patched[], patching_end[];

/* Each label in the middle comes just after a constant that is rewritten. */
__asm__(".text\n"
        "summing: xor %eax, %eax\n"
        "1: addsd %xmm0, %xmm0; test %rdi, %rdi; js 2f\n"
        "  add $1000, %rax\n"
        "summed: dec %rdi; jnz 1b\n"
        "2: ret\n"
        "summing_end:\n"
        "calling: push %rbx; push %r12; push %r13; mov %rdi, %rbx; mov %rsi, %r12; xor %r13d, %r13d\n"
        "1: mov %rbx, %rdi; call *%r12; add $1000, %r13\n"
        "called: dec %rbx; jnz 1b\n"
        "  mov %r13, %rax; pop %r13; pop %r12; pop %rbx; ret\n"
        "calling_end:\n"
        "waiting: test %rdi, %rdi; js 2f\n"
        "  xor %eax, %eax; .byte 0x05, 0, 0, 0, 0\n"
        "awaited: jz waiting\n"
        "2: ret\n"
        "waiting_end:\n"
        "leaving: mov $4, %ecx\n"
        "1: mov %edi, left-4(%rip); test %rdi, %rdi; js 2f; dec %ecx; jnz 1b\n"
        "2: mov $1000, %eax\n"
        "left: ret\n"
        "leaving_end:\n"
        "fencing: push %rbx\n"
        "1: mov (%rdi), %esi; xor %eax, %eax; cpuid; jmp 2f\n"
        "2: mov $1000, %eax\n"
        "fenced: test %esi, %esi; jz 1b\n"
        "  pop %rbx; ret\n"
        "fencing_end:\n"
        "patching: xor %eax, %eax\n"
        "1: mov %edi, %ecx; shr $13, %ecx; and $1, %ecx; mov %ecx, patched-4(%rip); jmp 2f\n"
        "2: add $1000, %rax\n"
        "patched: sub $1, %edi; jnz 1b\n"
        "  ret\n"
        "patching_end:\n");

enum { TRIPS = 3000000, ROUNDS = 5 };
static unsigned char *constant;
static int is_rewritten;

static void *copy(const unsigned char *start, const unsigned char *after_constant, const unsigned char *end) {
    unsigned char *code = memcpy(map_pages(1, RWX), start, end - start);
    constant = code + (after_constant - start) - 4;
    return code;
}

static void rewrite(int value) { memcpy(constant, &value, 4); }

static void rewrite_near_the_end(long left) {
    if (left == 10) rewrite(0);
}

static void *end_the_wait(void *unused) {
    usleep(100000);
    *(volatile unsigned char *)constant = 7;
    __atomic_store_n(&is_rewritten, 1, __ATOMIC_SEQ_CST);
    return unused;
}

HANDLER(on_tick) { work(3); }

int main(void) {
    handle(SIGALRM, on_tick, SA_RESTART);
    tick_every(1000);
    long (*sum)(long) = copy(summing, summed, summing_end);
    for (long round = 1; round <= ROUNDS; round++) {
        rewrite(round);
        CHECK(sum(TRIPS) == round * TRIPS && sum(2) == round * 2);
        tally(TRIPS + 2);
    }
    long (*call)(long, void (*)(long)) = copy(calling, called, calling_end);
    CHECK(call(TRIPS, rewrite_near_the_end) == 1000L * (TRIPS - 10));
    tick_every(0);

    long (*wait)(long) = copy(waiting, awaited, waiting_end);
    pthread_t writer = start_thread(end_the_wait, 0);
    CHECK(wait(0) == 7);
    join(writer);

    long (*wait_with_fence)(int *) = copy(fencing, fenced, fencing_end);
    rewrite(0), is_rewritten = 0;
    writer = start_thread(end_the_wait, 0);
    CHECK(wait_with_fence(&is_rewritten) == 7);
    join(writer);

    long (*leave)(long) = copy(leaving, left, leaving_end);
    for (long call = 0; call < 40000; call++) CHECK(leave(call >> 13) == call >> 13);

    long (*patch)(long) = copy(patching, patched, patching_end);
    CHECK(patch(1 << 17) == 1 << 16);
}
