/* Does exactly `flops` FLOPs, all by one instruction, which a breakpoint at `one_flop` can count. */
#pragma once

#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define CHECK(condition) ((condition) ? (void)0 : (fprintf(stderr, "failed: %s\n", #condition), abort()))

__asm__(".text\n.globl work, one_flop\n.type work, @function\n"
        "work: pxor %xmm0, %xmm0\none_flop: addsd %xmm0, %xmm0\ndec %rdi\njnz one_flop\nret\n"
        ".size work, . - work");
void work(long flops);

static inline void on_another_thread(void *(*body)(void *)) {
    pthread_t thread;
    CHECK(pthread_create(&thread, NULL, body, NULL) == 0 && pthread_join(thread, NULL) == 0);
}
