/* A shared library with a marker of its own. */
#include "rprof.h"

double marked_sum(long terms) {
    double sum = 0;
    rprof_begin("library");
    for (long i = 1; i <= terms; i++) sum = sum * 0.5 + (double)i;
    rprof_end("library");
    return sum;
}
