/* Generated code is rewritten in place, in each of the ways that JITs do it. */
#include "check.h"

enum { ROUNDS = 30, ALIGNMENT_CHECK = 1 << 18 };

static void rewrite(unsigned char *written, unsigned char *run, int flips) {
    for (int round = 0; round < ROUNDS; round++) {
        CHECK(!flips || mprotect(written, PAGE, RW) == 0);
        generate(written, round % 5, round);
        CHECK(!flips || mprotect(written, PAGE, RX) == 0);
        for (int call = 0; call < 3; call++) check_generated((Generated *)run, round % 5, round);
    }
}

int main(void) {
    unsigned char *code = map_pages(1, RWX);
    rewrite(code, code, 0);
    rewrite(code, code, 1);

    int file = memfd_create("code", 0);
    CHECK(ftruncate(file, PAGE) == 0);
    rewrite(mmap(0, PAGE, RW, MAP_SHARED, file, 0), mmap(0, PAGE, RX, MAP_SHARED, file, 0), 0);

    for (int round = 0; round < ROUNDS; round++) {
        unsigned char *fresh = map_pages(1, RW);
        generate(fresh, 2, round);
        CHECK(mprotect(fresh, PAGE, RX) == 0);
        CHECK(mremap(fresh, PAGE, PAGE, MREMAP_MAYMOVE | MREMAP_FIXED, code) == code);
        check_generated((Generated *)code, 2, round);
    }

    /* Checking for a change trips no alignment check. */
    code = map_pages(1, RWX);
    for (int offset = 0; offset < 8; offset++) {
        Generated *function = generate(code + offset, 5, offset);
        __builtin_ia32_writeeflags_u64(__builtin_ia32_readeflags_u64() | ALIGNMENT_CHECK);
        long result = function();
        __builtin_ia32_writeeflags_u64(__builtin_ia32_readeflags_u64() & ~ALIGNMENT_CHECK);
        CHECK(result == offset);
        tally(5);
    }

    /* A direct jump from one page to another, whose code changes. */
    code = map_pages(2, RWX);
    memcpy(code, "\xe9\xfb\x0f\x00\x00", 5);
    rewrite(code + PAGE, code, 0);
    rewrite(code + PAGE, code, 1);
}
