// Regions that end with their scope, even when an exception ends it.
extern "C" {
#include "rprof.h"
}

#include <cstdio>
#include <stdexcept>

static volatile double sum;

static void part() {
    rprof::Region region{std::string("pa") + "rt"};
    for (int i = 0; i < 10; i++) sum = sum + 1;
    throw std::runtime_error("done");
}

int main() {
    rprof::Region region{"main"};
    try {
        part();
    } catch (const std::exception &error) {
        sum = sum + 1;
        std::puts(error.what());
    }
}
