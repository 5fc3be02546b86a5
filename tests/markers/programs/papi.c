/* PAPI's high-level regions, and what they return. With an argument, it checks nothing. */
#include <papi.h>

#include "work.h"

static void *worker(void *unused) {
    work(1);
    CHECK(PAPI_hl_region_begin("inner") == PAPI_OK);
    work(200);
    CHECK(PAPI_hl_region_end("inner") == PAPI_OK);
    return unused;
}

int main(int count, char **arguments) {
    if (count > 1) return PAPI_hl_region_begin(arguments[1]), 0;
    CHECK(PAPI_hl_stop() == PAPI_ENOEVNT);
    CHECK(PAPI_hl_region_end("outer") == PAPI_EMISC);
    CHECK(PAPI_hl_region_begin("outer") == PAPI_OK);
    for (int call = 0; call < 3; call++) {
        CHECK(PAPI_hl_region_begin("inner") == PAPI_OK);
        work(10);
        CHECK(PAPI_hl_read("inner") == PAPI_OK);
        CHECK(PAPI_hl_region_end("inner") == PAPI_OK);
    }
    on_another_thread(worker);
    CHECK(PAPI_hl_region_end("inner") == PAPI_EINVAL);
    CHECK(PAPI_hl_region_end("outer") == PAPI_OK);
    CHECK(PAPI_hl_region_begin("") == PAPI_OK);
    work(5);
    CHECK(PAPI_hl_region_end("") == PAPI_OK);
    CHECK(PAPI_hl_stop() == PAPI_OK);
    return 0;
}
