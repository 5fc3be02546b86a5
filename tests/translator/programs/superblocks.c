/* Hot code, which gets superblocks, and then breaks each thing that they expect of it. */
#include "check.h"

long carry_if_odd(long), skip_next(long), skip_through_pointer(long), call_all(long n, long (*)(long));

/* Each function does one FLOP. call_all returns what the flags and the returns came to. */
__asm__(".text\n"
        "carry_if_odd: addsd %xmm0, %xmm0; bt $0, %rdi; ret\n"
        "skip_next: addsd %xmm0, %xmm0; and $1, %edi; lea (%rdi,%rdi,2), %rdi; add %rdi, (%rsp); clc; ret\n"
        "skip_through_pointer: addsd %xmm0, %xmm0; mov %rsp, %r8; and $1, %edi; lea (%rdi,%rdi,2), %rdi\n"
        "  add %rdi, (%r8); clc; ret\n"
        "call_all: mov %rdi, %rcx; xor %eax, %eax; xor %edx, %edx; pxor %xmm0, %xmm0\n"
        "1: mov %rcx, %rdi; call *%rsi\n"
        "  inc %rdx\n" /* Three bytes, and it keeps the carry. */
        "  adc $0, %rax; dec %rcx; jnz 1b\n"
        "  shl $32, %rax; add %rdx, %rax; ret\n");

/* A round does one FLOP. Its path ends at a lone jump to a long loop, where no flag is live. */
void jump_to_loop(long rounds);
__asm__(".text\n"
        "jump_to_loop: pxor %xmm0, %xmm0\n"
        "1: addsd %xmm0, %xmm0; mov $50, %ecx; test %rdi, %rdi; js 3f; jmp 2f\n"
        "2: sub $1, %ecx; jnz 2b\n"
        "  sub $1, %rdi; jnz 1b\n"
        "3: ret\n");

enum { CALLS = 400000, ROUNDS = 6 };

HANDLER(on_tick) { work(10); }

static void check_calls(long (*function)(long), long carries, long whole_returns) {
    CHECK(call_all(CALLS, function) == (carries << 32) + whole_returns);
    tally(CALLS);
}

int main(void) {
    unsigned char *code = map_pages(1, RW);
    handle(SIGALRM, on_tick, SA_RESTART);
    tick_every(300);
    for (int round = 1; round <= ROUNDS; round++) {
        CHECK(mprotect(code, PAGE, RW) == 0);
        Generated *volatile inlined = generate(code, round, round);
        CHECK(mprotect(code, PAGE, RX) == 0);
        for (int call = 0; call < CALLS; call++) CHECK(inlined() == round);
        tally((long)CALLS * round);
        jump_to_loop(CALLS);
        tally(CALLS);
        for (int turn = round; turn < round + 3; turn++) {
            if (turn % 3 == 0) check_calls(carry_if_odd, CALLS / 2, CALLS);
            if (turn % 3 == 1) check_calls(skip_next, 0, CALLS / 2);
            if (turn % 3 == 2) check_calls(skip_through_pointer, 0, CALLS / 2);
        }
    }
    tick_every(0);
}
