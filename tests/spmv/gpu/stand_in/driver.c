// A stand-in for libcuda.so with one tiny GPU, whose kernels run on the CPU.
//
// Its clock is made up, from the rates below. Its memory is NaN at first and ends at a guard page,
// and it refuses what the real driver refuses. The environment can make it fail:
//
//   GPU_INIT_ERROR=CODE  cuInit returns that
//   GPU_FREE=BYTES       no more memory is free
//   GPU_CLAIM=BYTES      it says that so much is free, as if another program then took it
//   GPU_VERSION=NUMBER   it is for that CUDA
//   GPU_FAULT=KERNEL     after the kernel every call of the process fails, as after a bad address
//   GPU_CRASH=KERNEL     the kernel kills the process
//   GPU_SKIP=KERNEL      the kernel does nothing
#define _GNU_SOURCE
#include <signal.h>
#include <string.h>
#include <sys/mman.h>

#include "warp.h"

#include "../../../../gpu/src/kernels.cu"

#define F64_FLOPS 4e8
#define F32_FLOPS 8e8
#define L2_RATE 1.5e8
#define MEMORY_RATE 5e7
#define LAUNCH_SECONDS 2e-5
#define STEP_SECONDS 3e-7
#define MEMORY_BYTES (1u << 30)

enum {
    SUCCESS = 0,
    INVALID_VALUE = 1,
    OUT_OF_MEMORY = 2,
    INVALID_DEVICE = 101,
    INVALID_IMAGE = 200,
    INVALID_CONTEXT = 201,
    INVALID_HANDLE = 400,
    NOT_FOUND = 500,
    ILLEGAL_ADDRESS = 700,
};
enum { PAGE = 4096, MOST_BUFFERS = 256 };

static const struct Function {
    const char *name;
    void (*run)(struct Arguments);
} functions[] = {
#define ENTRY(name) {#name, name}
    ENTRY(csr_scalar), ENTRY(csr_vector), ENTRY(csr_balanced), ENTRY(coo),
    ENTRY(ell),        ENTRY(sell),       ENTRY(dia),          ENTRY(nothing),
    ENTRY(peak_f64),   ENTRY(peak_f32),   ENTRY(load),         ENTRY(copy),
};

static struct Buffer {
    char *start;
    size_t bytes;
} buffers[MOST_BUFFERS];

static double now;
static int has_context, has_module, fault;

#define NEEDS_CONTEXT                                                                              \
    if (fault || !has_context)                                                                     \
    return fault ? fault : INVALID_CONTEXT

static size_t setting(const char *name, size_t usual) {
    return getenv(name) ? strtoull(getenv(name), NULL, 10) : usual;
}

static int names(const char *variable, const char *kernel) {
    return getenv(variable) && !strcmp(getenv(variable), kernel);
}

int cuInit(unsigned flags) {
    start_lanes();
    return flags ? INVALID_VALUE : (int)setting("GPU_INIT_ERROR", SUCCESS);
}

int cuGetErrorString(int code, const char **text) {
    *text = code == ILLEGAL_ADDRESS ? "an illegal memory access was encountered" : "refused";
    return SUCCESS;
}

int cuDriverGetVersion(int *version) { return *version = setting("GPU_VERSION", 12040), SUCCESS; }
int cuDeviceGetCount(int *count) { return *count = 1, SUCCESS; }
int cuDeviceGet(int *device, int number) { return *device = 0, number ? INVALID_DEVICE : SUCCESS; }
int cuDeviceTotalMem_v2(size_t *bytes, int device) { return *bytes = MEMORY_BYTES, device; }

int cuDeviceGetName(char *name, int length, int device) {
    snprintf(name, length, "Stand-in GPU");
    return device;
}

int cuDeviceGetAttribute(int *value, int attribute, int device) {
    // Multiprocessors, L2, threads in a multiprocessor, and the compute capability.
    static const int known[] = {[16] = 2, [38] = L2_BYTES, [39] = 128, [75] = 8, [76] = 6};
    *value = attribute <= 76 ? known[attribute] : 0;
    return *value ? device : INVALID_VALUE;
}

int cuDevicePrimaryCtxRetain(void **context, int device) {
    *context = &has_context;
    return fault ? fault : device;
}

int cuDevicePrimaryCtxRelease_v2(int device) { return device; }
int cuCtxSetCurrent(void *context) { return has_context = context != NULL, SUCCESS; }

int cuModuleLoadData(void **module, const char *image) {
    NEEDS_CONTEXT;
    *module = &has_module;
    has_module = !strncmp(image, "\177ELF", 4) || strstr(image, ".target");
    return has_module ? SUCCESS : INVALID_IMAGE;
}

int cuModuleGetFunction(const struct Function **function, void *module, const char *name) {
    for (size_t at = 0; module && at < sizeof functions / sizeof *functions; at++)
        if (!strcmp(functions[at].name, name))
            return *function = &functions[at], SUCCESS;
    return NOT_FOUND;
}

static size_t free_bytes(void) {
    size_t bytes = setting("GPU_FREE", MEMORY_BYTES);
    for (int at = 0; at < MOST_BUFFERS; at++)
        bytes -= buffers[at].bytes;
    return bytes;
}

int cuMemGetInfo_v2(size_t *free, size_t *total) {
    NEEDS_CONTEXT;
    *free = setting("GPU_CLAIM", free_bytes());
    *total = MEMORY_BYTES;
    return SUCCESS;
}

