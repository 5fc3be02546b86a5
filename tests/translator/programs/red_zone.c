/* Nothing below the stack pointer changes across branches, system calls and signals. */
#include "check.h"

static volatile int ticks;

HANDLER(on_tick) { ticks++; }

long red_zone_survives(void);
__asm__("red_zone_survives:\n"
        "    mov $-16, %rdx\n"
        "1:  mov %rdx, (%rsp, %rdx, 8); inc %rdx; jnz 1b\n"
        "    lea 2f(%rip), %rax; jmp *%rax\n"
        "2:  mov $11, %eax; xor %edi, %edi; xor %esi, %esi; syscall\n" /* munmap of nothing */
        "    mov $39, %eax; syscall\n"                                 /* getpid */
        "    mov $5000, %ecx\n"
        "3:  addsd %xmm0, %xmm0; loop 3b\n"
        "    mov $-16, %rdx\n"
        "4:  cmp %rdx, (%rsp, %rdx, 8); jne 5f; inc %rdx; jnz 4b\n"
        "5:  sete %al; movzbl %al, %eax; ret");

int main(void) {
    handle(SIGALRM, on_tick, 0);
    tick_every(300);
    while (ticks < 50) {
        CHECK(red_zone_survives());
        tally(5000);
    }
}
