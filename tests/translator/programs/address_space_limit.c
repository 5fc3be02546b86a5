/* A program that limits its address space can use what it allowed, and no more. So can its children. */
#include "check.h"
#include <sys/resource.h>

enum { GIB = 1 << 30 };

static int can_map(size_t bytes) {
    void *start = mmap(0, bytes, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    return start != MAP_FAILED && munmap(start, bytes) == 0;
}

int main(int count, char **arguments) {
    CHECK(count > 1 || setrlimit(RLIMIT_AS, &(struct rlimit){GIB, GIB}) == 0);
    CHECK(can_map(GIB / 2) && !can_map(GIB));
    work(1000);
    if (count > 1) return 0;
    pid_t child = fork();
    CHECK(child || execl(arguments[0], arguments[0], "child", NULL) == 0);
    CHECK(wait_for(child, 0) == 0);
}
