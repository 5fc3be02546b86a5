/* Ten FLOPs in a region, as a translation unit or a library. */
#include "rprof.h"

void part(void);

void part(void) {
    volatile double sum = 0;
    int i;
    rprof_begin("part");
    for (i = 0; i < 10; i++) sum = sum + 1;
    rprof_end("part");
}
