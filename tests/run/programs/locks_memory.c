/* Locks all its memory with the flags given, and prints the result and how much is locked. */
#include <sys/mman.h>

#include "common.h"

int main(int count, char **arguments) {
    static char line[256], untouched[1 << 20] __attribute__((aligned(4096)));
    unsigned char is_resident;
    CHECK(count == 2);
    FILE *status = fopen("/proc/self/status", "r");
    CHECK(mmap(NULL, 1 << 16, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0) != MAP_FAILED);
    work_in("before", 10);
    int result = mlockall(atoi(arguments[1]));
    CHECK(mmap(NULL, 1 << 16, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0) != MAP_FAILED);
    work_in("after", 100);
    CHECK(mincore(untouched + sizeof untouched / 2, 1, &is_resident) == 0);
    while (fgets(line, sizeof line, status) && strncmp(line, "VmLck", 5)) {}
    printf("%d %d %d\n", result, is_resident & 1, atoi(line + 6));
    return 0;
}
