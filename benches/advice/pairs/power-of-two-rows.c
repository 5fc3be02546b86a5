/* pad-arrays
 * -O2 -march=native -fno-tree-vectorize | -O2 -march=native -fno-tree-vectorize -DFIXED */
#include "pair.h"

enum { ROWS = 256, COLUMNS = 512 };
#ifdef FIXED
enum { PITCH = COLUMNS + 8 };
#else
enum { PITCH = COLUMNS };
#endif
static double *x;

KERNEL void scale_columns(long pitch, double *data) {
    EACH(j, COLUMNS) EACH(i, ROWS) data[i * pitch + j] += 1;
}

static void prepare(void) {
    x = array_of(ROWS * PITCH);
}

static void step(void) { EACH(r, 50) scale_columns(PITCH, x); }
