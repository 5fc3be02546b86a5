// Functions and loops whose counts are known. Line numbers are read from the marks.
#include <cstdio>
#include <vector>

namespace grid {

template <typename T>
__attribute__((always_inline)) inline T row_sum(const T *row, long columns) {
    T sum = 0;
    for (long j = 0; j < columns; j++) sum += row[j];  // inner
    return sum;
}

template <typename T>
__attribute__((noipa)) void relax(const T *cells, T *sums, long rows, long columns) {
    for (long i = 0; i < rows; i++) sums[i] = row_sum(cells + i * columns, columns) * T(0.5);  // outer
}

}  // namespace grid

int main() {
    const long rows = 50, columns = 70;
    std::vector<double> cells(rows * columns, 1.0), sums(rows);
    for (int step = 0; step < 60000; step++) grid::relax(cells.data(), sums.data(), rows, columns);
    std::printf("%g\n", sums[0]);
}
