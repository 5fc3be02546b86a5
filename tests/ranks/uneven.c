/* An MPI program whose rank r does r + 1 shares of the work. Only rank 0 enters "report". */
#define _GNU_SOURCE
#include <mpi.h>
#include <sched.h>

#include "../run/programs/common.h"

int main(int argc, char **argv) {
    int rank, sum;
    cpu_set_t cpus;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    long share = argc > 1 ? atol(argv[1]) : 1000000;
    for (int step = 0; step < 3; step++) {
        work_in("solve", (rank + 1) * share);
        MPI_Allreduce(&rank, &sum, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
    }
    if (rank == 0) work_in("report", 500);
    rprof_begin("nap");
    usleep(rank == 0 ? 1000 : 200000);
    rprof_end("nap");
    CHECK(sched_getaffinity(0, sizeof cpus, &cpus) == 0);
    printf("rank %d: sum %d, CPUs %d\n", rank, sum, CPU_COUNT(&cpus));
    return MPI_Finalize();
}
