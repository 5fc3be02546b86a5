/* quits HOW: leaves its region by exit, by _exit, or else at its end. */
#include <string.h>

#include "../run/programs/common.h"

int main(int argc, char **argv) {
    CHECK(argc == 2);
    rprof_begin("solve");
    if (strcmp(argv[1], "exit") == 0) exit(0);
    if (strcmp(argv[1], "_exit") == 0) _exit(0);
    usleep(20000);
    rprof_end("solve");
    return 0;
}
