/* loader LIBRARY [_exit]: loads, uses and unloads a marked library twice, inside its own region. */
#include <dlfcn.h>

#include "../common.h"

int main(int argc, char **argv) {
    rprof_begin("main");
    work(1);
    for (int i = 0; i < 2; i++) {
        void *library = dlopen(argv[1], RTLD_NOW | RTLD_LOCAL);
        CHECK(library);
        ((void (*)(void))dlsym(library, "part"))();
        CHECK(dlclose(library) == 0);
    }
    rprof_end("main");
    if (argc > 2) _exit(0);
    puts("done");
    return 0;
}
