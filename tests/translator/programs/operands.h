/* For programs that check bytes too. */
#pragma once

#include "check.h"
#include "rprof.h"

/* Runs `code` in a region. The test compares its bytes with those of a region that does nothing. */
#define MEASURE(name, code, ...)                                  \
    do {                                                          \
        rprof_begin(name);                                        \
        __asm__ volatile(code : : __VA_ARGS__ : CLOBBERS, "memory"); \
        rprof_end(name);                                          \
    } while (0)
#define CLOBBERS "rax", "rcx", "rsi", "rdi", "xmm0", "xmm1", "xmm2"

/* The first marker connects to rprof, which takes other work. */
static inline void measure_nothing(void) {
    rprof_begin("first");
    rprof_end("first");
    MEASURE("nothing", "", "i"(0));
}
