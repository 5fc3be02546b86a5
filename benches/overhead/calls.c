/* calls KIND: code that is dense with calls or short loops, and so costs most to count. */
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define KERNEL __attribute__((noipa)) static

enum { N = 4096 };
static double values[5 * N];
static int order[N];

KERNEL double twice(double x) { return 2 * x; }
KERNEL double square(double x) { return x * x; }
KERNEL double next(double x) { return x + 1; }

KERNEL double virtual_calls(void) {
    double (*const methods[])(double) = {twice, square, next}, sum = 0;
    for (int round = 0; round < 45000; round++)
        for (int i = 0; i < N; i++) sum += methods[i / 7 % 3](values[i]);
    return sum;
}

KERNEL int compare(const void *a, const void *b) {
    double x = values[*(const int *)a], y = values[*(const int *)b];
    return (x > y) - (x < y);
}

KERNEL double callbacks(void) {
    for (int round = 0; round < 1800; round++) {
        for (int i = 0; i < N; i++) order[i] = (i * 769 + round) % N;
        qsort(order, N, sizeof *order, compare);
    }
    return order[0];
}

KERNEL double libm(void) {
    double sum = 0;
    for (int round = 0; round < 12000; round++)
        for (int i = 0; i < N; i++) sum += exp(values[i]) + sin(values[i] + round % 2);
    return sum;
}

KERNEL double fibonacci(int n) { return n < 2 ? n : fibonacci(n - 1) + fibonacci(n - 2); }
KERNEL double recursion(void) { return fibonacci(41); }

KERNEL double rows_of(int width) {
    double sum = 0;
    for (int round = 0; round < 45000; round++)
        for (int row = 0; row < N; row++) {
            double product = 0;
            for (int at = 0; at < width; at++) product += values[row * width + at] * values[at];
            sum += product;
        }
    return sum;
}
KERNEL double short_rows(void) { return rows_of(5); }

int main(int argc, char **argv) {
    const char *names[] = {"virtual-calls", "callbacks", "libm-calls", "recursion", "short-rows"};
    double (*const kinds[])(void) = {virtual_calls, callbacks, libm, recursion, short_rows};
    for (int i = 0; i < 5 * N; i++) values[i] = drand48();
    for (int kind = 0; kind < 5; kind++)
        if (argc == 2 && !strcmp(argv[1], names[kind])) return printf("%g\n", kinds[kind]()) < 0;
    return 2;
}
