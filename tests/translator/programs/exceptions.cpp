// Exceptions unwind through many frames, and out of a signal handler.
#include "check.h"
#include <stdexcept>

static int destroyed;

struct Guard {
    ~Guard() {
        work(2);
        destroyed++;
    }
};

__attribute__((noipa)) static void descend(int depth, volatile int *address) {
    Guard guard;
    if (depth > 0) return descend(depth - 1, address);
    if (*address) throw std::runtime_error("thrown");
}

HANDLER(throw_fault) { throw std::runtime_error("fault"); }

int main() {
    handle(SIGSEGV, throw_fault, SA_NODEFER);
    int caught = 0, yes = 1;
    for (int round = 0; round < 20; round++) {
        try {
            descend(9, round % 2 ? &yes : nullptr);
        } catch (const std::runtime_error &error) {
            caught += strcmp(error.what(), round % 2 ? "thrown" : "fault") == 0;
        }
    }
    CHECK(caught == 20 && destroyed == 200);
}
