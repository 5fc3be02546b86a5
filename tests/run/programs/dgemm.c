/* Multiplies two 2000 x 2000 matrices with the system's BLAS. */
#include "common.h"

void dgemm_(const char *, const char *, const int *, const int *, const int *, const double *, const double *,
            const int *, const double *, const int *, const double *, double *, const int *);

int main(void) {
    int n = 2000;
    double one = 1, zero = 0, *a = malloc(n * n * sizeof *a), *product = malloc(n * n * sizeof *a);
    for (int i = 0; i < n * n; i++) a[i] = 1;
    rprof_begin("dgemm");
    dgemm_("N", "N", &n, &n, &n, &one, a, &n, a, &n, &zero, product, &n);
    rprof_end("dgemm");
    for (int i = 0; i < n * n; i++) CHECK(product[i] == n);
    return 0;
}
