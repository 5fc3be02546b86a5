/* What a freestanding x86-64 runtime needs in place of a C library. */
#pragma once

typedef unsigned char u8;
typedef unsigned short u16;
typedef unsigned int u32;
typedef unsigned long u64;
typedef long i64;

#define likely(condition) __builtin_expect(!!(condition), 1)
#define unlikely(condition) __builtin_expect(!!(condition), 0)
#define COLD __attribute__((cold, noinline))
#define ENTRY __attribute__((used))

enum {
    SYS_mmap = 9,
    SYS_mprotect = 10,
    SYS_munmap = 11,
    SYS_brk = 12,
    SYS_rt_sigaction = 13,
    SYS_pwrite64 = 18,
    SYS_sched_yield = 24,
    SYS_mremap = 25,
    SYS_madvise = 28,
    SYS_getpid = 39,
    SYS_clone = 56,
    SYS_mlockall = 151,
    SYS_arch_prctl = 158,
    SYS_setrlimit = 160,
    SYS_gettid = 186,
    SYS_futex = 202,
    SYS_clock_gettime = 228,
    SYS_prlimit64 = 302,
    SYS_pkey_mprotect = 329,
};

typedef struct {
    i64 seconds, nanoseconds;
} Timespec;

/* What a hook returns, in rax and rdx: the calling thread's own label, and the time of the call. */
typedef struct {
    u64 label, now;
} Labelled;

static inline i64 syscall6(u64 number, u64 a, u64 b, u64 c, u64 d, u64 e, u64 f) {
    register u64 r10 __asm__("r10") = d, r8 __asm__("r8") = e, r9 __asm__("r9") = f;
    __asm__ volatile("syscall"
                     : "+a"(number)
                     : "D"(a), "S"(b), "d"(c), "r"(r10), "r"(r8), "r"(r9)
                     : "rcx", "r11", "memory");
    return number;
}

static inline i64 syscall3(u64 number, u64 a, u64 b, u64 c) {
    return syscall6(number, a, b, c, 0, 0, 0);
}

static inline u64 nanoseconds(i64 clock) {
    Timespec time = {0, 0};
    syscall3(SYS_clock_gettime, clock, (u64)&time, 0);
    return time.seconds * 1000000000 + time.nanoseconds;
}

/* Matches Clock::now. */
static inline u64 ticks(u64 uses_tsc) {
    enum { CLOCK_MONOTONIC = 1 };
    return likely(uses_tsc) ? __builtin_ia32_rdtsc() : nanoseconds(CLOCK_MONOTONIC);
}

static inline void fence(void) { __atomic_thread_fence(__ATOMIC_SEQ_CST); }
