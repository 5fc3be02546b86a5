#include "rprof.h"
#include "work.h"

int main(void) {
    rprof_begin("solve");
    work(70);
    rprof_end("solve");
    return 0;
}
