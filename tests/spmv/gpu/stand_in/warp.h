// Runs CUDA kernels on the CPU, one warp at a time, with a fiber for each lane.
//
// The lanes take turns from one shuffle to the next. Loads and multiply-adds are counted, and
// go through a toy cache, so that a launch can be given a made-up time.

#include <math.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <ucontext.h>

enum { LANES = 32, SECTOR = 32, L1_SECTORS = 1024, L2_BYTES = 16 << 10 };

static struct {
    unsigned x;
} threadIdx, blockIdx, blockDim, gridDim;

static struct Tally {
    double f64_flops, f32_flops, l2_bytes, memory_bytes;
    // The most loads that one thread made.
    unsigned steps;
} tally;

static struct Lane {
    void *resume[5];
    unsigned shuffles, loads;
    int is_done;
    // Two sets, since a lane offers its next value before later lanes have read its last.
    double offered[2];
    char stack[1 << 16];
} lanes[LANES];

static unsigned lane_now, warp_now;
static void *scheduler[5];
static void (*thread_body)(void);

// swapcontext makes a system call, which would take most of the tests' time.
__attribute__((noinline, noipa)) static void jump(void **to) { __builtin_longjmp(to, 1); }

__attribute__((noinline, noipa)) static void pass(void **from, void **to) {
    if (!__builtin_setjmp(from))
        jump(to);
}

static void yield(void) { pass(lanes[lane_now].resume, scheduler); }

static void serve(void) {
    for (;;) {
        yield();
        thread_body();
        lanes[lane_now].is_done = 1;
    }
}

static void start_lanes(void) {
    static ucontext_t context;
    for (lane_now = 0; lane_now < LANES; lane_now++) {
        getcontext(&context);
        context.uc_stack.ss_sp = lanes[lane_now].stack;
        context.uc_stack.ss_size = sizeof lanes[0].stack;
        makecontext(&context, serve, 0);
        if (!__builtin_setjmp(scheduler))
            setcontext(&context);
    }
}

static void run_warp(unsigned first_thread) {
    warp_now++;
    for (unsigned lane = 0; lane < LANES; lane++)
        lanes[lane].shuffles = lanes[lane].loads = lanes[lane].is_done = 0;
    for (unsigned done = 0; done < LANES;) {
        done = 0;
        for (lane_now = 0; lane_now < LANES; lane_now++) {
            threadIdx.x = first_thread + lane_now;
            if (!lanes[lane_now].is_done)
                pass(scheduler, lanes[lane_now].resume);
            done += lanes[lane_now].is_done;
        }
    }
    for (unsigned lane = 0; lane < LANES; lane++) {
        if (lanes[lane].shuffles != lanes[0].shuffles) {
            fputs("stand-in GPU: a lane missed a shuffle\n", stderr);
            abort();
        }
        if (lanes[lane].loads > tally.steps)
            tally.steps = lanes[lane].loads;
    }
}

// A lane beyond the warp gives the caller its own value.
static double shuffle(double value, unsigned from) {
    unsigned set = lanes[lane_now].shuffles++ % 2;
    lanes[lane_now].offered[set] = value;
    yield();
    return from < LANES ? lanes[from].offered[set] : value;
}

static int any(int is_true) {
    unsigned set = lanes[lane_now].shuffles % 2;
    shuffle(is_true, 0);
    for (unsigned lane = 0; lane < LANES; lane++)
        is_true |= lanes[lane].offered[set] != 0;
    return is_true;
}

static void reach_l2(const void *address, unsigned bytes) {
    static uintptr_t held[L2_BYTES / SECTOR];
    uintptr_t sector = (uintptr_t)address / SECTOR, *place = &held[sector % (L2_BYTES / SECTOR)];
    tally.l2_bytes += bytes;
    tally.memory_bytes += *place == sector ? 0 : SECTOR;
    *place = sector;
}

// Each warp finds L1 empty.
static void reach_l1(const void *address) {
    static struct Line {
        uintptr_t sector;
        unsigned warp;
    } held[L1_SECTORS];
    uintptr_t sector = (uintptr_t)address / SECTOR;
    struct Line *line = &held[sector % (L1_SECTORS - 3)];
    lanes[lane_now].loads++;
    if (line->sector != sector || line->warp != warp_now)
        reach_l2(address, SECTOR);
    *line = (struct Line){sector, warp_now};
}

typedef struct {
    long long x, y;
} longlong2;

#define KERNEL static void
#define HELPER static inline
#define UNROLLED
#define __shfl_up_sync(mask, value, distance) shuffle(value, lane_now - (distance))
#define __shfl_down_sync(mask, value, distance) shuffle(value, lane_now + (distance))
#define __any_sync(mask, is_true) any(is_true)
#define __ldg(address) ({ __auto_type at_ = (address); reach_l1(at_); *at_; })
// Lanes stay in step here, as neighbours share a sector.
#define __ldcg(address) (yield(), reach_l2(address, sizeof *(address)), *(address))
#define __stcg(address, value) (*(address) = (value), reach_l2(address, sizeof *(address)))
#define atomicAdd(address, value) (reach_l2(address, SECTOR), *(address) += (value))
#define fma(a, b, c) (tally.f64_flops += 2, (a) * (b) + (c))
#define fmaf(a, b, c) (tally.f32_flops += 2, (a) * (b) + (c))
