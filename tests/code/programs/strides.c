/* Strides that visit few cache sets, in code that is no simple loop. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "rprof.h"

enum { ROWS = 8192, PITCH = 512, SWEEPS = 300, PANEL_SWEEPS = 10, SIDE = 2048, TILE = 32 };

__attribute__((noipa)) static double checked_walk(const double *cell) {
    double sum = 0;
    for (long row = 0; row < ROWS; row++) {
        if (__builtin_expect(cell[row * PITCH] < 0, 0)) puts("negative");
        sum += cell[row * PITCH];
    }
    return sum;
}

__attribute__((noipa)) static void transpose(double *restrict to, const double *restrict from, long side) {
    for (long top = 0; top < side; top += TILE)
        for (long left = 0; left < side; left += TILE)
            for (long i = top; i < top + TILE; i++)
                for (long j = left; j < left + TILE; j++) to[j * side + i] = from[i * side + j];
}

__attribute__((noipa)) static double indexed_walk(const double *cell, const int *offsets) {
    double sum = 0;
    for (long row = 0; row < ROWS; row++) sum += cell[offsets[row]];
    return sum;
}

__attribute__((noipa)) static double run_sum(const double *cell, long length) {
    double sum = 0;
    for (long at = 0; at < length; at++) sum += cell[at];
    return sum;
}

/* The first doubles of rows that are a power of two apart. */
static double walk_panel(const char *name, const double *cell, long width) {
    double sum = 0;
    rprof_begin(name);
    for (int sweep = 0; sweep < PANEL_SWEEPS; sweep++)
        for (long row = 0; row < ROWS - 1; row++) sum += run_sum(cell + row * PITCH, width);
    rprof_end(name);
    return sum;
}

/* All of the data, in rows of eight lines whose first is read apart from the rest. */
static double walk_edges(const char *name, const double *cell) {
    double sum = 0;
    rprof_begin(name);
    for (int sweep = 0; sweep < PANEL_SWEEPS; sweep++)
        for (long row = 0; row < 8 * (ROWS - 1); row++) sum += cell[row * 64] + run_sum(cell + row * 64 + 8, 56);
    rprof_end(name);
    return sum;
}

static double overlap(const char *name, const double *cell) {
    double sum = 0;
    rprof_begin(name);
    for (long row = 0; row < ROWS - 1; row++)
        for (long skip = 0; skip < 64; skip += 8) sum += run_sum(cell + row * PITCH + skip, 64 - skip);
    rprof_end(name);
    return sum;
}

/* Rows of three lines that follow one another. */
static double short_rows(const char *name, const double *cell) {
    double sum = 0;
    rprof_begin(name);
    for (long row = 0; row < 21 * ROWS; row++) sum += run_sum(cell + 24 * row, 24);
    rprof_end(name);
    return sum;
}

static void clear_panel(const char *name, double *cell) {
    rprof_begin(name);
    for (long row = 0; row < ROWS - 1; row++) {
        void *to = cell + row * PITCH;
        long count = 32;
        __asm__ volatile("rep stosq" : "+D"(to), "+c"(count) : "a"(0L) : "memory");
    }
    rprof_end(name);
}

__attribute__((noipa)) static void run_fill(double *cell, long length, double value) {
    for (long at = 0; at < length; at++) cell[at] = value;
}

static void fill_panel(const char *name, double *cell) {
    rprof_begin(name);
    for (long row = 0; row < ROWS - 1; row++) run_fill(cell + row * PITCH, 32, 0);
    rprof_end(name);
}

static double walk_column(const char *name, const double *cell) {
    double sum = 0;
    rprof_begin(name);
    for (int sweep = 0; sweep < SWEEPS; sweep++) sum += checked_walk(cell);
    rprof_end(name);
    return sum;
}

int main(void) {
    const size_t bytes = sizeof(double) * SIDE * SIDE;
    double *a = memset(aligned_alloc(4096, bytes), 0, bytes), *b = memset(aligned_alloc(4096, bytes), 0, bytes);
    double sum = walk_column("column 0", a) + walk_column("column 168", a + 168);
    static int offsets[ROWS];
    for (int row = 0; row < ROWS; row++) offsets[row] = row * PITCH;
    rprof_begin("indexed column");
    for (int sweep = 0; sweep < SWEEPS; sweep++) sum += indexed_walk(a + 168, offsets);
    rprof_end("indexed column");
    sum += walk_panel("panel 0", a, 32) + walk_panel("panel 160", a + 160, 32);
    sum += walk_panel("panel 168", a + 168, 32);
    sum += walk_panel("wide panel", a, 192) + walk_edges("edges", a + 168);
    sum += overlap("overlap", b + 160);
    clear_panel("cleared panel", a + 160);
    fill_panel("filled panel", b);
    sum += short_rows("short rows", a);
    rprof_begin("transpose");
    for (int sweep = 0; sweep < 4; sweep++) transpose(b, a, SIDE);
    rprof_end("transpose");
    return sum != 0;
}
