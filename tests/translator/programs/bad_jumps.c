/* A jump to what cannot run faults there, and the program is still counted afterwards. */
#include "check.h"
#include <setjmp.h>

static sigjmp_buf recovered;
static void *volatile target;

HANDLER(on_fault) {
    CHECK(REGISTER(context, RIP) == (greg_t)target && info->si_addr == target);
    work(5);
    siglongjmp(recovered, signal);
}

static void jump_to(void *address, int signal) {
    target = address;
    int got = sigsetjmp(recovered, 1);
    if (!got) ((Generated *)target)();
    CHECK(got == signal);
    work(100);
}

int main(void) {
    handle(SIGSEGV, on_fault, 0);
    handle(SIGILL, on_fault, 0);
    unsigned char *code = map_pages(1, RW);
    Generated *function = generate(code, 1, 7);
    for (int i = 0; i < 100; i++) jump_to(0, SIGSEGV);
    jump_to(code, SIGSEGV);
    code[100] = 0x06; /* push es, which 64-bit code lacks */
    CHECK(mprotect(code, PAGE, RX) == 0);
    check_generated(function, 1, 7);
    jump_to(code + 100, SIGILL);
    CHECK(munmap(code, PAGE) == 0);
    jump_to(code, SIGSEGV);
}
