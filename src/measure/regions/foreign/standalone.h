/* The little of a C library that the collector needs, for a static program, which has none to lend.
 *
 * Its `dlopen` gives a library no thread-local storage either, and never runs its destructors.
 */
#pragma once

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

static long system_call(long number, long a, long b, long c, long d, long e) {
    register long fourth __asm__("r10") = d, fifth __asm__("r8") = e, sixth __asm__("r9") = 0;
    __asm__ volatile("syscall"
                     : "+a"(number)
                     : "D"(a), "S"(b), "d"(c), "r"(fourth), "r"(fifth), "r"(sixth)
                     : "rcx", "r11", "memory");
    return number < 0 ? -1 : number;
}

static int unused_errno;
#undef errno
#define errno unused_errno
/* rprof gives this library to no setuid program. */
#define getauxval(type) 0
#define open(path, flags) system_call(SYS_open, (long)(path), flags, 0, 0, 0)
#define read(file, bytes, count) system_call(SYS_read, file, (long)(bytes), count, 0, 0)
#define close(file) system_call(SYS_close, file, 0, 0, 0, 0)
#define mmap(at, bytes, access, flags, file, zero) (void *)system_call(SYS_mmap, 0, bytes, access, flags, file)
#define munmap(at, bytes) system_call(SYS_munmap, (long)(at), bytes, 0, 0, 0)
#define usleep(microseconds) system_call(SYS_sched_yield, 0, 0, 0, 0, 0)

/* The compiler may call the first three by itself. Volatile keeps it from calling them in themselves. */
#pragma GCC visibility push(hidden)
void *memmove(void *to, const void *from, size_t count) {
    volatile char *bytes = to;
    for (size_t done = 0; done < count; done++) {
        size_t at = to < from ? done : count - 1 - done;
        bytes[at] = ((const char *)from)[at];
    }
    return to;
}

void *memcpy(void *to, const void *from, size_t count) { return memmove(to, from, count); }

void *memset(void *to, int value, size_t count) {
    while (count--) ((volatile char *)to)[count] = value;
    return to;
}

size_t strlen(const char *text) {
    size_t length = 0;
    while (((const volatile char *)text)[length]) length++;
    return length;
}
#pragma GCC visibility pop

static int differ(const void *one, const void *other, size_t count, int stops_at_nul) {
    for (const char *a = one, *b = other; count--; a++, b++) {
        if (*a != *b) return 1;
        if (stops_at_nul && !*a) break;
    }
    return 0;
}
#define memcmp(a, b, count) differ(a, b, count, 0)
#define strncmp(a, b, count) differ(a, b, count, 1)
#define strcmp(a, b) differ(a, b, ~0ul, 1)

/* Gives zeroes, and never frees them. */
static void *allocate(size_t bytes) {
    enum { CHUNK_BYTES = 1 << 20 };
    static char *next;
    static size_t left;
    static int lock;
    bytes = (bytes + 15) & ~15ul;
    while (__atomic_exchange_n(&lock, 1, __ATOMIC_ACQUIRE)) usleep(1);
    if (bytes > left) {
        next = mmap(NULL, bytes + CHUNK_BYTES, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
        left = next == MAP_FAILED ? 0 : bytes + CHUNK_BYTES;
    }
    void *memory = bytes <= left ? next : NULL;
    if (memory) next += bytes, left -= bytes;
    __atomic_store_n(&lock, 0, __ATOMIC_RELEASE);
    return memory;
}
#define malloc(bytes) allocate(bytes)
#define free(memory) (void)(memory)

/* The calling thread's own memory. A thread that reuses a thread pointer takes over what went with it. */
static void *of_this_thread(size_t bytes) {
    enum { SLOTS = 1 << 15 };
    static struct {
        unsigned long pointer;
        void *memory;
    } slots[SLOTS];
    unsigned long pointer;
    __asm__("mov %%fs:0, %0" : "=r"(pointer));
    for (unsigned long tries = 0, at = pointer * 0x9e3779b97f4a7c15 >> 49; tries < SLOTS; tries++) {
        unsigned long owner = 0;
        at = (at + 1) % SLOTS;
        if (__atomic_compare_exchange_n(&slots[at].pointer, &owner, pointer, 0, __ATOMIC_RELAXED, __ATOMIC_RELAXED))
            slots[at].memory = allocate(bytes);
        else if (owner != pointer)
            continue;
        return slots[at].memory;
    }
    return NULL;
}

static char **environment;

/* glibc passes these to a constructor. This one comes before that of rprof.h. */
#pragma GCC diagnostic ignored "-Wprio-ctor-dtor"
__attribute__((constructor(100))) static void keep_environment(int count, char **arguments, char **variables) {
    (void)count, (void)arguments;
    environment = variables;
}

static const char *variable(const char *name) {
    size_t length = strlen(name);
    for (char **entry = environment; entry && *entry; entry++)
        if (strncmp(*entry, name, length) == 0 && (*entry)[length] == '=') return *entry + length + 1;
    return NULL;
}
#define getenv(name) variable(name)
