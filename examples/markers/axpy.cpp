// c++ -O2 -IDIR axpy.cpp -o axpy && rprof run -- ./axpy
//
// "axpy" does 2 FLOPs for each of 100,000 elements in each of 100 calls: 20,000,000.
#include <cstdio>
#include <numeric>
#include <vector>

#include "rprof.h"

static void axpy(double a, const std::vector<double> &x, std::vector<double> &y) {
    rprof::Region region{"axpy"};
    for (std::size_t i = 0; i < x.size(); i++) y[i] += a * x[i];
}

int main() {
    std::vector<double> x(100000), y(x.size());
    std::iota(x.begin(), x.end(), 0);
    for (int step = 0; step < 100; step++) axpy(3, x, y);
    std::printf("%.0f\n", y.back());
}
