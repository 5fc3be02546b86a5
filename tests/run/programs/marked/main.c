/* Strict C, with markers in two translation units. */
#include "rprof.h"

#include <errno.h>
#include <stdio.h>

void part(void);

int main(void) {
    volatile double sum = 0;
    int error;
    errno = EDOM;
    rprof_begin("main");
    error = errno;
    sum = sum + 1;
    part();
    rprof_end("main");
    puts(error == EDOM ? "done" : "errno changed");
    return 0;
}
