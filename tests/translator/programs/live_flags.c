/* Every setting of the flags survives each kind of branch. */
#include "check.h"

long flags_after_branches(long flags);
__asm__("flags_after_branches:\n"
        "    push %rdi; popf; jmp 1f\n"
        "1:  jc 2f; nop\n"
        "2:  lea 3f(%rip), %rax; jmp *%rax\n"
        "3:  call 6f; lea 6f(%rip), %rax; call *%rax\n"
        "    mov $3, %ecx\n"
        "4:  mov (%rsp), %rax; loop 4b\n"
        "    mov $39, %eax; syscall\n"                                 /* getpid */
        "    mov $11, %eax; mov $0, %edi; mov $0, %esi; syscall\n"     /* munmap of nothing */
        "5:  pushf; pop %rax; cld; ret\n"
        "6:  addsd %xmm0, %xmm0; ret");

int main(void) {
    const long status_and_direction = 0xcd5;
    for (long flags = 0; flags <= status_and_direction; flags++) {
        if (flags & ~status_and_direction) continue;
        CHECK((flags_after_branches(flags) & status_and_direction) == flags);
        tally(2);
    }

    /* The carry is live round a loop of one block. */
    uint64_t words[100], left = 100, *at = words;
    memset(words, 0xff, sizeof words);
    words[99] = 0;
    __asm__ volatile("stc; 1: adcq $0, (%0); lea 8(%0), %0; dec %1; jnz 1b" : "+r"(at), "+r"(left) : : "memory");
    CHECK(words[98] == 0 && words[99] == 1);
}
