/* rerun HOW: behaves differently once it finds the file that its first run leaves. */
#include <fcntl.h>

#include "common.h"

int main(int argc, char **argv) {
    CHECK(argc == 2);
    int is_first = open("checkpoint", O_CREAT | O_EXCL, 0600) >= 0;
    if (!strcmp(argv[1], "status")) {
        work_in("solve", 1000);
        return is_first ? 0 : 3;
    } else if (!strcmp(argv[1], "calls")) {
        for (int i = 0; i < (is_first ? 5 : 4); i++) work_in("solve", 1000);
    } else if (!strcmp(argv[1], "restart")) {
        work_in("solve", is_first ? 400000000 : 20000000);
    } else if (!strcmp(argv[1], "cold")) {
        /* The same work, after a wait such as a cold file cache causes. */
        rprof_begin("solve");
        usleep(is_first ? 1000000 : 0);
        work(20000000);
        rprof_end("solve");
    }
    return 0;
}
