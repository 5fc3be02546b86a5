/* Walks one column of a matrix with rows of 4 KiB, which lies in a single set of L1. */
#include <stdlib.h>
#include <string.h>

__attribute__((noipa)) static double walk(const double *cell, long rows) {
    double sum = 0;
    for (long row = 0; row < rows; row++) sum += cell[row * 512];
    return sum;
}

int main(int argc, char **argv) {
    const long rows = 8192;
    double *matrix = aligned_alloc(4096, rows * 4096), sum = 0;
    memset(matrix, 0, rows * 4096);
    for (int sweep = 0; sweep < 300; sweep++) sum += walk(matrix + atoi(argv[argc - 1]), rows);
    return sum != 0;
}
