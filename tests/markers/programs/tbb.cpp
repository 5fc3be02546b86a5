// It has no markers, but TBB has ITT inside.
#include <tbb/parallel_for.h>

int main() {
    static int cells[1000];
    tbb::parallel_for(0, 1000, [](int i) { cells[i] = 1; });
    return cells[999] != 1;
}
