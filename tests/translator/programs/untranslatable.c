/* Does something that rprof cannot follow, named by the argument, and carries on. Only the work
 * before it and that of another thread is tallied. */
#include "check.h"
#include "rprof.h"
#include <asm/prctl.h>
#include <setjmp.h>

static sigjmp_buf recovered;

HANDLER(recover) { siglongjmp(recovered, 1); }

static void *leave_the_cache(void *how) {
    static long word = 42, seen;
    work(100);
    if (strcmp(how, "gs") == 0) {
        CHECK(syscall(SYS_arch_prctl, ARCH_SET_GS, &word) == 0);
        __asm__ volatile("mov %%gs:0, %0" : "=r"(seen));
        CHECK(seen == 42);
    } else if (strcmp(how, "far") == 0) {
        __asm__ volatile("sub $128, %%rsp; mov %%cs, %%eax; push %%rax; lea 1f(%%rip), %%rax; push %%rax; lretq\n"
                         "1: add $128, %%rsp" ::: "rax");
    } else if (strcmp(how, "rseq") == 0) {
        __asm__ volatile(".pushsection __rseq_cs, \"aw\"; .balign 32; 3: .quad 0, 1f, 2f - 1f, 2f; .popsection\n"
                         "lea 3b(%%rip), %%rax; mov %%rax, %0; 1: nop; 2:" : "=m"(seen) : : "rax");
    } else if (strcmp(how, "step") == 0) {
        handle(SIGTRAP, recover, 0);
        if (!sigsetjmp(recovered, 1)) {
            __asm__ volatile("sub $128, %rsp; pushf; orl $0x100, (%rsp); popf; nop; nop; add $128, %rsp");
            CHECK(!"stepped");
        }
    } else {
        handle(SIGSEGV, recover, 0);
        if (!sigsetjmp(recovered, 1)) rprof_begin((char *)map_pages(1, PROT_NONE));
    }
    /* Faults and children still work. */
    handle(SIGSEGV, recover, 0);
    if (!sigsetjmp(recovered, 1)) *(volatile char *)map_pages(1, PROT_NONE) = 0;
    pid_t child = fork();
    if (!child) _exit(0);
    CHECK(wait_for(child, 0) == 0);
    return 0;
}

int main(int count, char **arguments) {
    CHECK(count == 2);
    join(start_thread(leave_the_cache, arguments[1]));
    work(1000);
}
