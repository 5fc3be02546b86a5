/* A fault's handler reads the exact context, and can edit it or mend the cause and retry. */
#include "check.h"

extern char load[], after_load[], divide[], after_divide[], invalid[], after_invalid[];
static unsigned char *page;
static volatile int faults;

HANDLER(skip_load) {
    CHECK(REGISTER(context, RIP) == (greg_t)load && info->si_addr == page);
    CHECK(REGISTER(context, RCX) == 12 && REGISTER(context, R11) == 34 && (REGISTER(context, EFL) & 1));
    REGISTER(context, RAX) = 56;
    REGISTER(context, RIP) = (greg_t)after_load;
}

HANDLER(skip_instruction) {
    char *at = signal == SIGFPE ? divide : invalid;
    CHECK(REGISTER(context, RIP) == (greg_t)at && info->si_addr == at);
    REGISTER(context, RIP) = (greg_t)(signal == SIGFPE ? after_divide : after_invalid);
    faults++;
}

HANDLER(open_page) {
    CHECK(mprotect((void *)((uintptr_t)info->si_addr & -PAGE), PAGE, RW) == 0);
    faults++;
}

int main(void) {
    page = map_pages(8, PROT_NONE);
    handle(SIGSEGV, skip_load, 0);
    long result;
    __asm__ volatile("mov $12, %%ecx; mov $34, %%r11d; stc; addsd %%xmm0, %%xmm0\n"
                     "load: mov (%1), %%rax; addsd %%xmm0, %%xmm0\n"
                     "after_load: adc $0, %%rax; addsd %%xmm0, %%xmm0"
                     : "=&a"(result) : "r"(page) : "rcx", "r11", "xmm0", "memory");
    CHECK(result == 57);
    tally(2);

    handle(SIGFPE, skip_instruction, 0);
    handle(SIGILL, skip_instruction, 0);
    __asm__ volatile("xor %%ecx, %%ecx; divide: div %%ecx; addsd %%xmm0, %%xmm0\n"
                     "after_divide: addsd %%xmm0, %%xmm0; invalid: ud2; after_invalid:"
                     ::: "rax", "rcx", "rdx", "xmm0", "memory");
    CHECK(faults == 2);
    tally(1);

    /* The stride puts each fault in another copy of the unrolled loop. */
    handle(SIGSEGV, open_page, 0);
    long steps = 8 * PAGE / 440;
    tally(2 * steps);
    __asm__ volatile("1: addsd %%xmm0, %%xmm0; addsd (%0), %%xmm0; add $440, %0; dec %1; jnz 1b"
                     : "+r"(page), "+r"(steps) : : "xmm0", "memory");
    CHECK(faults == 10);
}
