// A stand-in for libcusparse.so: y = alpha A x in CSR, at half the stand-in GPU's bandwidth.
#include <stdint.h>
#include <stdlib.h>

enum { SUCCESS = 0, INVALID_VALUE = 3 };
enum { INDEX_32I = 2, REAL_64F = 1 };

struct Matrix {
    int64_t rows, entries;
    const int *starts, *columns;
    const double *values;
};

void pass_time(size_t bytes);

int cusparseGetProperty(int kind, int *value) { return *value = kind ? 3 : 12, SUCCESS; }
int cusparseCreate(void **handle) { return *handle = malloc(1), SUCCESS; }
int cusparseDestroy(void *handle) { return free(handle), SUCCESS; }
int cusparseDestroySpMat(void *matrix) { return free(matrix), SUCCESS; }
int cusparseDestroyDnVec(void *vector) { return vector ? SUCCESS : INVALID_VALUE; }

int cusparseCreateDnVec(double **vector, int64_t size, double *values, int type) {
    *vector = values;
    return size > 0 && type == REAL_64F ? SUCCESS : INVALID_VALUE;
}

int cusparseCreateCsr(struct Matrix **matrix, int64_t rows, int64_t cols, int64_t entries,
                      int *starts, int *columns, double *values, int start_type, int column_type,
                      int base, int type) {
    *matrix = malloc(sizeof **matrix);
    **matrix = (struct Matrix){rows, entries, starts, columns, values};
    int is_plain = start_type == INDEX_32I && column_type == INDEX_32I && type == REAL_64F && !base;
    return is_plain && entries <= rows * cols ? SUCCESS : INVALID_VALUE;
}

#define PRODUCT                                                                                    \
    void *handle, int transpose, const double *alpha, const struct Matrix *a, const double *x,     \
        const double *beta, double *y, int type, int algorithm
#define IS_PLAIN (handle && !transpose && *alpha == 1 && a && x && !*beta && y && type && !algorithm)

int cusparseSpMV_bufferSize(PRODUCT, size_t *bytes) {
    *bytes = 64;
    return IS_PLAIN ? SUCCESS : INVALID_VALUE;
}

int cusparseSpMV_preprocess(PRODUCT, char *scratch) {
    scratch[63] = 1;
    return IS_PLAIN ? SUCCESS : INVALID_VALUE;
}

int cusparseSpMV(PRODUCT, char *scratch) {
    for (int64_t row = 0; row < a->rows; row++) {
        y[row] = 0;
        for (int at = a->starts[row]; at < a->starts[row + 1]; at++)
            y[row] += a->values[at] * x[a->columns[at]];
    }
    pass_time(12 * a->entries + 20 * a->rows);
    return IS_PLAIN && scratch[63] == 1 ? SUCCESS : INVALID_VALUE;
}
