/* String instructions count the elements that they reach, in either direction and across a fault. */
#include "operands.h"

static char from[1000], to[1000];

HANDLER(open_page) { mprotect((void *)((uintptr_t)info->si_addr & -PAGE), PAGE, RW); }

int main(void) {
    measure_nothing();
    MEASURE("fill: loads 0, stores 800", "lea %0, %%rdi; mov $-1, %%rax; mov $100, %%ecx; rep stosq", "m"(from));
    MEASURE("none: loads 0, stores 0", "xor %%ecx, %%ecx; rep movsb", "i"(0));
    MEASURE("scan: loads 801, stores 0", "lea %0, %%rdi; xor %%eax, %%eax; mov $-1, %%rcx; repne scasb", "m"(from));
    MEASURE("copy down: loads 500, stores 500", "lea %0, %%rdi; lea %1, %%rsi; mov $500, %%ecx; std; rep movsb; cld",
            "m"(to[499]), "m"(from[499]));
    MEASURE("compare: loads 1002, stores 0", "lea %0, %%rdi; lea %1, %%rsi; mov $999, %%ecx; repe cmpsb", "m"(to), "m"(from));
    CHECK(to[0] == -1 && to[499] == -1 && to[500] == 0);

    unsigned char *pages = map_pages(3, PROT_NONE);
    handle(SIGSEGV, open_page, 0);
    MEASURE("faulting", "mov %0, %%rdi; mov $7, %%eax; mov $12288, %%ecx; addsd %%xmm0, %%xmm0; rep stosb", "r"(pages));
    tally(1);
    CHECK(pages[0] == 7 && pages[3 * PAGE - 1] == 7);
}