static size_t round_up(size_t bytes, size_t unit) { return (bytes + unit - 1) / unit * unit; }

int cuMemAlloc_v2(char **address, size_t bytes) {
    // Addresses are not used twice, so a use after freeing faults, and times are repeatable.
    static char *next;
    NEEDS_CONTEXT;
    if (!next) {
        next = mmap(NULL, 1ull << 36, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
        next = (char *)round_up((size_t)next, 1 << 20);
    }
    struct Buffer *slot = buffers;
    while (slot < buffers + MOST_BUFFERS && slot->start)
        slot++;
    if (!bytes || bytes > free_bytes() || slot == buffers + MOST_BUFFERS)
        return bytes ? OUT_OF_MEMORY : INVALID_VALUE;
    size_t pages = round_up(bytes, PAGE);
    mprotect(next, pages, PROT_READ | PROT_WRITE);
    memset(next, 0xff, pages);
    *address = next + pages - round_up(bytes, 4);
    *slot = (struct Buffer){*address, bytes};
    next += pages + PAGE;
    return SUCCESS;
}

static struct Buffer *holder(const char *start, size_t bytes) {
    for (struct Buffer *it = buffers; it < buffers + MOST_BUFFERS; it++)
        if (it->start && it->start <= start && start + bytes <= it->start + it->bytes)
            return it;
    return NULL;
}

int cuMemFree_v2(char *address) {
    NEEDS_CONTEXT;
    struct Buffer *buffer = holder(address, 1);
    if (!buffer || buffer->start != address)
        return INVALID_VALUE;
    mmap(address - (uintptr_t)address % PAGE, buffer->bytes, PROT_NONE,
         MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0);
    *buffer = (struct Buffer){0};
    return SUCCESS;
}

static int transfer(void *to, const void *from, size_t bytes, const void *on_device) {
    NEEDS_CONTEXT;
    return holder(on_device, bytes) ? (memcpy(to, from, bytes), SUCCESS) : INVALID_VALUE;
}

int cuMemcpyHtoD_v2(void *to, const void *from, size_t n) { return transfer(to, from, n, to); }
int cuMemcpyDtoH_v2(void *to, const void *from, size_t n) { return transfer(to, from, n, from); }

int cuMemcpyDtoDAsync_v2(void *to, const void *from, size_t bytes, void *stream) {
    now += LAUNCH_SECONDS + 2 * bytes / MEMORY_RATE;
    return stream ? INVALID_HANDLE : transfer(to, from, bytes, to);
}

int cuMemsetD8Async(void *to, unsigned char byte, size_t bytes, void *stream) {
    NEEDS_CONTEXT;
    now += LAUNCH_SECONDS + bytes / L2_RATE;
    return !stream && holder(to, bytes) ? (memset(to, byte, bytes), SUCCESS) : INVALID_VALUE;
}

static const struct Function *running;
static struct Arguments arguments;

static void run_thread(void) { running->run(arguments); }

int cuLaunchKernel(const struct Function *function, unsigned blocks, unsigned grid_y,
                   unsigned grid_z, unsigned threads, unsigned block_y, unsigned block_z,
                   unsigned shared_bytes, void *stream, void **parameters, void **extra) {
    NEEDS_CONTEXT;
    if (!has_module || stream)
        return INVALID_HANDLE;
    if (!blocks || !threads || threads > 1024 || threads % LANES || shared_bytes || extra ||
        grid_y * grid_z * block_y * block_z != 1)
        return INVALID_VALUE;
    if (names("GPU_CRASH", function->name))
        raise(SIGKILL);
    // As on a GPU, it is a later call that tells of the fault.
    if (names("GPU_FAULT", function->name))
        return fault = ILLEGAL_ADDRESS, SUCCESS;
    running = function;
    arguments = *(struct Arguments *)parameters[0];
    thread_body = run_thread;
    tally = (struct Tally){0};
    gridDim.x = names("GPU_SKIP", function->name) ? 0 : blocks;
    blockDim.x = threads;
    for (blockIdx.x = 0; blockIdx.x < gridDim.x; blockIdx.x++)
        for (unsigned first = 0; first < threads; first += LANES)
            run_warp(first);
    double computing = tally.f64_flops / F64_FLOPS + tally.f32_flops / F32_FLOPS;
    double moving = fmax(tally.l2_bytes / L2_RATE, tally.memory_bytes / MEMORY_RATE);
    // Blocks of 256 are the best here, so that tuning has something to find.
    double penalty = threads == 256 ? 1 : 1.1;
    now += LAUNCH_SECONDS + penalty * fmax(fmax(computing, moving), tally.steps * STEP_SECONDS);
    return SUCCESS;
}

int cuEventCreate(double **event, unsigned flags) {
    NEEDS_CONTEXT;
    *event = malloc(sizeof **event);
    return flags ? INVALID_VALUE : SUCCESS;
}

int cuEventRecord(double *event, void *stream) { return *event = now, stream ? INVALID_HANDLE : 0; }
int cuEventSynchronize(double *event) { return event ? fault : INVALID_HANDLE; }

int cuEventElapsedTime(float *milliseconds, double *start, double *end) {
    *milliseconds = 1e3 * (*end - *start);
    return fault;
}

// For the stand-in of cuSPARSE.
void pass_time(size_t bytes) { now += LAUNCH_SECONDS + 2 * bytes / MEMORY_RATE; }
