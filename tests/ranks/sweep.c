/* Reads 4 MB over and over: that fits the test machine's L3, but not a quarter of it. */
#include "../run/programs/common.h"

enum { WORDS = 1 << 19, PASSES = 400 };
static volatile long words[WORDS];

int main(void) {
    for (long at = 0; at < WORDS; at++) words[at] = at;
    for (int pass = 0; pass < PASSES; pass++) {
        rprof_begin("sweep");
        for (long at = 0; at < WORDS; at++) (void)words[at];
        rprof_end("sweep");
    }
}
