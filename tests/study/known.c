/* known SERIAL PARALLEL
 *
 * The region "solve" takes SERIAL + PARALLEL / OMP_NUM_THREADS milliseconds on any number of CPUs.
 */
#include "../run/programs/common.h"

int main(int argc, char **argv) {
    CHECK(argc == 3);
    const char *threads = getenv("OMP_NUM_THREADS");
    long microseconds = 1000 * atol(argv[1]) + 1000 * atol(argv[2]) / (threads ? atol(threads) : 1);
    rprof_begin("solve");
    work(1000);
    usleep(microseconds);
    rprof_end("solve");
    return 0;
}
