/* Marks regions of a program for the rprof roofline profiler. It needs no link flag.
 *
 *   C:    rprof_begin("solve");  ...  rprof_end("solve");
 *   C++:  rprof::Region region{"solve"};
 *
 * Regions may nest, overlap, recurse and repeat. One that is opened on the main thread covers all
 * the threads of its process; any other covers the thread that opened it. Without rprof, a marker
 * tests one pointer. Define RPROF_DISABLE to compile markers away.
 *
 * SPDX-License-Identifier: MIT OR Apache-2.0
 */
#ifndef RPROF_H
#define RPROF_H

#if defined(__linux__) && defined(__GNUC__) && defined(__LP64__) && !defined(RPROF_DISABLE)

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <unistd.h>

#ifdef __cplusplus
#define RPROF_NULL_ nullptr
#define RPROF_CAST_(type, value) reinterpret_cast<type>(value)
extern "C" {
#else
#define RPROF_NULL_ NULL
#define RPROF_CAST_(type, value) ((type)(value))
#endif

/* Names that end in an underscore or a version are private. This part is compiled into programs,
 * so every later rprof keeps to it. */

enum { RPROF_BEGIN_ = 1, RPROF_END_ = 2, RPROF_EXIT_ = 3, RPROF_JOIN_ = 4 };

/* A length of ~0 means that the name ends at a NUL. */
typedef void (*rprof_hook_type_)(int operation, const char *name, size_t length);
typedef rprof_hook_type_ (*rprof_connect_type_)(int descriptor, int version);

/* One of each for an executable or a shared library. */
#define RPROF_ONCE_ __attribute__((weak, used, visibility("hidden")))
RPROF_ONCE_ void rprof_first_use_v1(int operation, const char *name, size_t length);
extern rprof_hook_type_ rprof_hook_v1;
RPROF_ONCE_ rprof_hook_type_ rprof_hook_v1 = rprof_first_use_v1;
extern int rprof_joined_v1;
RPROF_ONCE_ int rprof_joined_v1 = 0;
extern rprof_hook_type_ rprof_found_v1;
RPROF_ONCE_ rprof_hook_type_ rprof_found_v1 = RPROF_NULL_;

/* Looks for rprof, whose runtime starts with a signature and has its entry point at byte 16. It runs
 * as the code is loaded, since by the first marker there may be no descriptor left. */
__attribute__((constructor(101))) static void rprof_find_(void) {
    const size_t code_bytes = 65536;
    int saved_errno = errno;
    const char *path = getauxval(AT_SECURE) ? RPROF_NULL_ : getenv("RPROF_RUNTIME");
    rprof_hook_type_ hook = __atomic_load_n(&rprof_found_v1, __ATOMIC_ACQUIRE);
    int descriptor = path && !hook ? open(path, O_RDWR | O_NOCTTY) : -1;
    if (descriptor >= 0) {
        char signature[8];
        if (read(descriptor, signature, 8) == 8 && memcmp(signature, "rprof rt", 8) == 0) {
            void *code = mmap(RPROF_NULL_, code_bytes, PROT_READ | PROT_EXEC, MAP_SHARED, descriptor, 0);
            if (code != MAP_FAILED) {
                hook = RPROF_CAST_(rprof_connect_type_, RPROF_CAST_(size_t, code) + 16)(descriptor, 1);
                munmap(code, code_bytes);
            }
        }
        close(descriptor);
    }
    if (hook) __atomic_store_n(&rprof_found_v1, hook, __ATOMIC_RELEASE);
    errno = saved_errno;
}

RPROF_ONCE_ void rprof_first_use_v1(int operation, const char *name, size_t length) {
    rprof_hook_type_ hook;
    /* Another constructor may have come first. */
    if (!__atomic_load_n(&rprof_found_v1, __ATOMIC_ACQUIRE)) rprof_find_();
    hook = __atomic_load_n(&rprof_found_v1, __ATOMIC_ACQUIRE);
    /* A note gives the distance to the hook, so that rprof can set it in a running program. */
    __asm__(".pushsection .note.rprof, \"a\", %note\n"
            ".balign 4\n"
            ".long 6, 4, 1\n"
            ".asciz \"rprof\"\n"
            ".balign 4\n"
            ".long rprof_hook_v1 - .\n"
            ".popsection");
    __atomic_store_n(&rprof_hook_v1, hook, __ATOMIC_RELEASE);
    if (!hook) return;
    if (!__atomic_exchange_n(&rprof_joined_v1, 1, __ATOMIC_ACQ_REL)) hook(RPROF_JOIN_, RPROF_NULL_, 0);
    hook(operation, name, length);
}

/* Tells rprof that the exit handlers ran, so the program was not cut short. The priority puts this
 * after the program's own, which may hold markers. */
__attribute__((destructor(101))) static void rprof_exit_(void) {
    rprof_hook_type_ hook = __atomic_load_n(&rprof_hook_v1, __ATOMIC_ACQUIRE);
    if (__atomic_exchange_n(&rprof_joined_v1, 0, __ATOMIC_ACQ_REL) && hook) hook(RPROF_EXIT_, RPROF_NULL_, 0);
}

/* The barrier keeps the compiler from moving the region's memory accesses across the marker. */
__attribute__((always_inline)) static __inline__ void rprof_mark_(int operation, const char *name) {
    rprof_hook_type_ hook = __atomic_load_n(&rprof_hook_v1, __ATOMIC_ACQUIRE);
    if (__builtin_expect(hook != RPROF_NULL_, 0)) hook(operation, name, ~0ul);
    __asm__ __volatile__("" ::: "memory");
}

#define RPROF_INLINE_ __attribute__((always_inline)) static __inline__
RPROF_INLINE_ void rprof_begin(const char *name) { rprof_mark_(RPROF_BEGIN_, name); }
RPROF_INLINE_ void rprof_end(const char *name) { rprof_mark_(RPROF_END_, name); }

#ifdef __cplusplus
}
#endif

#else

static inline void rprof_begin(const char *name) { (void)name; }
static inline void rprof_end(const char *name) { (void)name; }

#endif

#ifdef __cplusplus
/* A C header that includes this one may itself be included as extern "C". */
extern "C++" {
#include <string>
#include <utility>

namespace rprof {

/* A region that lasts as long as the object. */
class Region {
public:
    /* A literal, or any other name that outlives the region, is not copied. */
    explicit Region(const char *name) : name_(name) { rprof_begin(name_); }
    explicit Region(std::string name) : owned_(std::move(name)), name_(owned_.c_str()) { rprof_begin(name_); }
    ~Region() { rprof_end(name_); }

    Region(const Region &) = delete;
    Region &operator=(const Region &) = delete;

private:
    std::string owned_;
    const char *name_;
};

} /* namespace rprof */
}
#endif

#endif
