/* A JIT flips its pages so often that fresh counters for each translation would run out. */
#include "check.h"

int main(void) {
    enum { BLOCKS = 2000 };
    unsigned char *code = map_pages(1, RW);
    for (int i = 0; i < BLOCKS; i++) memcpy(code + 2 * i, "\xeb\x00", 2); /* jmp to the next */
    generate(code + 2 * BLOCKS, 3, 4);
    for (int round = 0; round < 80; round++) {
        CHECK(mprotect(code, PAGE, RX) == 0);
        check_generated((Generated *)code, 3, 4);
        CHECK(mprotect(code, PAGE, RW) == 0);
    }
}
