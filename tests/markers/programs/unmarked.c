/* Prints all that a preload would change. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

int main(void) {
    const char *preload = getenv("LD_PRELOAD");
    printf("LD_PRELOAD: %s\n", preload ? preload : "unset");
    char line[4096];
    for (FILE *maps = fopen("/proc/self/maps", "r"); maps && fgets(line, sizeof line, maps);)
        if (strstr(line, "rprof-other-markers")) return puts("a library of rprof's is loaded"), 1;
    return 0;
}
