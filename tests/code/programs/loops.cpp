// Loops that a compiler splits up and inlines. CHANGED fuses two of them and edits another.
#include "site-packages/arrays.hpp"

enum { N = 2003, STEPS = 20000 };
static double a[N], b[N], c[N];

__attribute__((noipa)) static void step(int n) {
#ifndef CHANGED
    for (int i = 0; i < n; i++) // first
        a[i] = b[i] + c[i];
    for (int i = 0; i < n; i++) // second
        b[i] = (a[i] * 0.1 + 0.2) * a[i] + 0.3;
#else
    for (int i = 0; i < n; i++) { // fused
        double sum = b[i] + c[i];
        b[i] = (sum * 0.1 + 0.2) * sum + 0.3;
    }
#endif
    for (int i = 0; // untouched
         i < n; i++) {
        c[i] = 1 / (b[i] + 2);
    }
}

__attribute__((noipa)) static void solve(int n) {
    for (int time = 0; time < STEPS; time++) { // steps
        step(n);
        add(a, b, n);    // add
        divide(a, c, n); // divide
    }
}

int main() { solve(N); }
