/* walks MILLISECONDS WALK...: each WALK is a region, "KIND ROWS PITCH OFFSET WIDTH STORES", in doubles.
 * A walk repeats for so long, and for a number of accesses at least. */
#include <immintrin.h>

#include "common.h"

#define KERNEL __attribute__((noipa)) static

enum { LEAST_ACCESSES = 400000, MOST_ROWS = 1 << 17, BYTES = 40 << 20 };

typedef struct {
    long rows, pitch, width, stores;
    double *cells;
    int *list;
} Walk;

KERNEL double halved(double value) { return value / 2; }

KERNEL double column(Walk it) {
    double sum = 0;
    if (it.stores)
        for (long row = 0; row < it.rows; row++) it.cells[row * it.pitch] += 1;
    else
        for (long row = 0; row < it.rows; row++) sum += it.cells[row * it.pitch];
    return sum;
}

KERNEL double branch(Walk it) {
    double sum = 0;
    for (long row = 0; row < it.rows; row++) {
        if (it.cells[row * it.pitch] < 0) puts("negative");
        sum += it.cells[row * it.pitch];
        if (it.stores) it.cells[row * it.pitch] = 1;
    }
    return sum;
}

KERNEL double call(Walk it) {
    double sum = 0;
    for (long row = 0; row < it.rows; row++) sum += halved(it.cells[row * it.pitch]);
    return sum;
}

KERNEL double panel(Walk it) {
    double sum = 0;
    for (double *row = it.cells; row < it.cells + it.rows * it.pitch; row += it.pitch)
        for (long at = 0; at < it.width; at++) {
            sum += row[at];
            if (it.stores) row[at] = 1;
        }
    return sum;
}

/* Three fields of a structure of `pitch` doubles. */
KERNEL double fields(Walk it) {
    for (double *row = it.cells; row < it.cells + it.rows * it.pitch; row += it.pitch)
        if (row[1] >= 0) row[0] = row[1] + row[it.width];
    return 0;
}

KERNEL double list(Walk it) {
    double sum = 0;
    for (long row = 0; row < it.rows; row++) sum += it.cells[it.list[row]];
    return sum;
}

__attribute__((target("avx2"))) KERNEL double gather(Walk it) {
    __m256d sum = _mm256_setzero_pd();
    for (long row = 0; row + 4 <= it.rows; row += 4)
        sum += _mm256_i32gather_pd(it.cells, _mm_loadu_si128((void *)(it.list + row)), 8);
    return sum[0];
}

static double milliseconds(void) {
    struct timespec now;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    return now.tv_sec * 1e3 + now.tv_nsec * 1e-6;
}

static void shuffle_rows(Walk it) {
    for (long row = 0; row < it.rows; row++) {
        long other = random() % (row + 1);
        it.list[row] = it.list[other];
        it.list[other] = row * it.pitch;
    }
}

static int argc;
static char **argv;

static void walk_all(void) {
    double (*const kinds[])(Walk) = {column, branch, call, panel, fields, list, gather};
    /* At fixed addresses, so that each run samples the same lines. */
    static _Alignas(4096) double cells[BYTES / sizeof(double)];
    static _Alignas(4096) int rows[MOST_ROWS];
    memset(cells, 0, BYTES);
    for (int argument = 2; argument < argc; argument++) {
        long kind, offset;
        Walk it = {.list = rows};
        const char *name = argv[argument];
        CHECK(sscanf(name, "%ld %ld %ld %ld %ld %ld", &kind, &it.rows, &it.pitch, &offset, &it.width, &it.stores) == 6);
        CHECK(it.rows <= MOST_ROWS && 8 * (offset + it.rows * it.pitch + it.width) < BYTES);
        it.cells = cells + offset;
        shuffle_rows(it);
        long sweeps = LEAST_ACCESSES / it.rows / (kinds[kind] == panel ? it.width : 1) + 1;
        for (long sweep = 0; sweep < sweeps + 4; sweep++) kinds[kind](it);
        double end = milliseconds() + atof(argv[1]);
        rprof_begin(name);
        do
            for (long sweep = 0; sweep < sweeps; sweep++) kinds[kind](it);
        while (milliseconds() < end);
        rprof_end(name);
    }
}

int main(int count, char **arguments) {
    argc = count, argv = arguments;
    on_aligned_stack(walk_all);
    return 0;
}
