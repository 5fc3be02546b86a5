/* A vfork child works in its parent's memory, then exits or runs a program. */
#include "check.h"

static volatile int touched;

__attribute__((noipa)) static int spawn(char *program) {
    pid_t child = vfork();
    if (child) return WEXITSTATUS(wait_for(child, 0));
    work(100);
    touched++;
    execl(program, program, "child", NULL);
    _exit(4);
}

int main(int count, char **arguments) {
    work(1000);
    if (count > 1) return 3;
    CHECK(spawn(arguments[0]) == 3 && spawn("/no/such/program") == 4 && touched == 2);
    work(10);
}
