/* Two libraries take turns at one address. */
#include "check.h"
#include <dlfcn.h>

int main(void) {
    Generated *last = 0;
    int reused = 0;
    for (int round = 0; round < 10; round++) {
        void *library = dlopen(round % 2 ? "./plugin5" : "./plugin2", RTLD_LAZY);
        CHECK(library);
        Generated *run = (Generated *)dlsym(library, "run");
        int adds = round % 2 ? 5 : 2;
        check_generated(run, adds, adds);
        reused += run == last;
        last = run;
        CHECK(dlclose(library) == 0);
    }
    CHECK(reused > 0);
}
