/* LIKWID's markers, and what they return. With an argument, it then runs that as a shell command. */
#define LIKWID_PERFMON
#include <errno.h>
#include <likwid.h>
#include <sched.h>

#include "work.h"

static void *worker(void *unused) {
    LIKWID_MARKER_THREADINIT;
    work(1);
    LIKWID_MARKER_START("inner");
    work(200);
    LIKWID_MARKER_STOP("inner");
    return unused;
}

int main(int count, char **arguments) {
    LIKWID_MARKER_INIT;
    CHECK(likwid_pinThread(likwid_getProcessorId()));
    CHECK(likwid_markerRegisterRegion("unused") == 0);
    CHECK(likwid_markerStartRegion("outer") == 0);
    for (int call = 0; call < 3; call++) {
        LIKWID_MARKER_START("inner");
        work(10);
        CHECK(likwid_markerStopRegion("inner") == 0);
    }
    on_another_thread(worker);
    CHECK(likwid_markerResetRegion("outer") == -EFAULT);
    LIKWID_MARKER_START("restarted");
    LIKWID_MARKER_START("restarted");
    LIKWID_MARKER_STOP("outer");
    work(5);
    LIKWID_MARKER_STOP("restarted");
    CHECK(likwid_markerStopRegion("outer") == -EFAULT);

    int events = 4, calls = -1;
    double values[4], seconds = -1;
    LIKWID_MARKER_GET("inner", &events, values, &seconds, &calls);
    CHECK(events == 0 && calls == 3 && seconds > 0);
    CHECK(likwid_markerResetRegion("inner") == 0);
    LIKWID_MARKER_GET("inner", &events, values, &seconds, &calls);
    CHECK(calls == 0 && seconds == 0);
    LIKWID_MARKER_SWITCH;
    LIKWID_MARKER_CLOSE;
    return count > 1 && system(arguments[1]);
}
