/* Asks for a shadow stack as the C library does, and prints the error. */
#include <errno.h>
#include <stdio.h>
#include <sys/syscall.h>
#include <unistd.h>

int main(void) {
    enum { ARCH_SHSTK_ENABLE = 0x5001, SHSTK = 1 };
    printf("%d", syscall(SYS_arch_prctl, ARCH_SHSTK_ENABLE, SHSTK) ? errno : 0);
    return 0;
}
