/* Hot loops that are counted on entry, with every way in which their trips can differ from their
 * distance, cut short by signals and faults. Each trip adds 1 to XMM0, which so has the FLOPs. */
#include <setjmp.h>

#include "check.h"

typedef double Loop(long index, long limit);

#define LOOP(name, body)                                                                    \
    Loop name;                                                                              \
    __asm__(".text\n" #name ": pxor %xmm0, %xmm0; mov $1, %eax; cvtsi2sd %eax, %xmm1\n"     \
            "mov %rdi, %r11; mov %rsi, %r10; mov %rsi, %rcx; jmp 1f\n1: " body " 1b; ret\n")
#define ADD "addsd %xmm1, %xmm0;"

LOOP(up, ADD "inc %rdi; cmp %rsi, %rdi; jne");
LOOP(up_signed, "add $4, %r11;" ADD "cmp %r10, %r11; jl");
LOOP(up_unsigned, "lea 8(%rdi), %rdi; cmp %rdi, %rcx;" ADD "ja");
LOOP(low_half, ADD "inc %rdi; cmp %edi, %esi; jg");
LOOP(low_half_unsigned, ADD "sub $-2, %edi; cmp %esi, %edi; jb");
LOOP(down, ADD "sub $4, %rsi; cmp %rdi, %rsi; jg");
LOOP(down_unsigned, ADD "dec %esi; cmp %esi, %edi; jb");
LOOP(down_to_zero, "sub $1, %ecx;" ADD "jnz");
LOOP(up_to_zero, ADD "add $2, %rdi; jnz");
LOOP(to_constant, ADD "inc %rdi; cmp $-3, %rdi; jl");
LOOP(reading, ADD "mov (%rdi), %rax;" ADD "add $8, %rdi; cmp %rsi, %rdi; jne");
/* These only look as if their trips were known. */
LOOP(moving_limit, ADD "inc %rdi; dec %rsi; cmp %rsi, %rdi; jl");
LOOP(two_steps, "inc %rdi;" ADD "inc %rdi; cmp %rsi, %rdi; jl");
LOOP(late_step, ADD "cmp %rsi, %rdi; lea 1(%rdi), %rdi; jl");
LOOP(carry_of_cmp, ADD "cmp %rsi, %rdi; inc %rdi; jb");

static sigjmp_buf escape;

HANDLER(on_tick) { work(3); }

HANDLER(on_fault) {
    double sum;
    memcpy(&sum, ((ucontext_t *)context)->uc_mcontext.fpregs->_xmm, sizeof sum);
    tally(sum);
    siglongjmp(escape, 1);
}

static void run(Loop *loop, unsigned long index, unsigned long limit) { tally(loop(index, limit)); }

static void run_all(unsigned long start, long distance) {
    Loop *const ordered[] = {up_signed,    up_unsigned, low_half,  low_half_unsigned, down, down_unsigned,
                             moving_limit, two_steps,   late_step, carry_of_cmp};
    for (size_t it = 0; it < sizeof ordered / sizeof *ordered; it++) run(ordered[it], start, start + distance);
    run(to_constant, -distance, 0);
    if (distance <= 0) return;
    run(up, start, start + distance);
    run(down_to_zero, 0, distance + (1L << 40));
    run(up_to_zero, -2 * distance, 0);
}

int main(void) {
    const long end = (long)map_pages(2, RW) + PAGE;
    CHECK(mprotect((void *)end, PAGE, PROT_NONE) == 0);
    handle(SIGSEGV, on_fault, 0);
    handle(SIGALRM, on_tick, SA_RESTART);
    tick_every(300);
    for (volatile long round = 0; round < 12000; round++) {
        run_all(1L << 33 | 1 << 20, round % 211 - 10);
        run(reading, end - 8 * (round % 97 + 1), end);
        if (round % 1000 == 999) run_all(1 << 20, 40000 + round);
        /* A limit that has wrapped round is near, but the loop ends at once. */
        run(up_signed, INT64_MAX - 15, INT64_MIN + 16UL);
        run(up_unsigned, -32, 32);
        run(low_half, INT32_MAX - 9, INT32_MAX + 9UL);
        run(low_half_unsigned, UINT32_MAX - 9, 10);
        if (round % 20 == 0 && !sigsetjmp(escape, 1)) run(reading, end - 8 * (round % 7), end + 80);
    }
    tick_every(0);
}
